"""The runtime's wheel with only its own dependencies, and that nothing connects out."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distribution

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from support import ROOT, make_corpus, run, write_csv
from test_cluster import cluster  # noqa: F401

from benchmarks import shipping
from benchmarks.offline import ISOLATED, can_isolate, serve_offline
from benchmarks.servers import TOKGRAPH

EXPORT = ROOT / "tests/exports/1"
needs_namespace = pytest.mark.skipif(not can_isolate(), reason="needs a network namespace")

# Prints how many packets the namespace's processes have tried to send, by the kernel's count, which
# also sees native code. The second count follows a packet of its own, to show that it counts.
WATCHED = """
import pathlib, socket, sys
from tokgraph.cli import main

def sent():
    names, values = pathlib.Path("/proc/net/snmp").read_text().splitlines()[:2]
    counts = dict(zip(names.split(), values.split()))
    if (six := pathlib.Path("/proc/net/snmp6")).exists():
        counts |= dict(line.split() for line in six.read_text().splitlines())
    ways = ["OutRequests", "OutNoRoutes", "Ip6OutRequests", "Ip6OutNoRoutes"]
    return sum(int(counts.get(way, 0)) for way in ways)

data = sys.argv[1]
main(["train", data, "-o", "model", "--encoder", sys.argv[2]], standalone_mode=False)
main(["export", "model", "-o", "export"], standalone_mode=False)
main(["predict", "export", data, "-o", "out.csv"], standalone_mode=False)
before = sent()
with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.1", 0))
    own.sendto(b"", own.getsockname())
print(before, sent())
"""


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel's files, beside links to the installed packages that it asks for and no others."""
    folder = tmp_path_factory.mktemp("runtime")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT / "runtime")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(site := folder / "site")
    waiting, seen = list(project(ROOT / "runtime")["dependencies"]), set()
    while waiting:
        wanted = Requirement(waiting.pop())
        if wanted.name not in seen and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            seen.add(wanted.name)
            package = distribution(wanted.name)
            waiting += package.requires or []
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(package.locate_file(top))
    return site


def test_its_dependencies_are_some_of_tokgraphs():
    runtime = project(ROOT / "runtime")
    wanted = runtime["dependencies"] + runtime["optional-dependencies"]["parquet"]
    assert set(wanted) < set(project(ROOT)["dependencies"])


def test_it_predicts_an_export_and_says_what_else_needs(site, model_folder, corpus_csv, tmp_path):
    def tokgraph(*arguments, fails=False):
        options = {"cwd": tmp_path, "PYTHONPATH": site, "fails": fails}
        return run(sys.executable, "-S", *TOKGRAPH, *arguments, **options)

    assert (site / "tokgraph/estimator.py").read_bytes() == (
        ROOT / "tokgraph/estimator.py"
    ).read_bytes()
    assert project(ROOT)["version"] in tokgraph("--version")
    assert "Wrote 60 rows" in tokgraph("predict", EXPORT, corpus_csv, "--abstain", "-o", "a.xlsx")
    assert "Wrote 60 rows" in tokgraph("predict", EXPORT, "a.xlsx", "-o", "b.jsonl")
    assert "[parquet]" in tokgraph("predict", EXPORT, corpus_csv, "-o", "c.parquet", fails=True)
    (line,) = tokgraph("predict", model_folder, corpus_csv, fails=True).splitlines()[-1:]
    assert line.startswith("Error: This needs torch")


@needs_namespace
def test_it_serves_an_export_with_only_loopback(site):
    command = [sys.executable, "-S", "-P", *TOKGRAPH, "serve", str(EXPORT)]
    answer = serve_offline(command, "rain and snow", PYTHONPATH=str(site))
    assert answer[0]["label"] == "weather"


@needs_namespace
def test_int8_and_exports_send_nothing_and_leave_no_identifier(encoder, corpus_csv, tmp_path):
    (home := tmp_path / "home").mkdir()
    # Without the variables by which the tests turn reports off, so that tokgraph has to.
    kept = {name: os.environ[name] for name in ("PATH", "OMP_NUM_THREADS")}
    variables = kept | {"HOME": home, "PYTHONPATH": ROOT, "TOKGRAPH_DEVICE": "cpu"}
    command = [*ISOLATED, sys.executable, "-c", WATCHED, corpus_csv, encoder]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0 1", done.stderr
    assert (
        json.loads((tmp_path / "export/export.json").read_text())["views"][0]["precision"] == "int8"
    )
    assert list(home.glob(".cache/tokgraph/encoders/*/*.graph"))
    assert not [path for path in home.rglob("*") if path.is_file() and "tokgraph" not in path.parts]


def test_the_docs_classify_with_ray_data(cluster, tmp_path):  # noqa: F811
    page = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1].replace("/shared", str(tmp_path))
    texts, labels = make_corpus(90)
    (tmp_path / "export").symlink_to(EXPORT)
    (tmp_path / "texts").mkdir()
    pq.write_table(pa.table({"text": ["", *texts]}), tmp_path / "texts/a.parquet")
    run("python", "-c", code, RAY_ADDRESS=cluster[1]["TOKGRAPH_RAY_ADDRESS"], **cluster[1])
    rows = pq.read_table(tmp_path / "predictions").to_pylist()
    expected = dict(zip(["", *texts], [None, *labels], strict=True))
    assert {row["text"]: row["prediction"] for row in rows} == expected


def test_the_benchmark_prints_its_rows(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_CACHE", str(tmp_path))
    data = write_csv(tmp_path / "corpus.csv", *make_corpus(200))
    sizes = ["--shots=4", "--pile=120", "--tested=20", "--rounds=1"]
    arguments = [str(tmp_path / "work"), "predicting", "starting", *sizes, f"--data={data}"]
    result = CliRunner().invoke(
        shipping.main, [*arguments, f"--encoder={encoder}"], catch_exceptions=False
    )
    for row in ("export", "cascade", "student", "start"):
        assert re.search(
            rf"^{row} against the plain model, x +[\d,]+\.\d\d", result.stdout, re.MULTILINE
        )
