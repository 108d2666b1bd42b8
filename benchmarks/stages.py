"""`dvc repro` with the fast recipe on a corpus and on one ten times its size, stage by stage."""

import csv
import os
import sys
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.timing import METER, many, measure
from tokgraph.project.template import create_project


def run(path: Path, n_texts: int, encoder: str | None) -> None:
    for size in (n_texts // 10, n_texts):
        with tempfile.TemporaryDirectory() as name:
            folder = _project(Path(name, "project"), path, size, encoder)
            programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            variables = os.environ | {"TOKGRAPH_CACHE": name, "PATH": programs}
            seconds, peak = measure("dvc", "repro", cwd=folder, env=variables)
            print(
                f"\n`dvc repro` on {size:,} texts of {path.name}: {seconds:.0f} s, {peak:,.0f} MB"
            )
            for line in (folder / "meter.txt").read_text().splitlines():
                *figures, _, _, stage = line.split()[:5]
                print("  {:<20}{:8.1f} s{:8,.0f} MB".format(stage, *map(float, figures)))
            disk = sum(f.stat().st_size for f in (folder / "artifacts").rglob("*") if f.is_file())
            print(f"  artifacts: {disk / size / 1000:.1f} kB a text", flush=True)


def _project(folder: Path, path: Path, size: int, encoder: str | None) -> Path:
    create_project(folder)
    with (folder / "big.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*many(path, size), strict=True)])
    params = {
        "corpora": {"big": {"path": "big.csv"}},
        "split": {"shots": 20, "seeds": [0]},
        "recipes": {"fast": {"encoder": {"name": encoder}} if encoder else {}},
        "baselines": {},
    }
    YAML().dump(params, folder / "params.yaml")
    (folder / "meter.py").write_text(METER)
    stages = (folder / "dvc.yaml").read_text()
    (folder / "dvc.yaml").write_text(
        stages.replace("cmd: python", "cmd: python meter.py meter.txt python")
    )
    return folder
