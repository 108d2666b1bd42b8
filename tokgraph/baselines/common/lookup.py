"""Finding a method by its key in params.yaml."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from tokgraph.base.errors import TokgraphError
from tokgraph.base.fingerprints import PACKAGE, fingerprint
from tokgraph.baselines.common.task import Method

PACKAGES = ("tokgraph.baselines", "pipeline.methods")  # a project's own methods come last and win
EXTRAS = {"setfit": "setfit", "sentence_transformers": "setfit", "spacy": "spacy"}


def method_modules() -> dict[str, str]:
    """Each method's key, and the module that holds it."""
    return {
        module.name: f"{package}.{module.name}"
        for package in PACKAGES
        if (spec := find_spec(package))
        for module in pkgutil.iter_modules(spec.submodule_search_locations)
        if not module.ispkg
    }


def method_fingerprint(key: str) -> str:
    """Of its code, beyond the folders that the `baseline` stage lists.

    import-linter holds our methods to those. A project's own may import anything.
    """
    if method_modules()[key].startswith("tokgraph."):
        return fingerprint(PACKAGE / f"baselines/{key}.py")
    return fingerprint(Path("pipeline"), PACKAGE)


def find_method(key: str) -> Method:
    where, modules = f"params.yaml: baselines.{key}", method_modules()
    if key in ("sgr", "ngr") and key not in modules:
        raise TokgraphError(f"{where} is not built. The report quotes its published figures.")
    if key not in modules:
        raise TokgraphError(
            f"{where} is not a method. Choose from {', '.join(sorted(modules))}, "
            f"or write pipeline/methods/{key}.py."
        )
    try:
        method = getattr(import_module(modules[key]), "METHOD", None)
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        raise TokgraphError(
            f"{where} needs tokgraph's {EXTRAS[error.name]} extra. In a clone, run `make extras`."
        ) from None
    if not isinstance(method, Method):
        raise TokgraphError(f"{where}: {modules[key]} should set METHOD to a Method.")
    return method
