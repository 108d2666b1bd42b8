"""Read a corpus's file, and draw one split per seed."""

import sys

from pipeline.stage import ARTIFACTS, run
from tokgraph.base.errors import TokgraphError
from tokgraph.protocol.splits import Split, draw_sample, draw_split
from tokgraph.study.corpora import write_corpus, write_splits
from tokgraph.study.params import Params, load_params
from tokgraph.tables.corpus import Corpus, read_corpus
from tokgraph.tables.labels import check_classes

OPTIONS_AS_KEYS = (
    " In params.yaml, an option such as --no-header is a key of corpora.{}: `no_header: true`."
)


def read_and_split(params: Params, name: str) -> tuple[Corpus, list[Split]]:
    source, split = params.corpora[name], params.split
    guesses: list[str] = []
    try:
        corpus = read_corpus(source.path, **source.model_dump(exclude={"path", "budget"}))
        guesses = corpus.notes
        corpus.notes += check_classes(corpus.texts, corpus.labels, source.path)
    except TokgraphError as error:
        said = " ".join([str(error), *guesses])
        raise TokgraphError(
            said + (OPTIONS_AS_KEYS.format(name) if " --" in said else "")
        ) from None
    return corpus, [
        draw_split(corpus.texts, corpus.labels, params.per_class(name), seed, source.path)
        for seed in split.seeds
    ]


def main(name: str) -> None:
    params = load_params()
    corpus, splits = read_and_split(params, name)
    for note in corpus.notes:
        print(note, file=sys.stderr)
    sampled = draw_sample(corpus.texts, corpus.labels, params.split.sample)
    write_corpus(ARTIFACTS / name, corpus.texts, corpus.labels, corpus.rows, sampled)
    write_splits(ARTIFACTS / name, splits)


if __name__ == "__main__":
    run(main)
