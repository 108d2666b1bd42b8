"""Parts of speech and entities, from a spaCy pipeline."""

from functools import lru_cache

import spacy
from torch import Tensor

from tokgraph.base.errors import TokgraphError
from tokgraph.baselines.common.task import Task
from tokgraph.baselines.common.training import NetworkSettings
from tokgraph.baselines.common.vectors import read_vectors, word_vectors
from tokgraph.baselines.common.words import Vocabulary

LONGEST_NAME = 4  # tokens


class TaggerSettings(NetworkSettings):
    tagger: str = "en_core_web_sm"  # a spaCy pipeline's name or folder
    word_vectors: str | None = None
    entity_vectors: str | None = None  # the names in this file are the entities, such as NELL's


class Annotations:
    """The tags and entities of the texts in the graph, in the order of `task.nodes`."""

    def __init__(self, task: Task, settings: TaggerSettings) -> None:
        file, texts = settings.entity_vectors, task.take(task.nodes)
        known = _annotated(settings.tagger, file)
        new = [text for text in texts if text not in known]
        for text, parsed in zip(new, _tagger(settings.tagger).pipe(new), strict=True):
            known[text] = [token.tag_ for token in parsed], _entities(parsed, file)
        self.tags, names = zip(*(known[text] for text in texts), strict=True)
        entities = Vocabulary(names, min_count=2)
        self.mentions = entities.counts(names).sign()  # [texts, entities]
        self.entity_vectors: Tensor = word_vectors(
            entities.words, file or settings.word_vectors, task.encoder
        )


def _entities(parsed: spacy.tokens.Doc, file: str | None) -> list[str]:
    if file:
        spans = (
            parsed[n : n + 1 + more] for n in range(len(parsed)) for more in range(LONGEST_NAME)
        )
        return sorted({span.text.lower() for span in spans} & read_vectors(file).keys())
    # A knowledge base also lists common things, and names are hard to spot in lower case.
    nouns = (token.lower_ for token in parsed if token.tag_.startswith("NN") and token.is_alpha)
    return sorted({*nouns, *(entity.text.lower() for entity in parsed.ents)})


@lru_cache(maxsize=1)
def _annotated(tagger: str, file: str | None) -> dict[str, tuple[list[str], list[str]]]:
    """Kept between splits, which have nearly the same texts."""
    return {}


@lru_cache(maxsize=1)
def _tagger(name: str) -> spacy.language.Language:
    try:
        return spacy.load(name, exclude=["parser", "lemmatizer"])
    except OSError:
        raise TokgraphError(
            f"spaCy has no pipeline {name}. Run `python -m spacy download {name}`, "
            "or set the method's `tagger` to a folder."
        ) from None
