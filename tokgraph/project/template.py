"""A DVC project for an installed package, made from the repository's own pipeline.

There the stages cannot list tokgraph's folders, which lie outside the project. Each lists the
fingerprints of its folders instead, which the first stage takes anew on every run.
"""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tokgraph.base.errors import TokgraphError
from tokgraph.base.files import write_json
from tokgraph.base.fingerprints import PACKAGE, fingerprint

# A wheel carries these files inside the package; a checkout has them beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
USERS_FILES = ["params.yaml", "data/raw/mr.csv", "data/raw/README.md", ".dvc/config", ".dvcignore"]
IGNORED = """\
/artifacts/
/results/runs/
/results/plots/
/results/tables/
/results/report.html
/dvc_plots/
__pycache__/
"""
FINGERPRINTS = "artifacts/_code"


def create_project(folder: Path) -> None:
    """Overwrites nothing: a params.yaml or data that are already there are kept."""
    for name in ("dvc.yaml", "pipeline"):
        if (folder / name).exists():
            raise TokgraphError(f"{folder / name} already exists. Choose another folder.")
    if not shutil.which("git"):
        raise TokgraphError("DVC projects need git, which is not installed.")
    in_use = folder.is_dir() and any(path.name != ".git" for path in folder.iterdir())
    if in_use and not (folder / ".dvc").is_dir():
        raise TokgraphError(f"{folder} holds something else. Choose a new or empty folder.")
    for source in [*(TEMPLATE / name for name in USERS_FILES), *_stage_files()]:
        target = folder / source.relative_to(TEMPLATE)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    for name, content in (("", IGNORED), (".dvc", "/config.local\n/tmp\n/cache\n")):
        if not (folder / name / ".gitignore").exists():
            (folder / name / ".gitignore").write_text(content)
    yaml, pipeline = _read_template()
    first = pipeline["stages"]["fingerprint"]
    first["cmd"] = [f"python -m tokgraph.project {_template_fingerprint()}", first["cmd"]]
    first["outs"] += list(map(_fingerprint_file, _code_folders(pipeline)))
    for paths in _dependencies(pipeline):
        paths[:] = [_fingerprint_file(path) if _is_code(path) else path for path in paths]
    yaml.dump(pipeline, folder / "dvc.yaml")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True, capture_output=True)


def write_fingerprints(template: str) -> None:
    if template != _template_fingerprint():
        raise TokgraphError(
            "This project's stages come from another version of tokgraph. Move dvc.yaml and "
            "pipeline/ away and run `tokgraph init .`; your params, data and results are kept."
        )
    for folder in _code_folders(_read_template()[1]):
        write_json(Path(_fingerprint_file(folder)), fingerprint(PACKAGE.parent / folder))


def _read_template() -> tuple[YAML, Any]:
    yaml = YAML()
    yaml.width = 100
    return yaml, yaml.load(TEMPLATE / "dvc.yaml")


def _dependencies(pipeline: Any) -> list[list[str]]:
    return [stage.get("do", stage).get("deps", []) for stage in pipeline["stages"].values()]


def _code_folders(pipeline: Any) -> list[str]:
    return sorted({path for paths in _dependencies(pipeline) for path in paths if _is_code(path)})


def _is_code(path: str) -> bool:
    return path.split("/")[0] == "tokgraph"


def _fingerprint_file(folder: str) -> str:
    return f"{FINGERPRINTS}/{folder.replace('/', '.')}.json"


def _stage_files() -> list[Path]:
    scripts = sorted(path for path in (TEMPLATE / "pipeline").iterdir() if path.is_file())
    return [*scripts, TEMPLATE / "pipeline/methods/__init__.py"]


def _template_fingerprint() -> str:
    return fingerprint(TEMPLATE / "dvc.yaml", *_stage_files())[:16]
