"""Why a model gave a text its class: what happens to that class when each word is deleted.

The text is encoded again without the word, because its meaning is in its neighbours' features too.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import listing, quoted
from tokgraph.model.predictor import Attention, Predictor
from tokgraph.pages import render
from tokgraph.tables.labels import label_key
from tokgraph.uses.words import without, word_spans


@dataclass(frozen=True)
class Word:
    text: str
    start: int  # in characters of the text as it was given
    end: int
    score: float  # the class's log-odds with the word, minus without it


@dataclass(frozen=True)
class Explanation:
    """Why a text has a class. A notebook shows it in colour.

    Attributes
    ----------
    text, label, confidence : the text, the class that is explained, and its probability
    words : each with its `text`, `start`, `end` and `score`
    tokens : the graph's nodes, each with its start and end in the text
    attention : source node, target node, and the share of the target's attention
    """

    text: str
    label: Any
    confidence: float
    words: list[Word]
    tokens: list[tuple[str, int, int]]
    attention: Attention

    def to_dict(self) -> dict[str, Any]:
        """As plain values, for JSON."""
        return asdict(self)

    def pieces(self) -> list[tuple[str, float | None, float]]:
        """The whole text in order: a piece, its score if it is a word, and that from -1 to 1."""
        largest = max([1e-6, *(abs(word.score) for word in self.words)])
        pieces: list[tuple[str, float | None, float]] = []
        end = 0
        for word in self.words:
            pieces += [
                (self.text[end : word.start], None, 0),
                (word.text, word.score, word.score / largest),
            ]
            end = word.end
        return [*pieces, (self.text[end:], None, 0)]

    def _repr_html_(self) -> str:
        return render("words.html", explanation=self)


def explain(predictor: Predictor, text: str, of: Any = None) -> Explanation:
    """Explain the class `of`, or else the likeliest. A word past `max_length` scores 0."""
    keys = list(map(label_key, predictor.model.classes))
    if of is not None and label_key(of) not in keys:
        classes = listing(list(map(quoted, predictor.model.classes)), 20)
        raise TokgraphError(f"The model has no class {quoted(of)}. Choose from {classes}.")
    whole, tokens = predictor.run([text]), predictor.tokenizers[0].pieces(text)
    if whole.empty[0]:
        raise TokgraphError(f"The text {quoted(text)} has nothing that the encoder reads.")
    # Cut where the encoder does, or deleting a word would bring in later ones.
    read = text[: tokens[-1][2]] if whole.counts.cut else text
    spans, task = word_spans(text), predictor.model.task
    label = int(whole.probabilities.argmax()) if of is None else keys.index(label_key(of))
    shorter = [without(read, [span]) for span in spans if span[0] < len(read)]
    parts = [predictor.filled(part) for part in predictor.stream(shorter)]
    scores = np.zeros(len(spans))
    left = task.log_odds(np.concatenate(parts), label)
    scores[: len(shorter)] = task.log_odds(whole.probabilities, label) - left
    words = [
        Word(text[a:b], a, b, round(float(s), 4)) for (a, b), s in zip(spans, scores, strict=True)
    ]
    edges = predictor.scorer.attention([tokenizer([text]) for tokenizer in predictor.tokenizers])
    attention = [(source, target, round(share, 4)) for source, target, share in edges]
    confidence = round(float(whole.probabilities[0, label]), 6)
    return Explanation(text, predictor.model.classes[label], confidence, words, tokens, attention)
