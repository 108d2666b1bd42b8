"""Labels and texts once they are in memory."""

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.corpus import as_texts
from tokgraph.tables.labels import check_classes, clean_labels, label_key


def check(labels):
    return check_classes([f"text {row}" for row in range(len(labels))], labels, "a.csv")


def test_spellings_merge_into_the_commonest():
    labels, notes = clean_labels(["Spam", "spam ", "Spam", "spam", "cafe\u0301  x", "café x"])
    assert labels == ["Spam"] * 4 + ["café x"] * 2
    assert '"spam", "spam " as "Spam"' in notes[0]


def test_missing_labels():
    missing = [None, "", " ", float("nan"), np.float32("nan"), pd.NA, pa.scalar(None)]
    assert clean_labels([*missing, "nan"]) == ([None] * len(missing) + ["nan"], [])


@pytest.mark.parametrize(
    ("given_labels", "expected"),
    [
        (np.array([42, 3]), [42, 3]),
        (np.array(["b", "a"]), ["b", "a"]),
        (pd.Series([True, False]), [True, False]),
        ([3, 3, "3", 10], [3, 3, 3, 10]),
        ([1, 2.5], [1.0, 2.5]),
        ([1, "a", True], ["1", "a", "True"]),
    ],
)
def test_labels_come_back_with_one_plain_type(given_labels, expected):
    assert repr(clean_labels(given_labels)[0]) == repr(expected)


def test_several_labels_for_a_row():
    with pytest.raises(TokgraphError, match="row 1.*one label per text"):
        clean_labels(["a", ["a", "b"]])


def test_label_key():
    assert label_key(3) == label_key("3") == label_key(np.int64(3)) == label_key(3.0)
    assert label_key("Spam ") == label_key("ｓｐａｍ") == "spam"
    assert label_key("007") != label_key("7")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aA1 ßé", max_size=3) | st.integers(0, 2) | st.booleans() | st.none()))
def test_cleaning_ignores_order_and_settles(labels):
    cleaned, notes = clean_labels(labels)
    assert clean_labels(labels[::-1]) == (cleaned[::-1], notes)
    assert clean_labels(cleaned) == (cleaned, [])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "no rows"),
        ([None], "no rows"),
        (["a", "a", None], 'only one class, "a"'),
        ([*range(50), 0], "wrong column.*--label-column"),
        (list(range(1_001)) * 2, "limit is 1,000"),
    ],
)
def test_classes_that_cannot_be_learned(labels, message):
    with pytest.raises(TokgraphError, match=f"a.csv.*{message}"):
        check(labels)


def test_classes_worth_a_note():
    assert check(list(range(150)) * 2) == []
    assert 'only one example: "b"' in check(["a", "a", "b"])[0]
    assert '"a" has 500 examples and "b" has 5' in check(["a"] * 500 + ["b"] * 5)[0]
    typo = check(["card_arrival"] * 3 + ["card_arival", "pin", "pin"])
    assert 'by "card_arival", did you mean "card_arrival"?' in typo[1]
    assert "taken as classes" in check(["0.1", "0.9", "1"] * 2)[0]
    assert check(["1.0", "2.0", "007"] * 2) == []
    assert "more than one label" in check_classes(list("xxyz"), list("abab"), "a.csv")[0]


def test_containers_of_texts():
    texts = ["a", ""]
    dataset = datasets.Dataset.from_dict({"text": texts})
    for container in (
        tuple(texts),
        iter(texts),
        np.array(texts),
        np.array(texts)[:, None],
        pd.Series(texts, index=[7, 3]),
        pd.DataFrame({"x": texts}),
        dataset,
        dataset["text"],
        pa.array(texts),
        pa.chunked_array([texts]),
        pa.table({"x": texts}),
    ):
        assert repr(as_texts(container)) == repr(texts)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("hello", "single string"),
        (None, "NoneType"),
        ({"text": ["a"]}, "dict"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "only the text column"),
        (["a", float("nan")], "row 1.*nan"),
        (["a", None], "row 1.*None"),
        ([3], "row 0"),
        (["x" * 100_001], "row 0.*limit"),
    ],
)
def test_what_is_not_a_list_of_texts(texts, message):
    with pytest.raises(TokgraphError, match=message):
        as_texts(texts)
