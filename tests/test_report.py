"""The report and its tests of significance, from stored results."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from support import parse_csv

from pipeline import report
from tokgraph import TokgraphError
from tokgraph.base.files import read_json, write_json
from tokgraph.report.comparison import Comparison
from tokgraph.report.details import read_details
from tokgraph.report.output import write_report
from tokgraph.report.significance import compare
from tokgraph.study.corpora import read_labels, write_corpus
from tokgraph.study.params import load_params
from tokgraph.study.results import Run, write_results

CLASSES = ["<script>alert(1)</script>", "R&D_100%", "[a]|b\\"]
N = 600
ERRORS = {"paper": 0.3, "default": 0.05, "shine": 0.3, "setfit": 0.5}
METHODS = {
    key: {"title": key, "transductive": key == "shine", "shards": key == "default" and key}
    for key in ERRORS
}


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
    write_report(Comparison(folder, ["mr"], METHODS, ["paper", "default"], 40), folder)
    return folder


def read(path):
    return path.read_text(encoding="utf-8")


def test_users_text_stays_text_in_a_page_that_loads_nothing(results):
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = words.append
    parser.feed(read(results / "report.html"))
    assert not {"script", "img", "link", "src"} & set(tags)
    links = re.findall(r'href="([^#"][^"]*)"', read(results / "report.html"))
    assert {results / link for link in links} == set((results / "tables").iterdir())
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
    assert found.interval == pytest.approx(expected.confidence_interval())


def test_bonferroni_scales_p_and_widens_the_interval(results):
    ours, theirs = (read_json(results / f"scores/mr/{key}.json") for key in ("default", "paper"))
    once, often = (compare(ours, theirs, "macro_f1", n) for n in (1, 10))
    assert often.p == pytest.approx(10 * once.p)
    assert 0 < often.interval[0] < once.interval[0]
    assert compare(ours, ours, "accuracy", 1).p == 1


def test_one_split_is_paired_by_text(results):
    ours, theirs = (read_json(results / f"scores/mr/{key}.json") for key in ("default", "setfit"))
    found = compare(ours, theirs, "accuracy", 1)
    assert (found.pairs, found.unit) == (300, "texts")
    assert found.mean == pytest.approx(ours[0]["sample"]["accuracy"] - theirs[0]["accuracy"])
    assert compare(ours, theirs, "macro_f1", 1) is None


def made_up(*scores, n=100, **more):
    """A method's splits, with these accuracies."""
    times = {"n_labelled": 80, "fit_seconds": 1.0, "seconds_per_text": 0.001, "sample": None}
    return [
        {"seed": seed, "accuracy": score, "macro_f1": score, "n": n, **times}
        | {key: values[seed] for key, values in more.items()}
        for seed, score in enumerate(scores)
    ]


def test_equal_differences_are_no_proof():
    for n_splits, p in ((2, 0.5), (5, 1 / 16), (7, 1 / 64)):
        ours, theirs = (made_up(*(start + 0.01 * np.arange(n_splits))) for start in (0.81, 0.8))
        found = compare(ours, theirs, "accuracy", n_tests=1)
        assert (found.mean, found.p) == pytest.approx((0.01, p))
        assert found.interval is None


def test_the_report_opens_with_its_answer_and_sorts_the_best_first(results):
    assert "default scores best on mr." in read(results / "report.html").split("<table")[0]
    answer, accuracy = read(results / "tables/table.md").split("## ")[1:3]
    assert re.search(
        r"mr \| \*\*default\*\* \| 0\.9\d\d \| .* \| \+2\d\.\d \| significant \|", answer
    )
    assert "paper is the method of" in answer
    means = re.findall(r"^\| [^|]+ \| (\**)(0\.\d+)", accuracy, re.MULTILINE)
    assert [bold for bold, _ in means] == ["**", "", "", ""]
    assert sorted(means, key=lambda cell: cell[1], reverse=True) == means


def test_each_latex_table_has_a_label_and_the_notes_for_its_own_marks(results):
    tables = read(results / "tables/table.tex").split(r"\begin{table}")[1:]
    labels = [re.search(r"\\label\{(.*?)\}", table)[1] for table in tables]
    assert len(set(labels)) == len(tables) == 5
    assert "tab:macro-f1" in labels
    for table in tables:
        cells, notes = table.split(r"\end{tabular}")
        for mark in (r"\dag{}", r"\ddag{}", r"\S{}"):
            assert (mark in cells) == (mark in notes)


PARAMS = """
corpora:
  twitter: {path: a.csv}
  few: {path: a.csv, budget: 5}
  tags: {path: b.csv}
split: {}
recipes: {default: {}}
baselines: {tfidf_svm: {}}
"""


def test_budgets_several_labels_and_methods_that_cannot_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(PARAMS)
    plain = {"transductive": False, "shards": None}
    methods = {
        "tfidf_svm": {"title": "SVM", "drops_punctuation": True, **plain},
        "default": {"title": "default", **plain},
    }
    write_json(tmp_path / "artifacts/_settings/methods.json", methods)
    for name, scores in {
        "twitter/default": made_up(0.9, 0.7),
        "twitter/tfidf_svm": made_up(0.75, 0.79),
        "few/default": made_up(0.6, 0.7),
        "few/tfidf_svm": made_up(0.5, 0.52),
        "tags/default": made_up(0.3, 0.4, micro_f1=[0.6, 0.8]),
        "tags/tfidf_svm": [],
    }.items():
        write_json(tmp_path / f"results/scores/{name}.json", scores)
    outputs = []
    for _ in range(2):
        report.main()
        outputs.append({path: path.read_bytes() for path in tmp_path.rglob("*.*")})
    assert outputs[0] == outputs[1]

    table, page = read(tmp_path / "results/tables/table.md"), read(tmp_path / "results/report.html")
    for row in (
        "| twitter | **default** | 0.800 | SVM | +3.0 | not significant |",
        "| tags | **default** | 0.700 |  |  | no rival |",
        "| SVM | 0.770 ± 0.028 § (0.578) | – |  | 2 splits |",
        "| Method | 5 | 40 |\n|---|---|---|\n| default | **0.650 ± 0.071** | **0.800 ± 0.141** |",
    ):
        assert row in table
    for part in ("emoticons", "cannot run", "Micro-F1", "Labels per class", "Seconds to fit"):
        assert part in page
    assert not re.search("Transductive|A sample is|differs significantly|>few<", page)


def test_a_budget_repeats_a_corpus(tmp_path):
    (path := tmp_path / "params.yaml").write_text(PARAMS)
    assert list(map(load_params(path).per_class, ["twitter", "few"])) == [40, 5]
    path.write_text(PARAMS.replace("a.csv, budget", "c.csv, budget"))
    with pytest.raises(TokgraphError, match="few's file and options without a budget"):
        load_params(path)


def test_mistakes_with_several_labels(tmp_path):
    labels = {"label": [["a", "b"], ["a"], []], "prediction": [["a"], ["a"], ["c"]]}
    columns = {"row": [2, 3, 4], "text_id": [0, 1, 2], "confidence": [0.5, 0.9, 0.7], **labels}
    (tmp_path / "seed-0").mkdir()
    pq.write_table(pa.table(columns), tmp_path / "seed-0/predictions.parquet")
    pq.write_table(pa.table({"id": [0, 1, 2], "text": list("xyz")}), tmp_path / "texts.parquet")
    found = read_details(tmp_path, [0], tmp_path / "texts.parquet")
    assert [row[:3] for row in found.mistakes.rows] == [["z", "(none)", "c"], ["x", "a; b", "a"]]
    assert [row[3] for row in found.per_class.rows] == ["1.000", "0.000", "0.000"]
