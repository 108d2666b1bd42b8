"""Finding a method by its key in params.yaml."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec

from tokgraph.base.errors import TokgraphError
from tokgraph.baselines.common.task import Method

PACKAGES = ("tokgraph.baselines", "pipeline.methods")  # a project's own methods come last and win
EXTRAS = {"setfit": "setfit", "sentence_transformers": "setfit", "spacy": "spacy"}


def method_modules(packages: tuple[str, ...] = PACKAGES) -> dict[str, str]:
    """Each method's key, and the module that holds it."""
    return {
        module.name: f"{package}.{module.name}"
        for package in packages
        if (spec := find_spec(package))
        for module in pkgutil.iter_modules(spec.submodule_search_locations)
        if not module.ispkg
    }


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
