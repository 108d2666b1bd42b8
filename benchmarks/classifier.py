"""The default recipe from Python, against SetFit on the same encoder and labels."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.timing import race, sample, show
from tokgraph import TokenGraphClassifier, estimator
from tokgraph.baselines import setfit
from tokgraph.encoding.runtime import Runtime
from tokgraph.protocol.splits import draw_split
from tokgraph.recipes.presets import make_recipe
from tokgraph.tables.corpus import read_corpus
from tokgraph.tokens.source import resolve_encoder


def run(
    fit_on: Path,
    predict_on: list[Path],
    per_class: int,
    n_texts: int,
    rounds: int,
    encoder: str | None,
) -> None:
    corpus = read_corpus(fit_on)
    rows = draw_split(corpus.texts, corpus.labels, per_class, 100, fit_on.name).labelled
    texts, labels = [corpus.texts[n] for n in rows], [corpus.labels[n] for n in rows]
    spec = resolve_encoder(**make_recipe("default", encoder=encoder).encoder.model_dump())
    model = TokenGraphClassifier(encoder=encoder)
    peer = setfit.new_model(spec, Runtime.resolve().device)

    def prefixed(texts: list[str]) -> list[str]:
        return [spec.prefix + text for text in texts]

    def fit() -> None:
        estimator.MEMORY.clear()  # or later rounds would not encode at all
        model.fit(texts, labels)

    seconds = race({"tokgraph": fit}, rounds)
    fit_peer = partial(setfit.train, peer, prefixed(texts), labels, setfit.Settings(), seed=0)
    show(f"Fitting {len(texts)} texts of {fit_on.name}", seconds | race({"SetFit": fit_peer}, 1))

    with tempfile.TemporaryDirectory() as folder:  # a loaded model remembers no features
        model.save(Path(folder, "model"))
        model = TokenGraphClassifier.load(Path(folder, "model"))
    for path in predict_on:
        new = sample(path, n_texts)
        bulk = {
            "tokgraph": partial(model.predict, new),
            "SetFit": partial(peer.predict, prefixed(new)),
        }
        show(f"Predicting {len(new):,} texts of {path.name}", race(bulk, rounds), len(new), "texts")
        calls: dict[str, Callable[[str], object]] = {
            "tokgraph": lambda text: model.predict([text]),
            "SetFit": lambda text: peer.predict(prefixed([text])),
            "tokgraph, explain": model.explain,
        }
        runners = {name: partial(_each, call, new[:20]) for name, call in calls.items()}
        seconds = {name: total / 20 for name, total in race(runners, rounds).items()}
        show(f"One text of {path.name} at a time", seconds)


def _each(call: Callable[[str], object], texts: list[str]) -> None:
    for text in texts:
        call(text)
