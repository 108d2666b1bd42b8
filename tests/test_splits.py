import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_corpus

from tokgraph import TokgraphError
from tokgraph.protocol import splits

quick = settings(derandomize=True, deadline=None, max_examples=40)


def with_copies(seed):
    """Some copies differ in case or spacing, and some in their label."""
    texts, labels = make_corpus(60)
    rng = random.Random(seed)
    for row in rng.choices(range(60), k=25):
        texts.append(rng.choice([texts[row], texts[row].upper(), f" {texts[row]} "]))
        labels.append(rng.choice([labels[row], labels[row], "food", None]))
    return texts, labels


@quick
@given(st.integers(0, 2**32 - 1), st.integers(2, 8))
def test_a_split_has_its_budget_and_no_text_on_both_sides(seed, per_class):
    texts, labels = with_copies(seed)
    split = splits.draw_split(texts, labels, per_class, seed, "corpus")
    assert list(Counter(labels[row] for row in split.labelled).values()) == [per_class] * 3
    plain = [text.lower().strip() for text in texts]
    drawn = {plain[row] for row in split.labelled}
    assert len(drawn) == 3 * per_class
    assert split.test == [n for n, text in enumerate(plain) if labels[n] and text not in drawn]


@quick
@given(st.integers(0, 1000))
def test_a_split_ignores_the_order_of_the_rows(seed):
    rows = list(zip(*with_copies(seed), strict=True))
    drawn = []
    for order in (rows, rows[::-1]):
        split = splits.draw_split(*zip(*order, strict=True), 4, seed, "corpus")
        drawn.append([order[row] for row in split.labelled])
    assert drawn[0] == drawn[1]


def test_seeds_draw_different_texts():
    first, second = (splits.draw_split(*make_corpus(90), 4, s, "corpus") for s in (0, 1))
    assert set(first.labelled) != set(second.labelled)


def test_folds_halve_each_class_and_keep_copies_together():
    labels, groups = [0, 1, 0, 0, 1, 0, 0], [0, 1, 2, 2, 3, 4, 5]
    assert splits.assign_folds(labels, groups, 2) == [0, 0, 1, 1, 1, 0, 1]


def test_a_class_too_small_is_named():
    texts, labels = make_corpus(60)
    with pytest.raises(TokgraphError, match='"rare" in corpus is too small: it has 2'):
        splits.draw_split([*texts, "a", "b", "b"], [*labels, *["rare"] * 3], 4, 0, "corpus")


def test_unlabelled_texts_are_distinct_new_and_capped(monkeypatch):
    assert splits.draw_unlabelled(["a", "b", "B", "", "c"], ["A"], 0) == [1, 4]
    monkeypatch.setattr(splits, "MAX_UNLABELLED", 10)
    assert len(splits.draw_unlabelled(make_corpus(60)[0], [], 0)) == 10
