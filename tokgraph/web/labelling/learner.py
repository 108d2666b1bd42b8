"""The model in the loop. It trains as `train` does, and chooses texts as `suggest` does."""

import tempfile
from pathlib import Path
from time import monotonic
from typing import Any

from tokgraph.base.errors import TokgraphError
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import DiskStore, FeatureStore, MemoryStore
from tokgraph.graphs.scorer import TorchScorer
from tokgraph.learning.fitting import Trained, fit_texts
from tokgraph.learning.language import recipe_for
from tokgraph.learning.self_training import MIN_UNLABELLED
from tokgraph.model.predictor import Predictor
from tokgraph.model.record import Estimate, Model
from tokgraph.model.storage import save_model
from tokgraph.recipes.settings import Recipe
from tokgraph.tables.labels import NONE, label_set
from tokgraph.tokens.class_names import class_prompts
from tokgraph.uses.suggestions import suggest
from tokgraph.web.labelling.messages import Advice, Doubt, Guess, Lesson, Options, Progress

SUGGESTED = 24  # more than anyone labels during one refit
GUESSED = 24  # of the texts that come next at random
LIKELIEST = 9  # classes, one for each digit
CHUNK, LEAST_SECONDS = 16, 1.0  # of encoding
STORE_BYTES = 2**30
FEWEST_ESTIMATED = 10  # random texts; from fewer, the interval spans nearly everything
LEAST_JUDGED = 0.9  # of the random texts


class Learner:
    """Takes turns at encoding more of the pool and at refitting, so that neither starves."""

    def __init__(self, options: Options, store: FeatureStore | None = None) -> None:
        self.options, self.runtime = options, Runtime.resolve()
        cache = options.cache
        self.store = store or (DiskStore(cache) if cache else MemoryStore(STORE_BYTES))
        self._recipe: Recipe | None = None
        self._notes: list[str] = []
        self._reader: Predictor | None = None  # any model will do to fill the store
        self._model: Model | None = None
        self._read: set[str] = set()
        self._version, self._next_size, self._seconds = -1, 0, 0.0  # as of the last fit
        self._advice: Advice | None = None

    def step(self, lesson: Lesson) -> Progress:
        """Some seconds of work. Call it until the whole pool is read."""
        if self._reader:
            self._encode(self._reader, lesson.pool)
        pool = [text for text in lesson.pool if text in self._read]
        if lesson.version != self._version or len(pool) >= min(self._next_size, len(lesson.pool)):
            start = monotonic()
            self._advice = self._refit(lesson, pool)
            self._version, self._next_size = lesson.version, max(2 * len(pool), MIN_UNLABELLED)
            self._seconds = monotonic() - start
        return Progress(len(pool), self._advice)

    def save(self, folder: Path) -> int:
        """Save the latest model, and return how many labels it has learned from."""
        if not (model := self._model):
            raise TokgraphError("There is no model yet. Label texts of at least two classes.")
        save_model(model, folder)
        return model.about.n_labelled

    def predict(self, output: Path) -> int:
        """As `save`, for that model's predictions."""
        assert self.options.predict
        with tempfile.TemporaryDirectory() as folder:
            n_labelled = self.save(Path(folder, "model"))
            self.options.predict(Path(folder, "model"), output)
        return n_labelled

    def _encode(self, reader: Predictor, pool: list[str]) -> None:
        waiting = [text for text in pool if text not in self._read]
        end, size = monotonic() + max(self._seconds, LEAST_SECONDS), CHUNK
        while waiting:
            start = monotonic()
            reader.run(waiting[:size])
            self._read.update(waiting[:size])
            del waiting[:size]
            if monotonic() > end:
                return
            if monotonic() - start < LEAST_SECONDS / 2:  # large chunks are faster, and fewer shards
                size *= 2

    def _refit(self, lesson: Lesson, pool: list[str]) -> Advice | None:
        if not self._recipe:
            given = self.options.preset, self.options.changes, self.options.encoder
            self._recipe, self._notes = recipe_for([*lesson.texts, *lesson.pool][:1000], *given)
        # As `train` reads them from LABELS.
        several = any(len(own) > 1 for own in lesson.labels)
        labels: list[Any] = [own if several else (own or (NONE,))[0] for own in lesson.labels]
        used = {one for label in labels for one in label_set(label)}
        described = _usable(lesson.classes | dict.fromkeys(used & {NONE}, ""))
        if not described and len(used) < 2:
            self._model = None
            self._reader = self._reader or self._predictor(
                self._fit([], [], descriptions={"yes": "", "no": ""}).model
            )
            return None
        trained = self._fit(
            lesson.texts,
            labels,
            unlabelled=pool if len(pool) >= MIN_UNLABELLED and not several else [],
            at_random=lesson.at_random,
            descriptions=described,
        )
        model, columns = trained.model, list(self.options.text_columns)
        model.about = model.about.model_copy(update={"text_columns": columns})
        self._model, self._reader = model, self._predictor(model)
        return self._advise(self._reader, trained, lesson, pool)

    def _fit(self, texts: list[str], labels: list[Any], **rest: Any) -> Trained:
        assert self._recipe
        seed = self.options.seed
        return fit_texts(texts, labels, self._recipe, seed, self.runtime, self.store, **rest)

    def _predictor(self, model: Model) -> Predictor:
        return Predictor(model, TorchScorer(model, self.runtime, self.store))

    def _advise(
        self, predictor: Predictor, trained: Trained, lesson: Lesson, pool: list[str]
    ) -> Advice:
        chosen = suggest(predictor, ((text, text) for text in pool), SUGGESTED, lesson.texts)
        hard = [text for text, at_random in chosen if not at_random]  # the page draws its own
        texts = [*lesson.shown, *hard, *lesson.pool[:GUESSED]]
        found, classes = predictor.run(texts), predictor.model.classes
        ranked = (-found.probabilities).argsort(axis=1, kind="stable")[:, : LIKELIEST + 1]
        guesses = {
            text: Guess(_names(answer), _names([classes[n] for n in order])[:LIKELIEST])
            for text, answer, order in zip(texts, predictor.answers(found), ranked, strict=True)
            if answer is not None
        }
        doubts = {
            lesson.texts[row]: Doubt(lesson.labels[row], _names(prediction), suspicion)
            for row, _, prediction, suspicion in trained.suspects
            if suspicion > 0 and {*_names(prediction)} != {*lesson.labels[row]}
        }
        n_labelled, notes = trained.model.about.n_labelled, self._notes + trained.notes
        return Advice(n_labelled, _estimate(trained, lesson), hard, guesses, doubts, notes)


def _estimate(trained: Trained, lesson: Lesson) -> Estimate | None:
    """The model's own, once few of the random texts are the only one of their class."""
    estimate = trained.model.about.estimate
    if not estimate or estimate.n < FEWEST_ESTIMATED:
        return None
    judged = sum(lesson.at_random[one.row] for one in trained.suspects) / sum(lesson.at_random)
    return estimate if judged >= LEAST_JUDGED else None


def _usable(classes: dict[str, str]) -> dict[str, str] | None:
    """The classes, if a model can start from their names. Codes need descriptions."""
    try:
        return classes if len(classes) > 1 and class_prompts(classes) else None
    except TokgraphError:
        return None


def _names(answer: Any) -> list[str]:
    return [name for name in (answer if isinstance(answer, list) else [answer]) if name != NONE]
