"""Parquet shards of token features: one row per text, streamed a row group at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.tokens.parquet import SHARD_TEXTS
from tokgraph.tokens.spec import EncoderSpec

FORMAT_VERSION = 1
GROUP_TEXTS = 32


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:06d}.parquet"


def write_shard(
    path: Path | pa.NativeFile, groups: Iterable[pa.Table], about: dict[str, Any]
) -> None:
    """Write each table as a row group, under metadata that says how the shard was made."""
    metadata = {"tokgraph": json.dumps({"format_version": FORMAT_VERSION, **about})}
    groups = iter(groups)
    first = next(groups)
    has_features = "features" in first.column_names
    with pq.ParquetWriter(
        path,
        first.schema.with_metadata(metadata),
        compression="zstd",
        use_dictionary=False,
        use_byte_stream_split=has_features and ["features.list.element.list.element"],
        write_statistics=["id"],
        write_page_checksum=True,
    ) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def list_column(rows: Sequence[np.ndarray]) -> pa.ListArray:
    """One list of vectors per array of shape [items, vector size]."""
    vectors = pa.FixedSizeListArray.from_arrays(np.concatenate(rows).ravel(), rows[0].shape[1])
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, rows)]).astype(np.int32), vectors)


def write_features(
    path: Path | pa.NativeFile,
    first_id: int,
    keys: Sequence[bytes],
    features: Sequence[np.ndarray],
    about: dict[str, Any],
) -> None:
    ids = np.arange(len(keys)) + first_id
    groups = (slice(start, start + GROUP_TEXTS) for start in range(0, len(keys), GROUP_TEXTS))
    tables = (
        pa.table({"id": ids[rows], "key": keys[rows], "features": list_column(features[rows])})
        for rows in groups
    )
    write_shard(path, tables, about)


def shard_metadata(path: Path) -> dict[str, Any]:
    with _opened(path) as (_, about):
        return about


def read_keys(path: Path, spec: EncoderSpec) -> list[bytes]:
    """The key of each row, or nothing if another encoder made the shard."""
    with _opened(path) as (file, about):
        same = EncoderSpec.from_dict(about["encoder"]).of_features() == spec.of_features()
        return file.read(["key"]).column(0).to_pylist() if same else []


def read_shard(path: Path, column: str, rows: Sequence[int]) -> list[np.ndarray]:
    """The given rows of a column of lists of vectors, each as [items, vector size]."""
    found = []
    with _opened(path) as (file, _):
        size = file.metadata.row_group(0).num_rows
        for group, wanted in groupby(rows, key=lambda row: row // size):
            lists = file.read_row_group(group, [column], use_threads=False).column(0)
            arrays = _split_lists(lists.combine_chunks())
            # Copies, so that one row does not keep its whole group in memory.
            found += [arrays[row % size].copy() for row in wanted]
    return found


def read_column(folder: Path, column: str, ids: Iterable[int]) -> list[np.ndarray]:
    """The column's value for each text id, in the order given."""
    ids = list(map(int, ids))
    found: dict[int, np.ndarray] = {}
    for number, group in groupby(sorted(set(ids)), key=lambda id_: id_ // SHARD_TEXTS):
        wanted = list(group)
        rows = read_shard(shard_path(folder, number), column, [i % SHARD_TEXTS for i in wanted])
        found.update(zip(wanted, rows, strict=True))
    return [found[id_] for id_ in ids]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            about = json.loads(file.schema_arrow.metadata[b"tokgraph"])
            if (version := about["format_version"]) > FORMAT_VERSION:
                raise TokgraphError(f"{path} has the newer format {version}. Upgrade tokgraph.")
            yield file, about
    except TokgraphError:
        raise
    except Exception as error:  # the footer has no checksum, so damage there can show as anything
        raise TokgraphError(f"The shard {path} is damaged: {first_line(error)}") from error


def _split_lists(lists: pa.ListArray) -> list[np.ndarray]:
    vectors = lists.flatten().flatten().to_numpy().reshape(-1, lists.type.value_type.list_size)
    return np.split(vectors, np.cumsum(lists.value_lengths().to_numpy())[:-1])
