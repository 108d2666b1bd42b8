"""Each benchmark runs, at a tiny size. No time is asserted."""

import json
import re
from functools import partial

import pytest
from click.testing import CliRunner
from support import make_corpus, make_several, write_csv

from benchmarks import __main__ as speed
from benchmarks import figures, labels, trust
from tokgraph import TokenGraphClassifier

SMALL = "--texts 8 --labels 2 --epochs 1 --rounds 1 --rows 300 --corpus 1800"


@pytest.mark.parametrize("part", speed.PARTS)
def test_a_speed_benchmark_prints_times(part, encoder, tmp_path):
    data = write_csv(tmp_path / "corpus.csv", *make_corpus(300))
    arguments = [part, *SMALL.split(), "--data", str(data), "--encoder", encoder]
    result = CliRunner().invoke(speed.main, arguments, catch_exceptions=False)
    assert re.search(r"\d\.\d+ [s|]", result.stdout)


@pytest.mark.parametrize(
    ("module", "part"), [(m, p.__name__) for m in (trust, labels) for p in m.PARTS]
)
def test_a_quality_benchmark_prints_figures(module, part, encoder, tmp_path, monkeypatch):
    (folder := tmp_path / "data/raw").mkdir(parents=True)
    for name in ("mr", "tagmynews", "snippets", "banking77", "clinc150", "emotion", "trec"):
        write_csv(folder / f"{name}.csv", *make_corpus(300))
    texts, topics = make_corpus(450)
    moods = ["negative" if label == "food" else label for label in topics]
    write_csv(folder / "tweeteval_sentiment.csv", texts, moods)
    rows = (f"{text},{label},en" for text, label in zip(texts, topics, strict=True))
    (folder / "xsid.csv").write_text("\n".join(["text,label,language", *rows]))
    monkeypatch.setattr(trust, "ENCODERS", {"named": encoder})
    several = list(zip(*make_several(400), strict=True))
    write_csv(
        folder / "goemotions.csv",
        [t for t, _ in several],
        [";".join(s) or "(none)" for _, s in several],
    )
    lines = (
        json.dumps({"text": t, "labels": s, "fold": n % 4}) for n, (t, s) in enumerate(several)
    )
    (folder / "nlupp_banking.jsonl").write_text("\n".join(lines))
    write_csv(folder / "clinc150_out_of_scope.csv", ["xqzj 0917", "7777 3333"], "ab")
    quick = partial(TokenGraphClassifier, encoder=encoder, settings={"train.epochs": 1})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "TokenGraphClassifier", quick)
    monkeypatch.setattr(trust, "EXPLAINED", 2)
    monkeypatch.setattr(figures, "TESTED", 50)
    result = CliRunner().invoke(module.main, [part, "--seed", "100"], catch_exceptions=False)
    assert re.search(r"\d\.\d{3} \(", result.stdout)
