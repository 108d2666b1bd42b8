"""The package as someone without a checkout has it: from a wheel."""

import json
import re
import sys
import zipfile

import pytest
from support import ROOT, make_corpus, run, write_csv

PARAMS = """
corpora: {{mine: {{path: mine.csv}}}}
split: {{shots: 5, seeds: [0]}}
recipes: {{default: {{encoder: {{name: {encoder}}}, train: {{epochs: 2}}}}}}
baselines: {{}}
"""


@pytest.fixture
def site(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    return tmp_path / "site"


def test_a_project_from_the_wheel_runs_and_follows_upgrades(site, encoder, tmp_path):
    project = tmp_path / "project"
    options = {"cwd": project, "PYTHONPATH": site}

    def ran():
        return set(re.findall(r"Running stage '(\w+)", run("dvc", "repro", **options)))

    assert (site / "tokgraph/py.typed").exists()
    run("tokgraph", "init", project, cwd=tmp_path, PYTHONPATH=site)
    assert (project / "data/raw/mr.csv").read_bytes() == (ROOT / "data/raw/mr.csv").read_bytes()
    (project / "params.yaml").write_text(PARAMS.format(encoder=encoder))
    write_csv(project / "mine.csv", *make_corpus(90))
    assert "embed" in ran()
    metrics = json.loads((project / "results/metrics.json").read_text())
    assert metrics["mine"]["default"]["accuracy"] > 0.9
    assert ran() == {"fingerprint"}
    # Nothing of this machine is in the stages, so two people's runs have the same keys.
    assert str(site) not in (project / "dvc.yaml").read_text() + (project / "dvc.lock").read_text()

    with (site / "tokgraph/learning/training.py").open("a") as code:
        code.write("# a new version\n")
    assert ran() - {"aggregate", "report"} == {"fingerprint", "check", "dataset", "train"}

    with (site / "tokgraph/template/pipeline/train.py").open("a") as code:
        code.write("# a new version\n")
    assert "tokgraph init ." in run("dvc", "repro", fails=True, **options)
    for name in ("dvc.yaml", "pipeline"):
        (project / name).rename(tmp_path / name)
    run("tokgraph", "init", ".", **options)
    assert "mine.csv" in (project / "params.yaml").read_text()
    assert (project / "pipeline/train.py").read_text().endswith("# a new version\n")
