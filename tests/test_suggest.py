"""Suggesting, filling in the sheet, training on it, and finding wrong labels."""

import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, TOPICS, invoke, make_corpus, parse_csv, write_csv

from tokgraph import TokenGraphClassifier
from tokgraph.tables.corpus import read_corpus

EASY, EASY_LABELS = make_corpus(200, seed=3)
MIXED = [f"{a} {b}" for a in TOPICS["food"] for b in TOPICS["sport"] + TOPICS["weather"]]


@pytest.fixture(scope="module")
def model(model_folder):
    return TokenGraphClassifier.load(model_folder)


def test_suggestions_are_uncertain_and_unlike_each_other(model):
    assert all(n >= len(EASY) for n in model.suggest(EASY + MIXED, 6))
    # All are candidates, and any ranking alone would take three variants of one text.
    pool = [
        f"{text} {text} {end}" for text in ("soup goal", "rain rain", "cake cake") for end in "abc"
    ]
    assert sorted(n // 3 for n in model.suggest(pool, 3)) == [0, 1, 2]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.sampled_from([*MIXED[:8], "BREAD  goal", "", "\u200b"])), st.integers(1, 9))
def test_suggestions_are_distinct_usable_and_as_many_as_there_can_be(model, pool, n):
    chosen = [" ".join(pool[at].lower().split()) for at in model.suggest(pool, n, MIXED[1:2])]
    usable = {" ".join(text.lower().split()) for text in pool} - {"", "\u200b", MIXED[1]}
    assert len(set(chosen) & usable) == len(chosen) == min(n, len(usable))


def fill(path):
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for row in book.active.iter_rows(min_row=2):
            row[-1].value = "Food "
        book.save(path)
    else:
        header, *rows = csv.reader(path.open(encoding="utf-8-sig", newline=""))
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *([*row[:-1], "Food "] for row in rows)])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_filled_in_sheet_goes_straight_back(suffix, corpus, encoder, tmp_path, encoded):
    cache = "--cache", tmp_path / "cache"
    first = write_csv(tmp_path / "first.csv", *corpus, header=("Body", "Team"))
    texts = [f"{start}{text}" for start, text in zip("=@+" * 4, MIXED, strict=False)]
    pool = write_csv(tmp_path / "pool.csv", texts, range(12), header=("Body", "id"))
    folder, sheet = tmp_path / "model", tmp_path / f"sheet{suffix}"
    options = "-o", folder, "--encoder", encoder, "--text-column", "Body", "--label-column", "Team"
    invoke("train", first, *options, *cache)
    for _ in range(2):  # an untouched sheet may be replaced
        assert invoke("suggest", folder, pool, "-n", 4, "-o", sheet, *cache).exit_code == 0
    fill(sheet)
    filled, seen = sheet.read_bytes(), len(encoded)
    assert seen == 60 + 3 + 12
    assert "Choose another name" in invoke("suggest", folder, pool, "-n", 4, "-o", sheet).output
    assert sheet.read_bytes() == filled
    assert set(read_corpus(sheet).texts) < set(texts)

    assert "64 labelled rows in 3 classes" in invoke("train", first, sheet, *options, *cache).stderr
    rest = parse_csv(invoke("suggest", folder, pool, "-n", 12, "--exclude", sheet, *cache).stdout)
    assert len(encoded) == seen
    assert len(rest) == 8
    assert all(row["text"] == "'" + texts[int(row["source_row"]) - 2] for row in rest)
    assert {row["label"] for row in rest} == {""}
    assert all(
        (row["Body"], int(row["id"]) + 2) == (row["text"], int(row["source_row"])) for row in rest
    )


def test_labelled_rows_are_left_out_unless_all_have_a_label(model_folder, tmp_path):
    for labels, expected in (
        (["food", "", "food", ""], ["3", "5"]),
        ("abcd", ["2", "3", "4", "5"]),
    ):
        data = write_csv(tmp_path / "in.csv", MIXED[:4], labels)
        for source in (data, "-"):
            sheet = invoke("suggest", model_folder, source, "-n", 9, stdin=data.read_text()).stdout
            assert sorted(row["source_row"] for row in parse_csv(sheet)) == expected


def test_training_goes_on_without_a_usable_cache(corpus_csv, encoder, tmp_path):
    options = "--encoder", encoder, "--cache", corpus_csv  # a file, so nothing fits under it
    assert invoke("train", corpus_csv, "-o", tmp_path / "m", *options).exit_code == 0


def test_wrong_labels_are_the_first_suspects(classifier, encoder, tmp_path):
    labels = [None, *EASY_LABELS[1:]]
    labels[7], labels[150] = "food", "weather"
    suspects = classifier().fit(EASY[1:], labels[1:]).suspects_
    assert {(s.row + 1, s.prediction) for s in suspects[:2]} == {(7, "sport"), (150, "food")}
    assert np.all(np.diff([s.suspicion for s in suspects]) <= 0)
    a = write_csv(tmp_path / "a.csv", EASY[:100], labels[:100])
    b = write_csv(tmp_path / "b.csv", EASY[100:], labels[100:])
    said = invoke("train", a, b, "-o", tmp_path / "m", "--encoder", encoder, "--suspects", 2).stderr
    assert f'{a}, row 9: "food" looks like "sport": {EASY[7]}' in said
    assert f'{b}, row 52: "weather" looks like "food"' in said


def test_off_topic_texts_do_not_fill_the_sheet():
    tickets, reviews = (read_corpus(ROOT / n) for n in ("examples/tickets.csv", "data/raw/mr.csv"))
    model = TokenGraphClassifier("fast").fit(tickets.texts, tickets.labels)
    pile = [*reviews.texts[:10], *(f"Hello, {text}" for text in tickets.texts)]
    assert model.predict_proba(pile).max(1).argmin() < 10
    assert min(model.suggest(pile, 7)) >= 10
