import gzip
import hashlib
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tokgraph import TokgraphError
from tokgraph.project.fetch import SOURCES, fetch
from tokgraph.tables.corpus import read_corpus

RECORD = "{}\r\n\r\nlink\r\n0\r\ndate\r\nsource\r\n{}\r\n\r\n"
FILES = {
    "positive_tweets.json": b'{"text": "so\\rglad :)"}\n',
    "negative_tweets.json": b'{"text": "sad, \\"very\\""}\n',
    "train.txt": b"stock market business\n",
    "test.txt": b"world cup sports\n",
    "news": "".join(RECORD.format(*r) for r in [("a", "us"), ("", "us"), ("é", "sport")]).encode(),
}
EXPECTED = {
    "twitter": (["so\rglad :)", 'sad, "very"'], ["positive", "negative"]),
    "snippets": (["stock market", "world cup"], ["business", "sports"]),
    "tagmynews": (["a", "é"], ["us", "sport"]),
}


def small(name):
    sums = {file: hashlib.sha256(FILES[file]).hexdigest() for file in SOURCES[name].checksums}
    return replace(SOURCES[name], checksums=sums)


@pytest.fixture
def downloads(tmp_path):
    folder = tmp_path / "downloads"
    folder.mkdir()
    (folder / "news.gz").write_bytes(gzip.compress(FILES["news"]))
    with zipfile.ZipFile(folder / "twitter_samples.zip", "w") as archive:
        for name in SOURCES["twitter"].checksums:
            archive.writestr(f"twitter_samples/{name}", FILES[name])
    with tarfile.open(folder / "data-web-snippets.tar.gz", "w:gz") as archive:
        for name in SOURCES["snippets"].checksums:
            (tmp_path / name).write_bytes(FILES[name])
            archive.add(tmp_path / name, f"data-web-snippets/{name}")
    return folder


@pytest.mark.parametrize("name", SOURCES)
def test_each_upstream_layout_becomes_a_corpus(name, downloads, tmp_path):
    assert fetch(small(name), tmp_path / "out.csv", downloads) == 2
    corpus = read_corpus(tmp_path / "out.csv")
    assert (corpus.texts, corpus.labels) == EXPECTED[name]


def test_a_wrong_checksum_writes_nothing(downloads, tmp_path):
    with pytest.raises(TokgraphError, match="wrong checksum"):
        fetch(SOURCES["tagmynews"], tmp_path / "out.csv", downloads)
    assert not (tmp_path / "out.csv").exists()


def test_an_edited_corpus_is_not_overwritten(downloads, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    with pytest.raises(TokgraphError, match="holds something else"):
        fetch(small("tagmynews"), tmp_path / "out.csv", downloads)


def test_the_next_address_is_tried_when_one_fails(downloads, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=downloads)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirrors = [[f"http://127.0.0.1:{server.server_port}/{d}news.gz"] for d in ("gone/", "")]
        try:
            assert fetch(replace(small("tagmynews"), mirrors=mirrors), tmp_path / "out.csv") == 2
            with pytest.raises(TokgraphError, match="--from"):
                fetch(replace(small("tagmynews"), mirrors=mirrors[:1]), tmp_path / "out.csv")
        finally:
            server.shutdown()
