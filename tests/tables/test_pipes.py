"""Rows from a pipe come as they arrive."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.reader import open_table


def texts_by_batch(source, size):
    with open_table(source) as table:
        for batch in table.batches(size):
            yield [row.text for row in batch]


@pytest.mark.parametrize(
    "pieces",
    [
        ["one\n", "déjà vu\nthr", "ee\n"],
        ["id,text\n1,one\n\n", '2,"déjà vu"\n3,"thr', 'ee"\n'],
        ['{"text": "one"}\n\n', '{"text": "déjà vu"}\n{"te', 'xt": "three"}\n'],
    ],
)
def test_each_row_comes_before_the_next_is_written(pieces, monkeypatch):
    reading, writing = os.pipe()
    with (
        ThreadPoolExecutor(1) as pool,
        os.fdopen(reading) as stdin,
        os.fdopen(writing, "wb", 0) as pipe,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = texts_by_batch("-", 100)
        for piece, text in zip(pieces, ["one", "déjà vu", "three"], strict=True):
            pipe.write(piece.encode())
            assert pool.submit(next, batches).result(timeout=10) == [text]
        pipe.close()
        assert list(batches) == []


def test_files_and_fast_pipes_keep_whole_batches(save, pipe):
    content = "a text\n" * 250
    for source in (save(content, "a.txt"), pipe(content)):
        assert list(map(len, texts_by_batch(source, 100))) == [100, 100, 50]


def test_an_error_on_a_pipe_reaches_the_caller(pipe):
    with pytest.raises(TokgraphError, match="row 2: the text has"):
        list(texts_by_batch(pipe("a\n" + "x" * 200_000 + "\n"), 100))
