"""The README's examples, run as they are written, with the default encoder."""

import re
import shlex
import shutil

from support import ROOT, invoke, parse_csv

README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOKGRAPH_PRECISION")
    commands = re.findall(r"^tokgraph ((?:train|predict|evaluate) .*)", README, re.MULTILINE)
    assert len(commands) >= 2
    for command in commands:
        assert invoke(*shlex.split(command, comments=True)).exit_code == 0
    rows = parse_csv((tmp_path / "predictions.csv").read_text(encoding="utf-8"))
    assert [row["prediction"] for row in rows] == ["billing", "delivery", "account"] * 2

    (code,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    names = {}
    exec(code, names)
    assert names["model"].predict(["I was charged twice"]).tolist() == ["billing"]
