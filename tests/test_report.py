"""The report and its tests of significance, from stored results."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from support import parse_csv

from tokgraph.base.files import read_json, write_json
from tokgraph.report.comparison import Comparison
from tokgraph.report.output import write_report
from tokgraph.report.significance import compare
from tokgraph.study.corpora import read_labels, write_corpus
from tokgraph.study.results import Run, write_results

CLASSES = ["<script>alert(1)</script>", "R&D_100%", "[a]|b\\"]
N = 600
ERRORS = {"paper": 0.3, "default": 0.05, "shine": 0.3, "setfit": 0.5}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("results"), np.random.default_rng(0)
    texts = [f'<script>alert({n})</script><img src="//x">' for n in range(N)]
    write_corpus(folder / "mr", texts, CLASSES * (N // 3), list(range(N)), np.arange(N) < 300)
    rows = read_labels(folder / "mr")
    for key, rate in ERRORS.items():
        test, runs = np.arange(300 if key in ("shine", "setfit") else N), []
        for seed in range(1 if key == "setfit" else 5):
            predicted = (rows.label[test] + (rng.random(len(test)) < rate)) % 3
            runs.append(Run(seed, test, predicted, rng.random(len(test)), 120, 2.0, 0.001))
        write_results(folder, "mr", key, runs, rows)
    write_json(folder / "scores/mr/default.encoder.json", 0.01)
    methods = {
        key: {"title": key, "transductive": key == "shine", "shards": key == "default" and key}
        for key in ERRORS
    }
    write_report(Comparison(folder, ["mr"], methods, ["paper", "default"], 40), folder)
    return folder


def read(path):
    return path.read_text(encoding="utf-8")


def test_users_text_stays_text_in_a_page_that_loads_nothing(results):
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = words.append
    parser.feed(read(results / "report.html"))
    assert not {"script", "img", "link", "src", "href"} & set(tags)
    assert set(CLASSES) <= set(words)
    assert any(word.endswith('</script><img src="//x">') for word in words)
    assert "<script>" not in read(results / "tables/classes.md")
    ElementTree.parse(results / "tables/accuracy-time.svg")


def test_labels_survive_in_latex(results):
    rows = [line for line in read(results / "tables/classes.tex").splitlines() if "&" in line]
    assert {len(re.split(r"(?<!\\)&", row)) for row in rows} == {5}
    assert rows[2].startswith(r"R\&D\_100\% &")
    assert rows[3].startswith(r"{[}a{]}\textbar{}b\textbackslash{} &")


def test_the_table_marks_differences_samples_and_quotes(results):
    lines = read(results / "tables/table.md").split("## Macro")[0].splitlines()
    cells = {row[1]: row[2:4] for row in (re.split(r" ?\| ?", line) for line in lines) if row[2:]}
    assert re.fullmatch(r"0\.\d+ ± 0\.\d+ ‡ \(0\.640\)", cells["shine †"][0])
    assert re.fullmatch(r"0\.\d+ \\\*‡", cells["setfit"][0])
    assert [cells[key][1] for key in ("paper", "setfit")] == ["5 splits", "1 split, sample"]
    assert cells["SGR"] == ["(0.627)", "quoted only"]
    row = {row["method"]: row for row in parse_csv(read(results / "tables/table.csv"))}["default"]
    assert (row["fit_seconds"], row["seconds_per_1000"]) == ("3.2", "11.0")


def test_a_sampled_method_is_compared_on_the_sample(results):
    ours, theirs = (read_json(results / f"scores/mr/{key}.json") for key in ("paper", "shine"))
    expected = stats.ttest_rel(
        [run["sample"]["accuracy"] for run in ours[:3]], [run["accuracy"] for run in theirs[:3]]
    )
    found = compare(ours[::-1], theirs[:3], "accuracy", n_tests=1)
    assert (found.p, found.pairs) == (pytest.approx(expected.pvalue), 3)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())


def test_bonferroni_scales_p_and_widens_the_interval(results):
    ours, theirs = (read_json(results / f"scores/mr/{key}.json") for key in ("default", "paper"))
    once, often = (compare(ours, theirs, "macro_f1", n) for n in (1, 10))
    assert often.p == pytest.approx(10 * once.p)
    assert 0 < often.low < once.low
    assert compare(ours, ours, "accuracy", 1).p == 1


def test_one_split_is_paired_by_text(results):
    ours, theirs = (read_json(results / f"scores/mr/{key}.json") for key in ("default", "setfit"))
    found = compare(ours, theirs, "accuracy", 1)
    assert (found.pairs, found.unit) == (300, "texts")
    assert found.mean == pytest.approx(ours[0]["sample"]["accuracy"] - theirs[0]["accuracy"])
    assert compare(ours, theirs, "macro_f1", 1) is None
