"""What every method must do, and the parts that they share."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, TOPICS, make_corpus

from tokgraph import TokgraphError
from tokgraph.baselines.common.lookup import find_method, method_modules
from tokgraph.baselines.common.runner import run_method
from tokgraph.baselines.common.task import Method, MethodSettings
from tokgraph.baselines.common.words import Vocabulary
from tokgraph.protocol.splits import draw_sample, draw_split
from tokgraph.study.corpora import Rows

TEXTS, LABELS = make_corpus(150)
TEXTS[-3:] = ["the", "?!", "zzz"]  # no words are left of these, or no known ones
NUMBERS = np.unique(LABELS, return_inverse=True)[1]
ROWS = Rows(np.arange(150), np.arange(150), NUMBERS, draw_sample(TEXTS, LABELS, 80), list(TOPICS))
SPLIT = draw_split(TEXTS, LABELS, 16, 0, "corpus")
TUNING = {"tuning": {"epochs": 12, "learning_rate": 3e-3}}
QUICK = {
    "lda_svm": {"topics": 6},
    "wide_mlp": {"epochs": 20},
    "finetune": TUNING,
    "bertgcn": TUNING | {"epochs": 30},
    "texting": {"epochs": 30},
    "hypergat": {"epochs": 10},
    "hgat": {"epochs": 20, "topics": 3},
    "simplestc": {"epochs": 60},
    "shine": {"epochs": 15},
    "setfit": {"num_iterations": 2, "learning_rate": 1e-3},
}


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    import spacy

    pipeline, words = spacy.blank("en"), [word for topic in TOPICS.values() for word in topic]
    rules = pipeline.add_pipe("attribute_ruler")
    rules.add([[{}]], {"TAG": "DT"})
    rules.add([[{"LOWER": {"IN": words}}]], {"TAG": "NN"})
    pipeline.to_disk(folder := tmp_path_factory.mktemp("tagger"))
    return str(folder)


@pytest.fixture
def run(encoder, tagger, tmp_path_factory):
    caches = []

    def run(key, rows=ROWS, texts=TEXTS, fresh=True, **changes):
        if fresh:  # or a repeat could be answered from the cache
            caches.append(tmp_path_factory.mktemp("cache"))
        method = find_method(key) if isinstance(key, str) else key
        values = QUICK.get(key, {}) | changes
        values |= {"tagger": tagger} if "tagger" in method.settings.model_fields else {}
        options = method.settings(**values), tuple(texts), rows, [SPLIT]
        (result,) = run_method(method, *options, {"name": encoder}, caches[-1])
        return result

    return run


def accuracy(result):
    return np.mean(result.predicted == NUMBERS[result.test])


@pytest.mark.parametrize("key", method_modules())
def test_a_method_learns_repeats_and_ignores_test_labels(key, run):
    first = run(key)
    assert accuracy(first) > 0.85
    shuffled = NUMBERS.copy()
    shuffled[SPLIT.test] = np.random.default_rng(0).permutation(shuffled[SPLIT.test])
    second = run(key, replace(ROWS, label=shuffled))
    np.testing.assert_array_equal(second.predicted, first.predicted)
    np.testing.assert_array_equal(second.confidence, first.confidence)

    # The mark in the tables is true: only a transductive method is moved by other test texts.
    others = set(SPLIT.test[20:])
    texts = [f"rain bread {n} goal" if n in others else text for n, text in enumerate(TEXTS)]
    moved = np.abs(run(key, texts=texts).confidence - first.confidence)[:20].max() > 1e-4
    assert moved == find_method(key).transductive


def test_bertgcn_takes_the_fine_tuned_pass_and_books_its_time(run, monkeypatch):
    tuned = run("finetune")
    monkeypatch.setattr("tokgraph.baselines.common.tuning.load_transformer", None)
    mixed = run("bertgcn", fresh=False, mix=0.0)
    np.testing.assert_allclose(mixed.confidence, tuned.confidence, atol=1e-5)
    assert mixed.fit_seconds > tuned.fit_seconds > 0


@pytest.mark.parametrize(
    "file", ["encoding/encoder.py", "tokens/tokenizer.py", "baselines/common/task.py"]
)
def test_the_fine_tuned_pass_is_not_reused_after_an_edit_to_what_it_imports(
    file, run, monkeypatch, tmp_path
):
    package = shutil.copytree(ROOT / "tokgraph", tmp_path / "tokgraph")
    monkeypatch.setattr("tokgraph.baselines.common.tuning.PACKAGE", package)
    run("finetune", tuning={"epochs": 1})
    monkeypatch.setattr("tokgraph.baselines.common.tuning.load_transformer", lambda *_: 1 / 0)
    run("finetune", fresh=False, tuning={"epochs": 1})
    (package / file).write_text("# changed")
    with pytest.raises(ZeroDivisionError):
        run("finetune", fresh=False, tuning={"epochs": 1})


def test_a_sample_is_the_test_rows_in_the_fixed_sample(run):
    sampled = run("tfidf_svm", sample=True)
    assert sampled.test.tolist() == [row for row in SPLIT.test if ROWS.sampled[row]]
    whole = run("tfidf_svm")
    np.testing.assert_array_equal(whole.predicted[ROWS.sampled[whole.test]], sampled.predicted)


@pytest.mark.parametrize("key", ["texting", "shine", "hgat", "simplestc"])
def test_vectors_entities_and_outside_texts_can_come_from_files(key, run, tmp_path):
    lines = [
        f"{word} " + " ".join(str(6 * (topic == other)) for other in TOPICS)
        for topic, words in TOPICS.items()
        for word in words
    ]
    (tmp_path / "vectors.txt").write_text("\n".join(["18 3", *lines]))
    (tmp_path / "outside.txt").write_text("\n".join(make_corpus(200, seed=5)[0]))
    files = {
        "word_vectors": str(tmp_path / "vectors.txt"),
        "entity_vectors": str(tmp_path / "vectors.txt"),
        "outside": [str(tmp_path / "outside.txt")],
    }
    files = {name: files[name] for name in files.keys() & find_method(key).settings.model_fields}
    result = run(key, **files)
    assert accuracy(result) > 0.85
    assert not np.allclose(result.confidence, run(key).confidence)


def test_a_method_that_gives_no_probabilities_is_refused(run):
    with pytest.raises(TokgraphError, match="Mine should give 102 by 3"):
        run(Method("Mine", lambda task, _: lambda: np.zeros(len(task.test)), MethodSettings))


@pytest.mark.parametrize(("key", "message"), [("svm", "Choose from bertgcn"), ("sgr", "quotes")])
def test_an_unknown_method_is_named(key, message):
    with pytest.raises(TokgraphError, match=f"baselines.{key} .*{message}"):
        find_method(key)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=7), min_size=1), st.integers(1, 4))
def test_pmi_is_its_definition(documents, size):
    vocabulary = Vocabulary(documents)
    windows = [set(d[n : n + size]) for d in documents for n in range(max(1, len(d) - size + 1))]
    graph = vocabulary.pmi(documents, size).toarray()
    for (i, j), value in np.ndenumerate(graph):
        a, b = vocabulary.words[i], vocabulary.words[j]
        both, first, second = (sum(s <= w for w in windows) for s in ({a, b}, {a}, {b}))
        pmi = max(0, math.log(both * len(windows) / first / second)) if both else 0
        assert value == pytest.approx(1 if i == j else pmi, abs=1e-5)
