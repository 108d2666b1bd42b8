"""Several labels per text, and no labels at all: `python -m benchmarks.labels [PART...]`.

Reads the corpora that docs/labels.md names.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from benchmarks.figures import Figures, command, corpus, located, shuffled, take
from tokgraph import TokenGraphClassifier
from tokgraph.encoding.encoder import mean_vectors
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import stream_features
from tokgraph.estimator import MEMORY
from tokgraph.protocol.splits import text_rank
from tokgraph.tables.corpus import read_corpus
from tokgraph.tables.labels import label_set
from tokgraph.tokens.class_names import name_texts

NAMED = ("tagmynews", "snippets", "banking77", "emotion", "trec", "tweeteval_sentiment")
PILE, NEWS_PILE = 1500, 4000
Labelled = tuple[list[str], list[Any]]


def nlupp_fold(seed: int) -> tuple[Labelled, Labelled]:
    """The seed's fold to train on, and the other 19 to test on."""
    path = located("nlupp_banking.jsonl")
    whole, folds = read_corpus(path), np.array(read_corpus(path, label_column="fold").labels)
    train, test = (
        ([whole.texts[n] for n in rows], [whole.labels[n] for n in rows])
        for rows in (np.flatnonzero((folds == seed % 20) == side) for side in (True, False))
    )
    return train, test


def fit_several(
    train: Labelled, test: Labelled, seed: int, recipe: str = "default"
) -> tuple[TokenGraphClassifier, float]:
    """The model, which is told all classes' names, and its micro-F1."""
    classes, known, wanted = _matrices(train, test)
    model = TokenGraphClassifier(recipe, random_state=seed, classes=classes).fit(train[0], known)
    return model, f1_score(wanted, model.predict(test[0]), average="micro")


def several(seed: int) -> Figures:
    """Micro-F1 after one fold of NLU++, and after 300 texts of GoEmotions."""
    tested, pool = shuffled("goemotions", seed)
    cases = {
        "NLU++ banking": nlupp_fold(seed),
        "GoEmotions": (take("goemotions", pool[:300]), tested),
    }
    for name, (train, test) in cases.items():
        (model, score), (_, known, wanted) = fit_several(train, test, seed), _matrices(train, test)
        assert model.estimate_ and model.estimate_.micro_f1
        yield f"{name}, tokgraph", score
        yield f"{name}, its own estimate", model.estimate_.micro_f1
        vectors = [_vectors(model, part[0]) for part in (train, test)]
        seen, new = (normalize(part - vectors[0].mean(0)) for part in vectors)
        predicted = _one_against_the_rest().fit(seen, known).predict(new)
        yield f"{name}, logistic regression", f1_score(wanted, predicted, average="micro")


def setfit(seed: int) -> Figures:
    """Micro-F1 of SetFit on the default recipe's encoder, after one fold of NLU++."""
    from tokgraph.baselines import setfit

    train, test = nlupp_fold(seed)
    (model, score), (_, known, wanted) = fit_several(train, test, seed), _matrices(train, test)
    spec = model.model_.encoder
    peer = setfit.new_model(spec, Runtime.resolve().device)
    peer.model_head, peer.multi_target_strategy = _one_against_the_rest(), "one-vs-rest"
    seen, new = ([spec.prefix + text for text in part[0]] for part in (train, test))
    setfit.train(peer, seen, known.tolist(), setfit.Settings(), seed)
    yield "tokgraph", score
    yield "SetFit", f1_score(wanted, peer.predict(new, as_numpy=True), average="micro")


def _matrices(train: Labelled, test: Labelled) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, and the training and test texts' labels as 0/1 matrices."""
    binarizer = MultiLabelBinarizer().fit(map(label_set, train[1] + test[1]))
    known, wanted = (binarizer.transform(map(label_set, part[1])) for part in (train, test))
    return binarizer.classes_, known, wanted


def _one_against_the_rest() -> OneVsRestClassifier:
    return OneVsRestClassifier(LogisticRegression(C=10, class_weight="balanced"))


def names(seed: int) -> Figures:
    """Macro-F1 from the classes' names, with and without a pile, and with five labels per class."""
    for name in NAMED:
        (texts, labels), pool = shuffled(name, seed)
        pile = sorted(take(name, pool)[0], key=lambda text: text_rank(text, -1))
        pile = pile[: NEWS_PILE if name == "tagmynews" else PILE]
        classes = sorted(set(corpus(name).labels))
        own = ([row for row in pool if corpus(name).labels[row] == label] for label in classes)
        five = take(name, [row for rows in own for row in rows[:5]])
        model = TokenGraphClassifier(random_state=seed, classes=classes).fit([], [])
        ours, theirs = (normalize(_vectors(model, some)) for some in (texts, name_texts(classes)))
        ways = {
            "cosine": np.take(classes, (ours @ theirs.T).argmax(1)),
            "names": model.predict(texts),
            "names, pile": model.fit([], [], pile).predict(texts),
            "names, 5 labels": model.fit(*five).predict(texts),
            "names, pile, 5 labels": model.fit(*five, pile).predict(texts),
        }
        for way, predicted in ways.items():
            yield f"{name}, {way}", f1_score(labels, predicted, average="macro")


def _vectors(model: TokenGraphClassifier, texts: list[str]) -> np.ndarray:
    spec = model.model_.encoder
    chunks = stream_features(texts, spec, Runtime.resolve(), MEMORY)
    return np.concatenate([mean_vectors(chunk, spec) for chunk in chunks])


PARTS = several, setfit, names
main = command(*PARTS)

if __name__ == "__main__":
    main()
