"""What `evaluate` says beside its scores: intervals, confusions, wrong rows, and another model."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import invoke, make_corpus, parse_csv, write_csv

from tokgraph.cli import evaluate
from tokgraph.uses.uncertainty import f1_intervals

TEXTS, TRUE = make_corpus(30, seed=5)  # food, sport and weather in turn
LABELS = ["sport", "sport", "food", "sport", *TRUE[4:]]  # so rows 2, 4 and 5 are wrong


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "test.csv"
    pd.DataFrame({"id": range(30), "Body": TEXTS, "Team": LABELS}).to_csv(path, index=False)
    return path, "--label-column", "Team"


def scores_of(*arguments):
    return json.loads(invoke("evaluate", *arguments, "--json").stdout)


def test_intervals_baseline_and_confusions(model_folder, data):
    scores = scores_of(model_folder, *data)
    wilson = stats.binomtest(27, 30).proportion_ci(method="wilson")
    assert scores["intervals"]["accuracy"] == pytest.approx(wilson)
    assert (
        scores["intervals"]["macro_f1"][0] < scores["macro_f1"] < scores["intervals"]["macro_f1"][1]
    )
    recall = stats.binomtest(10, 12).proportion_ci(method="wilson")
    assert scores["per_class"]["sport"]["recall_interval"] == pytest.approx(recall)
    assert (scores["baseline"], scores["baseline_label"]) == (12 / 30, "sport")
    assert scores["confusions"] == [
        {"label": "sport", "prediction": "food", "n": 2},
        {"label": "food", "prediction": "weather", "n": 1},
    ]
    assert '2  "sport" taken for "food"' in invoke("evaluate", model_folder, *data).stdout


def test_copies_narrow_no_interval(model_folder, data, tmp_path):
    copies = write_csv(tmp_path / "copies.csv", TEXTS * 3 + [t.upper() for t in TEXTS], LABELS * 4)
    once, often = scores_of(model_folder, *data), scores_of(model_folder, copies)
    assert (often["n"], often["n_distinct"], often["accuracy"]) == (120, 30, once["accuracy"])
    assert often["intervals"]["accuracy"] == pytest.approx(once["intervals"]["accuracy"])
    assert often["intervals"]["macro_f1"][0] < once["intervals"]["macro_f1"][0] + 0.03


@pytest.mark.parametrize(
    ("shares", "accuracy", "n"),
    [([0.96, 0.04], 0.95, 100), ([0.5] * 2, 0.98, 30), ([0.05] * 20, 0.8, 100)],
)
def test_macro_f1s_interval_holds_the_truth(shares, accuracy, n):
    rng, eye = np.random.default_rng(0), np.eye(len(shares))
    joint = np.array(shares)[:, None] * (accuracy * eye + (1 - accuracy) * np.roll(eye, 1, 1))
    truth, found = np.mean(2 * np.diag(joint) / (joint.sum(0) + joint.sum(1))), []
    for counts in rng.multinomial(n, joint.ravel(), 30):
        kinds = np.flatnonzero(counts)
        sides = (sparse.csr_array(eye[places]) for places in np.divmod(kinds, len(shares)))
        found.append(f1_intervals(*sides, np.ones(len(kinds)), counts[kinds])[0])
    low, high = np.transpose(found)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) < 0.45


def test_wrong_rows_are_corrected_and_trained_on(model_folder, data, encoder, tmp_path):
    sheet = tmp_path / "errors.csv"
    for _ in range(2):  # an untouched sheet may be replaced
        assert (
            "Wrote 3 wrong rows"
            in invoke("evaluate", model_folder, *data, "--errors", sheet).stderr
        )
    rows = pd.read_csv(sheet)
    assert list(rows) == ["id", "Body", "source_row", "text", "prediction", "confidence", "label"]
    assert sorted(rows["source_row"]) == [2, 4, 5]
    assert rows["confidence"].is_monotonic_decreasing
    assert rows["label"].tolist() == [LABELS[n] for n in rows["id"]]

    rows.assign(label=rows["prediction"]).to_csv(sheet, index=False)
    corrected = sheet.read_bytes()
    assert invoke("evaluate", model_folder, *data, "--errors", sheet).exit_code == 1
    assert sheet.read_bytes() == corrected

    said = invoke("train", *data, sheet, "-o", tmp_path / "a", "--encoder", encoder).stderr
    assert "3 rows (the first is row 2) overruled" in said
    clean = write_csv(tmp_path / "clean.csv", TEXTS, TRUE, ("Body", "Team"))
    invoke("train", clean, "-o", tmp_path / "b", "--encoder", encoder)
    assert (tmp_path / "a/model.json").read_text() == (tmp_path / "b/model.json").read_text()


def test_too_many_wrong_rows_leave_the_most_confident(model_folder, data, tmp_path, monkeypatch):
    invoke("evaluate", model_folder, *data, "--errors", every := tmp_path / "all.csv")
    monkeypatch.setattr(evaluate, "MAX_ERRORS", 2)
    said = invoke("evaluate", model_folder, *data, "--errors", some := tmp_path / "some.csv").stderr
    assert "the 2 most confident of 3" in said
    assert parse_csv(some.read_text("utf-8")) == parse_csv(every.read_text("utf-8"))[:2]


def test_another_model_is_compared_row_by_row(model_folder, classifier, corpus, data, tmp_path):
    # It spells the classes another way, has one more, and lacks weather.
    names = {"food": "FOOD", "sport": "SPORT", "weather": "music"}
    classifier().fit(corpus[0], list(map(names.get, corpus[1]))).save(other := tmp_path / "other")
    weather = [n + 2 for n, label in enumerate(LABELS) if label == "weather"]
    scores = scores_of(model_folder, *data, "--against", other)
    against = scores.pop("against")
    assert scores == scores_of(model_folder, *data)
    assert (against["fixed"], against["broken"], against["verdict"]) == ([], weather, "worse")
    assert (against["accuracy"], against["p"]) == (18 / 30, pytest.approx(2 / 2**9))
    said = invoke("evaluate", other, *data, "--against", model_folder).stdout
    assert "It fixes 9 rows" in said
    assert f"{model_folder} is better" in said

    copies = write_csv(tmp_path / "copies.csv", [TEXTS[5]] * 20, ["weather"] * 20)
    against = scores_of(model_folder, copies, "--against", other)["against"]
    assert (len(against["broken"]), against["p"], against["verdict"]) == (20, 1, "unclear")


def test_the_page_has_everything_and_text_stays_text(model_folder, tmp_path):
    texts = [*TEXTS, 'rain <script>alert(1)</script>"><img src=x>', "\u200b"]
    data = write_csv(tmp_path / "in.csv", texts, [*LABELS, "<script>", "food"])
    options = "--html", (page := tmp_path / "page.html"), "--against", model_folder, "--abstain"
    for _ in range(2):  # its own page may be replaced
        scores = scores_of(model_folder, data, *options)
    html = page.read_text(encoding="utf-8")
    assert not {"script", "img", "link"} & set(re.findall(r"<(\w+)", html))
    for part in ("27 of 32 texts", "{:.3f} to {:.3f}".format(*scores["intervals"]["accuracy"])):
        assert part in html
    for part in ("rain &lt;script&gt;", TEXTS[2], "Confusion matrix", "in use", "either is better"):
        assert part in html

    before = data.read_bytes()
    for option in ("--html", "--errors"):
        for path in (data, tmp_path):
            assert invoke("evaluate", model_folder, data, option, path).exit_code == 1
    assert data.read_bytes() == before
