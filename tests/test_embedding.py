import errno
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import make_corpus

from tokgraph import TokenEncoder, TokgraphError
from tokgraph.base.process import exit_on_mistake
from tokgraph.encoding import embedding, shards
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import Tokenizer

TEXTS = make_corpus(2200)[0]


@pytest.fixture
def embed(encoder, tmp_path):
    spec = resolve_encoder(encoder)
    tokenizer = Tokenizer(spec)

    def run(texts, name):
        chunks = [tokenizer(texts[n : n + SHARD_TEXTS]) for n in range(0, len(texts), SHARD_TEXTS)]
        model, store = Encoder(spec, Runtime.resolve()), DiskStore(tmp_path / "cache")
        return embedding.embed(model, store, chunks, len(texts), tmp_path / name)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_shards_open_with_pyarrow_and_datasets(embed, encoder, tmp_path):
    texts = ["\u200b", *TEXTS[:1100]]
    embed(texts, "out")
    table = pq.read_table(tmp_path / "out")
    assert table["id"].to_pylist() == list(range(len(texts)))
    assert table["features"].type.value_type.value_type == pa.float16()
    files, cache = str(tmp_path / "out/*.parquet"), str(tmp_path / "hf")
    opened = datasets.Dataset.from_parquet(files, cache_dir=cache)
    ids = [1090, 0, 7]
    expected = TokenEncoder(encoder).encode([texts[n] for n in ids])
    ours = shards.read_column(tmp_path / "out", "features", ids)
    for n, rows, wanted in zip(ids, ours, expected, strict=True):
        np.testing.assert_allclose(rows, wanted, atol=2e-3, rtol=2e-3)
        np.testing.assert_array_equal(np.reshape(opened[n]["features"], (-1, 32)), rows)


def test_shards_record_the_revision_and_precision(embed, encoder, tmp_path):
    embed(TEXTS[:5], "out")
    about = shards.shard_metadata(shards.shard_path(tmp_path / "out", 0))
    assert about["encoder"]["revision"] == resolve_encoder(encoder).revision
    assert (about["precision"], about["format_version"]) == ("fp32", 1)


def test_only_new_texts_are_encoded_wherever_they_are_put(embed, tmp_path):
    assert embed(TEXTS[:2100], "first") == 2100
    assert embed(TEXTS[:2100], "again") == 0
    assert contents(tmp_path / "again") == contents(tmp_path / "first")
    assert embed(TEXTS[2100:2110] + TEXTS[:2100] + TEXTS[2110:2120], "grown") == 20


def test_another_precision_is_not_answered_from_the_cache(embed, monkeypatch):
    embed(TEXTS[:5], "first")
    monkeypatch.setenv("TOKGRAPH_PRECISION", "fp16")
    assert embed(TEXTS[:5], "second") == 5


def test_a_damaged_shard_is_encoded_again_if_cached_and_named_if_an_output(embed, tmp_path):
    embed(TEXTS[:30], "first")
    expected = contents(tmp_path / "first")
    for path in tmp_path.rglob("*.parquet"):
        content = path.read_bytes()
        path.write_bytes(content[:3000] + bytes(50) + content[3050:])
    assert embed(TEXTS[:30], "second") == 30
    assert contents(tmp_path / "second") == expected
    with pytest.raises(TokgraphError, match="is damaged"):
        shards.read_column(tmp_path / "first", "features", [0])


def test_a_shard_of_a_newer_format_is_refused(embed, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(shards, "FORMAT_VERSION", 2)
        embed(TEXTS[:5], "out")
    with pytest.raises(TokgraphError, match="newer format"):
        shards.read_column(tmp_path / "out", "features", [0])


def test_the_cache_stays_within_its_limit(embed, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_CACHE_GB", "0.0006")
    embed(TEXTS, "out")
    assert sum(map(len, contents(tmp_path / "out").values())) > 600_000
    assert 0 < sum(p.stat().st_size for p in (tmp_path / "cache").rglob("*.parquet")) <= 600_000


def test_runs_that_share_a_cache_leave_it_whole(embed, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(embed, [TEXTS, TEXTS], ["a", "b"]))
    assert embed(TEXTS, "c") == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "c")


def test_a_full_disk_is_one_line_and_the_rerun_resumes(embed, monkeypatch):
    def until_full(path, *arguments):
        if path.name != "shard-000000.parquet":
            raise OSError(errno.ENOSPC, "No space left on device")
        shards.write_features(path, *arguments)

    with monkeypatch.context() as full:
        full.setattr(embedding, "write_features", until_full)
        with pytest.raises(SystemExit, match="the disk is full"), exit_on_mistake():
            embed(TEXTS, "out")
    assert embed(TEXTS, "out") == len(TEXTS) - SHARD_TEXTS


def test_eviction_spares_others_files_and_a_limit_of_0_deletes_nothing(
    embed, tmp_path, monkeypatch
):
    embed(TEXTS[:50], "first")
    (shard,) = (tmp_path / "cache").rglob("*.parquet")
    others = [shard.with_name("notes.parquet"), shard.parent.with_name("thesis.tex")]
    for path in others:
        path.write_text("mine")
    for limit, kept in (("0", True), ("1e-9", False)):
        monkeypatch.setenv("TOKGRAPH_CACHE_GB", limit)
        embed(TEXTS[50:60], "second")
        assert shard.exists() == kept
        assert all(path.exists() for path in others)


def test_no_flipped_bit_in_a_cached_footer_stops_a_run(embed, tmp_path):
    embed(TEXTS[:5], "first")
    (shard,) = (tmp_path / "cache").rglob("*.parquet")
    content, expected = shard.read_bytes(), contents(tmp_path / "first")
    for place in range(len(content) - int.from_bytes(content[-8:-4], "little"), len(content), 7):
        flipped = content[place] ^ (1 << place % 8)
        shard.write_bytes(content[:place] + bytes([flipped]) + content[place + 1 :])
        embed(TEXTS[:5], "again")
        assert contents(tmp_path / "again") == expected, place
