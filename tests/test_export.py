"""Exports: writing them, running them, and refusing what is damaged."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from support import build_encoder, invoke, make_corpus, make_several, parse_csv, write_csv

from tokgraph import Predictor, TokenGraphClassifier, TokgraphError
from tokgraph.encoding.sessions import Session
from tokgraph.exports.folder import ExportedView, write_manifest
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.graphs.networks import Ensemble, predict_logits
from tokgraph.model.record import View
from tokgraph.recipes.settings import TrainSettings
from tokgraph.shipping import export as writing
from tokgraph.shipping.networks import trace_network
from tokgraph.tokens.spec import EncoderSpec

TEXTS = ["rain", "", "[SEP] zebra 😀 " * 30, *make_corpus(40, seed=1)[0]]


@pytest.fixture(scope="module")
def exported(model_folder, tmp_path_factory):
    """In int8, as it is when nothing says otherwise."""
    folder = tmp_path_factory.mktemp("exports")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TOKGRAPH_PRECISION")
        patch.setenv("TOKGRAPH_CACHE", str(folder / "cache"))
        result = invoke("export", model_folder, "-o", folder / "export")
    assert re.search(r"the same answer on (100|9\d)\.\d% of \d+ texts", result.stdout)
    return folder / "export"


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "copy")


def refusal(*arguments):
    (line,) = str(invoke(*arguments).exception).splitlines()
    return line


def by_its_readme(folder, text, monkeypatch):
    code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    assert "tokgraph" not in code
    monkeypatch.chdir(folder)
    printed = []
    exec(code.replace("Where is my parcel?", text), {"print": printed.append})
    return printed[0]


def test_it_answers_and_abstains_as_its_model_does_in_any_batch(exported, model_folder):
    model, export = Predictor.load(model_folder), Predictor.load(exported)
    expected, found = model.run(TEXTS), export.run(TEXTS)
    assert json.loads((exported / "export.json").read_text())["views"][0]["precision"] == "int8"
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=0.02)
    np.testing.assert_allclose(export.assess(found)[0], model.assess(expected)[0], atol=0.1)
    assert found.counts == expected.counts
    alone = np.concatenate([export.predict_proba([text]) for text in TEXTS])
    np.testing.assert_allclose(alone, found.probabilities, atol=1e-5)
    assert export.predict([]).shape == (0,)


@pytest.mark.parametrize("kind", ["paper", "two encoders", "several labels"])
def test_in_fp32_it_is_its_model_also_by_its_readme(
    kind, classifier, corpus, tmp_path, monkeypatch
):
    if kind == "two encoders":
        second = str(build_encoder(tmp_path / "second", "roberta"))
        model = classifier(train__balanced=True).fit(*corpus)
        other = classifier(encoder__prefix="a ").set_params(encoder=second).fit(*corpus)
        # Joined by hand, since training leaves out a second encoder that does not help.
        about, recipe = model.model_.about, other.model_.about.recipe
        recipe = about.recipe.model_copy(update={"second_encoder": recipe.encoder})
        model.model_.about = about.model_copy(update={"recipe": recipe})
        model.model_.views.append(replace(other.model_.views[0], weight=0.4))
    else:
        model = (
            classifier("paper").fit(*corpus)
            if kind == "paper"
            else classifier().fit(*make_several(80))
        )
    model.save(tmp_path / "model")
    assert invoke("export", tmp_path / "model", "-o", tmp_path / "export").exit_code == 0
    expected = Predictor.load(tmp_path / "model").predict_proba(TEXTS)
    shutil.rmtree(tmp_path / "second", ignore_errors=True)
    export = Predictor.load(tmp_path / "export")
    np.testing.assert_allclose(export.predict_proba(TEXTS), expected, atol=2e-3)
    for text in ("rain and soup today", "the goal"):
        assert by_its_readme(tmp_path / "export", text, monkeypatch) == export.predict([text])[0]


@pytest.mark.parametrize(
    ("conv", "heads", "n_hops"), [("gat", 3, 2), ("gat", 1, 0), ("gcn", 1, 3), ("sage", 1, 1)]
)
def test_the_banded_layers_equal_pygs_and_scatter_nothing(conv, heads, n_hops):
    parts = {"method": "crossfit", "folds": 2, "class_readout": True, "readout": "mean_max"}
    network = Ensemble(8, 2, 3, TrainSettings(conv=conv, heads=heads, hidden=5, **parts))
    rng = np.random.default_rng(0)
    for tensor in network.state_dict().values():
        tensor.copy_(
            torch.tensor(rng.choice([-1, 1], tensor.shape) * rng.uniform(0.3, 1, tensor.shape))
        )
    features = [rng.normal(size=(n, 8)).astype(np.float16) for n in (1, 9, 2, 4)]
    expected = predict_logits(network, TokenGraphs.from_features(features, n_hops))
    graph = trace_network(network, View(EncoderSpec("", "", (1, 2), 8, "", 8), {}), n_hops)
    nodes, texts = np.concatenate(features).astype(np.float32), np.repeat(range(4), (1, 9, 2, 4))
    np.testing.assert_allclose(Session(graph)(nodes=nodes, graph=texts)[0], expected, atol=1e-4)
    assert not [n for n in onnx.load_from_string(graph).graph.node if "Scatter" in n.op_type]


def test_the_commands_take_it_and_it_names_no_path(exported, encoder, tmp_path):
    texts, labels = make_corpus(30, seed=2)
    data = write_csv(tmp_path / "data.csv", texts, labels)
    rows = parse_csv(invoke("predict", exported, data, "--abstain").stdout)
    assert [row["prediction"] or row["label"] for row in rows] == labels
    assert json.loads(invoke("evaluate", exported, data, "--json").stdout)["accuracy"] == 1
    assert "rain" in invoke("explain", exported, "the rain").stdout
    for path in exported.iterdir():
        content = path.read_bytes()
        assert str(tmp_path.parent).encode() not in content
        assert b"site-packages" not in content and b"../" not in content[:2000]


@pytest.mark.parametrize("name", ["model.json", "tokenizer-1.json", "encoder-1.onnx"])
def test_an_altered_or_missing_file_is_named(name, copy):
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    with pytest.raises(TokgraphError, match=f"{name} is cut short or altered"):
        Predictor.load(copy)
    (copy / name).unlink()
    with pytest.raises(TokgraphError, match=f"{name} is missing"):
        Predictor.load(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade tokgraph"),
        ({"format": "other"}, "does not hold a tokgraph export"),
        ({"views": []}, "do not fit"),
        ({"student": True}, "student-words.txt is missing"),
        ({"files": {"../x": ""}}, "is damaged"),
    ],
)
def test_what_export_json_says_is_checked(change, message, copy):
    stated = json.loads((copy / "export.json").read_text())
    (copy / "export.json").write_text(json.dumps(stated | change))
    with pytest.raises(TokgraphError, match=message):
        Predictor.load(copy)


def test_a_graph_that_does_not_fit_fails_on_loading_whatever_its_hash(copy):
    shutil.copy(copy / "encoder-1.onnx", copy / "network-1.onnx")
    write_manifest(copy, [ExportedView(precision="int8", unknown=3, controls=[])], student=False)
    with pytest.raises(TokgraphError, match="is damaged"):
        Predictor.load(copy)


def test_only_an_export_is_replaced_and_only_by_a_good_one(copy, model_folder, monkeypatch):
    before, trace = (copy / "export.json").read_bytes(), writing.trace_network
    with monkeypatch.context() as patch:
        patch.setattr(
            writing, "trace_network", lambda n, v, h: trace(n, replace(v, weight=-1.0), h)
        )
        assert "strays from the model" in refusal("export", model_folder, "-o", copy)
    assert (copy / "export.json").read_bytes() == before
    assert invoke("export", model_folder, "-o", copy).exit_code == 0
    assert (copy / "export.json").read_bytes() != before  # now in fp32
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]
    (copy / "notes.txt").write_text("mine")
    for place in (copy, model_folder):
        assert "holds something other" in refusal("export", model_folder, "-o", place)


def test_mistakes_are_one_line(exported, model_folder, corpus_csv, encoder, tmp_path):
    out = ("-o", tmp_path / "out")
    for arguments, message in [
        (("export", exported, *out), "is an export already"),
        (("export", tmp_path / "none", *out), "does not exist"),
        (("export", model_folder, "-o", corpus_csv), "is a file"),
        (("export", model_folder, *out, "--student-only"), "needs --distil"),
        (("export", model_folder, *out, "--distil", corpus_csv), "at least 100 different texts"),
        (("predict", exported, corpus_csv, "--encoder", encoder), "needs no other copy"),
        (("train", corpus_csv, "-o", exported), "holds something other than a model"),
    ]:
        assert message in refusal(*arguments)
    assert not list(tmp_path.iterdir())
    with pytest.raises(TokgraphError, match="is an export"):
        TokenGraphClassifier.load(exported)
