"""The default recipe's own costs, against those of its encoder."""

import tempfile
from pathlib import Path

from benchmarks.timing import race, sample, show
from tokgraph import TokenGraphClassifier, token_encoder
from tokgraph.encoding.source import resolve_encoder
from tokgraph.learning.splits import draw_split
from tokgraph.recipes import make_recipe
from tokgraph.tables.corpus import read_corpus


def run(path: Path, rounds: int) -> None:
    corpus = read_corpus(path)
    rows = draw_split(corpus.texts, corpus.labels, 40, 100, path.name).labelled
    texts, labels = [corpus.texts[n] for n in rows], [corpus.labels[n] for n in rows]
    encoder = token_encoder.loaded(resolve_encoder(**make_recipe("default").encoder.model_dump()))
    model = TokenGraphClassifier()

    def fit() -> None:
        encoder.forget()  # or later rounds would not encode at all
        model.fit(texts, labels)

    seconds = race({"encoding alone": lambda: list(encoder.stream(texts)), "fit": fit}, rounds)
    show(f"Fitting {len(texts)} texts of {path.name} with the default recipe", seconds)

    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        model = TokenGraphClassifier.load(Path(folder, "model"))
    new = sample(path, 1024)
    runners = {
        "encoding alone": lambda: list(encoder.stream(new)),
        "predict": lambda: model.predict(new),
    }
    show(f"Predicting {len(new):,} texts of {path.name}", race(runners, rounds), len(new), "texts")
    one_by_one = {"predict": lambda: [model.predict([text]) for text in new[:100]]}
    show("Predicting 100 texts, one call each", race(one_by_one, 1), 100, "texts")
