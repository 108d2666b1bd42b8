import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from support import TOPICS, invoke, make_several, parse_csv, write_csv

from tokgraph import Predictor, TokenGraphClassifier, TokgraphError
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.networks import Ensemble, predict_logits
from tokgraph.learning import readout
from tokgraph.model.task import MultiLabel
from tokgraph.recipes.settings import TrainSettings
from tokgraph.tables.corpus import read_corpus

(TEXTS, LABELS), (NEW, NEW_LABELS) = make_several(120), make_several(200, seed=1)


def matrix(labels, columns=TOPICS):
    return np.array([[int(topic in own) for topic in columns] for own in labels])


def joined(labels):
    return [";".join(own) or "(none)" for own in labels]


@pytest.fixture(scope="module")
def model(encoder):
    return TokenGraphClassifier(encoder=encoder).fit(TEXTS, LABELS)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("several") / "model")
    return folder


def test_lists_are_learned_answered_and_stored(model, folder):
    assert model.predict(["rain and soup", "the new goal", "we like some"]) == [
        ["food", "weather"],
        ["sport"],
        [],
    ]
    assert model.score(NEW, NEW_LABELS) > 0.9
    assert model.estimate_.micro_f1 > 0.9
    assert model.estimate_.low < model.score(NEW, NEW_LABELS) + 0.02
    np.testing.assert_allclose(
        model.predict_proba(NEW).mean(0), matrix(NEW_LABELS).mean(0), atol=0.05
    )
    loaded = TokenGraphClassifier.load(folder)
    assert (
        loaded.predict(NEW) == clone(loaded).fit(TEXTS, LABELS).predict(NEW) == model.predict(NEW)
    )
    assert Predictor.load(folder).predict(["rain", "", "the"]).tolist() == [["weather"], None, []]


@pytest.mark.parametrize(
    "convert", [np.array, sparse.csr_array, lambda m: m.tolist(), lambda m: m > 0]
)
def test_a_matrix_is_answered_with_a_matrix(convert, classifier):
    found = classifier().fit(TEXTS, convert(matrix(LABELS))).predict(NEW)
    assert f1_score(matrix(NEW_LABELS), found, average="micro") > 0.9


def test_a_data_frame_keeps_its_columns_order_also_with_an_empty_one(model, classifier):
    columns = ["weather", "music", "food", "sport"]
    fitted = classifier().fit(TEXTS, pd.DataFrame(matrix(LABELS, columns), columns=columns))
    assert fitted.classes_.tolist() == columns
    np.testing.assert_array_equal(fitted.predict(NEW), matrix(model.predict(NEW), columns))
    assert (
        cross_val_score(classifier(), TEXTS, matrix(LABELS), cv=2, scoring="f1_micro").min() > 0.8
    )


def test_batches_and_the_papers_network_learn_too(classifier, monkeypatch):
    monkeypatch.setattr(readout, "BATCH_TOKENS", 100)
    assert classifier().fit(TEXTS, LABELS).score(NEW, NEW_LABELS) > 0.9
    assert classifier("paper", train__epochs=30).fit(TEXTS, LABELS).score(NEW, NEW_LABELS) > 0.7


def test_the_command_equals_python_and_its_output_reads_back(model, encoder, tmp_path):
    data = write_csv(tmp_path / "in.csv", [*TEXTS, "not yet"], [*joined(LABELS), ""])
    said = invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder).stderr
    assert "120 labelled rows in 3 classes" in said
    assert f"micro-F1, with several labels per text: {model.estimate_.micro_f1:.3f}" in said
    new, expected = write_csv(tmp_path / "new.csv", NEW, joined(NEW_LABELS)), model.predict(NEW)
    for suffix in ("csv", "xlsx", "jsonl", "parquet"):
        invoke("predict", tmp_path / "m", new, "-o", out := tmp_path / f"out.{suffix}")
        found = read_corpus(out, label_column="prediction").labels
        assert [[own] if isinstance(own, str) else list(own) for own in found] == expected
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == joined(expected)
    assert list(map(list, pd.read_parquet(tmp_path / "out.parquet")["prediction"])) == expected


def test_evaluate_gives_scikit_learns_f1_and_counts_an_unseen_label(model, folder, tmp_path):
    labels, columns = [["food", "music"], *NEW_LABELS[1:]], [*TOPICS, "music"]
    data = write_csv(tmp_path / "in.csv", NEW, joined(labels))
    result = invoke("evaluate", folder, data, "--json", "--abstain")
    wanted, found = matrix(labels, columns), matrix(model.predict(NEW), columns)
    for way in ("micro", "macro"):
        expected = f1_score(wanted, found, average=way, zero_division=0)
        assert json.loads(result.stdout)[f"{way}_f1"] == pytest.approx(expected)
    assert '"music"' in result.stderr
    assert "micro-F1" in invoke("evaluate", folder, data).stdout


def test_an_empty_list_is_a_label_only_beside_several(tmp_path):
    for last, expected in ((["b"], None), (["a", "b"], ())):
        lines = [json.dumps({"text": "t", "label": own}) for own in (["a"], [], None, last)]
        (path := tmp_path / "in.jsonl").write_text("\n".join(lines))
        corpus = read_corpus(path)
        assert corpus.labels[:3] == ["a", expected, None]
        assert any("none of the classes" in note for note in corpus.notes) == (expected == ())


def test_a_chosen_label_is_explained(model, folder):
    for label, word in (("food", "soup"), ("weather", "rain")):
        found = model.explain("the soup and rain", label)
        assert (found.label, max(found.words, key=lambda w: w.score).text) == (label, word)
    assert invoke("explain", folder, "soup rain", "--label", "Sport").stdout.startswith("sport (")
    with pytest.raises(TokgraphError, match='no class "music"'):
        model.explain("rain", "music")


def test_the_page_explains_each_predicted_label(folder, tmp_path):
    invoke("explain", folder, "the soup and rain", "the", "--html", page := tmp_path / "why.html")
    both, neither = page.read_text(encoding="utf-8").split("<section")[1:]
    assert [f"For <bdi>{label}" in both for label in TOPICS] == [True, False, True]
    assert "no class" in neither
    assert "did not choose it" in neither


@pytest.mark.parametrize(("suffix", "mark"), [("csv", ";"), ("xlsx", "/"), ("parquet", ";")])
def test_errors_of_several_labels_are_named_and_read_back(suffix, mark, folder, tmp_path):
    texts = ["the soup and rain", "goal today", "we like snow", "the cake"]
    labels = [f"food{mark}sport", "(none)", f"food{mark}weather", "food"]
    data, sheet = write_csv(tmp_path / "in.csv", texts, labels), tmp_path / f"errors.{suffix}"
    options = "--errors", sheet, "--html", tmp_path / "page.html", "--label-separator", mark
    scores = json.loads(invoke("evaluate", folder, data, "--json", *options).stdout)
    assert {(found["label"], found["prediction"]) for found in scores["confusions"]} == {
        ("sport", "weather"),
        (None, "sport"),
        ("food", None),
    }
    assert scores["intervals"]["micro_f1"][0] < scores["micro_f1"]
    alone, both = (read_corpus(*files, label_separator=mark) for files in ([data], [data, sheet]))
    assert sum(source == str(sheet) for source in both.sources) == 3
    assert dict(zip(both.texts, both.labels, strict=True)) == dict(
        zip(texts, alone.labels, strict=True)
    )


def test_predict_counts_each_label_of_a_row(folder):
    result = invoke("predict", folder, "--probabilities", stdin="the soup and rain\nthe cake\nthe")
    assert re.search(
        r"food +2 +67%\n +weather +1 +33%\n +\(none of the classes\) +1", result.stderr
    )
    first = parse_csv(result.stdout)[0]
    assert float(first["probability_food"]) + float(first["probability_weather"]) > 1


def test_a_model_of_one_label_is_not_compared_with_one_of_several(folder, model_folder, corpus_csv):
    assert "each alone" in invoke("evaluate", folder, corpus_csv, "--against", model_folder).output


def test_suspects_suggestions_and_abstaining_work(model, folder, classifier, tmp_path):
    missing, extra = LABELS.index(["food", "sport"]), LABELS.index([])
    labels = [
        ["food"] if n == missing else ["weather"] if n == extra else own
        for n, own in enumerate(LABELS)
    ]
    suspects = classifier().fit(TEXTS, labels).suspects_[:2]
    assert {s.row: s.prediction for s in suspects} == {missing: ["food", "sport"], extra: []}
    margins = abs(model.predict_proba(NEW) - model.model_.task.threshold).min(1)
    assert margins[model.suggest(NEW, 7)].mean() < np.median(margins)
    assert 0.01 < np.mean([own is None for own in model.predict(NEW, threshold=0.2)]) < 0.4
    (row,) = parse_csv(invoke("predict", folder, "--abstain", stdin="xqzj 0917").stdout)
    assert (row["prediction"], bool(row["reason"])) == ("", True)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(arrays(float, (3, 4), elements=st.floats(-50, 50)), arrays(bool, (3, 4)))
def test_the_loss_is_torchs_weighted_binary_cross_entropy(logits, targets):
    logits, targets = torch.tensor(logits), torch.tensor(targets).double()
    theirs = torch.nn.BCEWithLogitsLoss(reduction="none", pos_weight=torch.tensor(5.0))
    torch.testing.assert_close(MultiLabel().loss(logits, targets), theirs(logits, targets).sum(1))


def test_the_readout_is_its_formula():
    settings = TrainSettings(method="readout", class_readout=True)
    rng, network = np.random.default_rng(0), Ensemble(8, 1, 3, settings)
    for weight in (network.token_weight, network.readout_weight, *network.parameters()):
        weight.data = torch.tensor(rng.normal(size=weight.shape) * 9).float()
    features = [rng.normal(size=(n, 8)).astype(np.float16) for n in (3, 1, 5)]
    found = predict_logits(network, TokenGraphs.from_features(features, 1))
    for rows, logits in zip((torch.tensor(x).float() for x in features), found, strict=True):
        tokens, mean = (torch.nn.functional.normalize(x) for x in (rows, rows.mean(0, True)))
        expected = network.readout_weight * (tokens @ network.token_weight.T).logsumexp(0)
        torch.testing.assert_close(logits, expected + network.linear(mean[0]))
