import json

import numpy as np
import pytest
from support import ROOT, invoke, make_corpus, parse_csv, write_csv

from tokgraph import TokenGraphClassifier, TokgraphError
from tokgraph.model.abstention import FAR, UNCERTAIN

STRANGE = ["xqzj 0917 vvkw", "7777 3333 9999"]
NEW, NEW_LABELS = make_corpus(600, seed=9)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_threshold_is_about_the_share_of_usual_texts_lost(recipe, classifier):
    model = classifier(recipe).fit(*make_corpus(240))
    for threshold in (0.05, 0.3):
        lost = np.mean([guess is None for guess in model.predict(NEW, threshold=threshold)])
        assert threshold / 5 < lost < 2 * threshold
    assert model.predict(STRANGE, abstain=True).tolist() == [None, None]
    assert None not in model.predict(STRANGE).tolist()


def test_the_command_and_python_give_the_same_columns(model_folder, tmp_path):
    texts = [*NEW[:30], "", *STRANGE]
    data = write_csv(tmp_path / "in.csv", texts, range(33), ("text", "id"))
    for flags in ([], ["--abstain", "--top-k", 2], ["--abstain"]):  # each may replace the last
        assert (
            invoke("predict", model_folder, data, "-o", tmp_path / "o.csv", *flags).exit_code == 0
        )
    rows = parse_csv((tmp_path / "o.csv").read_text(encoding="utf-8"))
    assert list(rows[0]) == ["text", "id", "prediction", "confidence", "trust", "reason"]
    assert [row["reason"] for row in rows[30:32]] == ["empty text", "far from every class"]
    assert all(bool(row["prediction"]) != bool(row["reason"]) for row in rows)
    with pytest.warns(UserWarning, match="empty"):
        columns = TokenGraphClassifier.load(model_folder).assess(texts)
    for name in ("prediction", "reason"):
        assert [row[name] or None for row in rows] == columns[name].tolist()
    np.testing.assert_allclose([float(row["trust"]) for row in rows], columns["trust"], atol=1e-3)


def test_the_reason_tells_uncertain_texts_from_far_ones(classifier):
    found = classifier().fit(*make_corpus(240)).assess(NEW, threshold=0.2)
    uncertain, far = (found["confidence"][found["reason"] == why] for why in (UNCERTAIN, FAR))
    assert min(len(uncertain), len(far)) > 0
    assert uncertain.max() < np.median(found["confidence"])
    assert far.max() > uncertain.max()


def test_evaluate_gives_accuracy_against_coverage(model_folder, tmp_path):
    data = write_csv(tmp_path / "in.csv", NEW[:98] + STRANGE, [*NEW_LABELS[:98], "other", "other"])
    plain, judged = (
        json.loads(invoke("evaluate", model_folder, data, "--json", *flags).stdout)
        for flags in ([], ["--threshold", 0.07])
    )
    chosen = judged.pop("abstention")
    assert judged == plain
    assert chosen["curve"][0] == {"threshold": 0, "coverage": 1, "accuracy": plain["accuracy"]}
    rows = parse_csv(invoke("predict", model_folder, data, "--threshold", 0.07).stdout)
    right = [row["prediction"] == row["label"] for row in rows if row["prediction"]]
    assert (chosen["coverage"], chosen["accuracy"]) == (len(right) / 100, np.mean(right))
    assert chosen["accuracy"] > plain["accuracy"]
    assert "<- in use" in invoke("evaluate", model_folder, data, "--abstain").stdout


def test_a_model_with_no_threshold_or_a_bad_one_is_refused(model_folder, classifier):
    single = classifier().fit(["rain", "soup"], ["weather", "food"])
    for model in (single, TokenGraphClassifier.load(ROOT / "tests/formats/1/default")):
        with pytest.raises(TokgraphError, match="Train it again"):
            model.predict(["rain"], abstain=True)
    with pytest.raises(TokgraphError, match="threshold is 5"):
        TokenGraphClassifier.load(model_folder).predict(["rain"], threshold=5)
