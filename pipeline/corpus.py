"""Read a corpus's file, and draw one split per seed."""

import sys

from pipeline.stage import ARTIFACTS, run
from tokgraph.protocol.splits import Split, draw_sample, draw_split
from tokgraph.study.corpora import write_corpus, write_splits
from tokgraph.study.params import Params, load_params
from tokgraph.tables.corpus import Corpus, read_corpus
from tokgraph.tables.labels import check_classes


def read_and_split(params: Params, name: str) -> tuple[Corpus, list[Split]]:
    source, split = params.corpora[name], params.split
    corpus = read_corpus(source.path, **source.model_dump(exclude={"path"}))
    corpus.notes += check_classes(corpus.texts, corpus.labels, source.path)
    return corpus, [
        draw_split(corpus.texts, corpus.labels, split.per_class, seed, source.path)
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
