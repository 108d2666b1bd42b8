"""A DVC project for an installed package, made from the repository's own pipeline.

There the stages cannot list tokgraph's source files, which lie outside the project. Each lists a
fingerprint of its files instead, and a first stage takes those anew on every run.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tokgraph.base.errors import TokgraphError, exit_on_mistake
from tokgraph.base.files import write_json
from tokgraph.imports import fingerprint

PACKAGE = Path(__file__).parent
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
    for name, stage in _stages(pipeline).items():
        others = [path for path in stage["deps"] if not path.startswith("tokgraph/")]
        stage["deps"] = [*others, f"{FINGERPRINTS}/{name}.json"]
    first = {
        "cmd": f"python -m tokgraph.project {_template_fingerprint()}",
        "always_changed": True,
        "outs": [f"{FINGERPRINTS}/{name}.json" for name in pipeline["stages"]],
    }
    pipeline["stages"].insert(0, "fingerprint", first)
    yaml.dump(pipeline, folder / "dvc.yaml")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True, capture_output=True)


def write_fingerprints(template: str) -> None:
    if template != _template_fingerprint():
        raise TokgraphError(
            "This project's stages come from another version of tokgraph. Move dvc.yaml and "
            "pipeline/ away and run `tokgraph init .`; your params, data and results are kept."
        )
    for name, stage in _stages(_read_template()[1]).items():
        files = [PACKAGE.parent / path for path in stage["deps"] if path.startswith("tokgraph/")]
        write_json(Path(FINGERPRINTS, f"{name}.json"), fingerprint(files))


def _read_template() -> tuple[YAML, Any]:
    yaml = YAML()
    yaml.width = 100
    return yaml, yaml.load(TEMPLATE / "dvc.yaml")


def _stages(pipeline: Any) -> dict[str, Any]:
    return {name: stage.get("do", stage) for name, stage in pipeline["stages"].items()}


def _stage_files() -> list[Path]:
    scripts = sorted(path for path in (TEMPLATE / "pipeline").iterdir() if path.is_file())
    return [*scripts, TEMPLATE / "pipeline/methods/__init__.py"]


def _template_fingerprint() -> str:
    return fingerprint([TEMPLATE / "dvc.yaml", *_stage_files()])


if __name__ == "__main__":
    with exit_on_mistake():
        write_fingerprints(sys.argv[1])
