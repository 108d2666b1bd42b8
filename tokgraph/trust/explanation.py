"""Why a model gave a text its class: what happens to that class when each word is deleted.

The text is encoded again without the word, because its meaning is in its neighbours' features too.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp, softmax

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import quoted
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.model import Model
from tokgraph.pages import render
from tokgraph.token_encoder import loaded
from tokgraph.trust.words import without, word_spans

# An explanation encodes at most as many tokens as this many predictions would cost. Reading the
# weights makes even the shortest text cost a prediction some tokens' worth.
BUDGET_PREDICTIONS, FIXED_TOKENS = 13, 50


@dataclass(frozen=True)
class Word:
    text: str
    start: int  # in characters of the text as it was given
    end: int
    score: float  # the class's log-odds with the word, minus without it


@dataclass(frozen=True)
class Explanation:
    text: str
    label: Any
    confidence: float
    words: list[Word]
    tokens: list[tuple[str, int, int]]  # the graph's nodes, each with its start and end
    attention: list[tuple[int, int, float]]  # source node, target node, share of the target's

    def to_dict(self) -> dict[str, Any]:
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


def explain(model: Model, text: str) -> Explanation:
    """A word that the encoder does not read, being past `max_length`, scores 0."""
    encoder = loaded(model.encoder)
    (whole,), tokens = encoder.tokenizer([text]), encoder.tokenizer.pieces(text)
    if not whole.n_nodes:
        raise TokgraphError(f"The text {quoted(text)} has nothing that the encoder reads.")
    # Cut where the encoder does, or deleting a word would bring in later ones.
    read = text[: tokens[-1][2]] if len(whole.ids) == model.encoder.max_length else text
    spans = word_spans(text)
    seen = [span for span in spans if span[0] < len(read)]
    affordable = int(BUDGET_PREDICTIONS * (1 + FIXED_TOKENS / len(whole.ids)))
    groups = np.array_split(np.arange(len(seen)), max(1, min(len(seen), affordable)))
    shorter = encoder.tokenizer([without(read, [seen[n] for n in group]) for group in groups])
    graphs = TokenGraphs.from_features(encoder.encoder([whole, *shorter]), model.n_hops)
    logits = model.logits(graphs)
    best = int(logits[0].argmax())
    odds = logits[:, best] - logsumexp(np.delete(logits, best, axis=1), axis=1)

    by_token, attention = inside(model, graphs, best)
    estimates = by_word(by_token, tokens, seen)
    scores = np.zeros(len(spans))
    for group, drop in zip(groups, odds[0] - odds[1:], strict=True):
        # In a long text, neighbours are deleted together; the gradient says how they differ.
        scores[group] = estimates[group] + (drop - estimates[group].sum()) / max(1, len(group))
    words = [
        Word(text[a:b], a, b, round(float(s), 4)) for (a, b), s in zip(spans, scores, strict=True)
    ]
    confidence = round(float(softmax(logits[0])[best]), 6)
    return Explanation(text, model.classes[best], confidence, words, tokens, attention)


def by_word(
    values: Any, tokens: list[tuple[str, int, int]], spans: list[tuple[int, int]]
) -> np.ndarray:
    """Sum a value per token over each word that the token overlaps."""
    starts, ends = np.array([token[1:] for token in tokens]).T
    return np.array([values[(starts < end) & (ends > start)].sum() for start, end in spans])


def inside(model: Model, graphs: TokenGraphs, best: int) -> tuple[np.ndarray, list[Any]]:
    """For the first graph: a first-order estimate of what each node adds to the log-odds, and the
    attention on each edge as the mean over all layers, heads and networks."""
    network = model.network.eval()
    batch = graphs.batch([0], next(network.parameters()).device)
    with torch.enable_grad():
        logits = network(batch._replace(x=(x := batch.x.requires_grad_())))[0]
        odds = logits[best] - logits[torch.arange(len(logits)) != best].logsumexp(0)
        (gradient,) = torch.autograd.grad(odds, x)
    estimates = ((x - x.mean(0)) * gradient).sum(1).detach().cpu().numpy()
    with torch.no_grad():
        shares = network.attention(batch)
    edges = zip(*batch.edge_index.tolist(), shares.tolist(), strict=False)
    return estimates, [(source, target, round(share, 4)) for source, target, share in edges]
