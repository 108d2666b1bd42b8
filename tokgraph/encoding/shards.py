"""Parquet shards of token features: one row per text, streamed a row group at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import read_json
from tokgraph.encoding.tokens import SHARD_TEXTS

FORMAT_VERSION = 1
GROUP_TEXTS = 32


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:06d}.parquet"


def write_shard(path: Path, groups: Iterable[pa.Table], about: dict[str, Any]) -> None:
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


def feature_groups(
    first_id: int, keys: Sequence[bytes], features: Sequence[np.ndarray]
) -> Iterator[pa.Table]:
    for start in range(0, len(keys), GROUP_TEXTS):
        rows = features[start : start + GROUP_TEXTS]
        yield pa.table(
            {
                "id": np.arange(len(rows)) + first_id + start,
                "key": pa.array(keys[start : start + GROUP_TEXTS], pa.binary()),
                "features": list_column(rows),
            }
        )


def shard_metadata(path: Path) -> dict[str, Any]:
    return json.loads(pq.read_schema(path).metadata[b"tokgraph"])


def read_rows(path: Path, column: str, rows: Sequence[int]) -> list[np.ndarray]:
    """The given rows of a column of lists of vectors, each as [items, vector size]."""
    try:
        version = shard_metadata(path)["format_version"]
        if version > FORMAT_VERSION:
            raise TokgraphError(f"{path} has the newer format {version}. Upgrade tokgraph.")
        found = []
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            size = file.metadata.row_group(0).num_rows
            for group, wanted in groupby(rows, key=lambda row: row // size):
                lists = file.read_row_group(group, [column], use_threads=False).column(0)
                arrays = _split_lists(lists.combine_chunks())
                # Copies, so that one row does not keep its whole group in memory.
                found += [arrays[row % size].copy() for row in wanted]
        return found
    except (OSError, pa.ArrowException) as error:
        raise TokgraphError(f"The shard {path} is damaged: {first_line(error)}") from error


def read_column(folder: Path, column: str, ids: Iterable[int]) -> list[np.ndarray]:
    """The column's value for each text id, in the order given."""
    ids = list(map(int, ids))
    found: dict[int, np.ndarray] = {}
    for number, group in groupby(sorted(set(ids)), key=lambda id_: id_ // SHARD_TEXTS):
        wanted = list(group)
        rows = read_rows(shard_path(folder, number), column, [i % SHARD_TEXTS for i in wanted])
        found.update(zip(wanted, rows, strict=True))
    return [found[id_] for id_ in ids]


def read_names(folder: Path) -> list[np.ndarray]:
    """The features of the class names that the `names` stage wrote, if any."""
    return read_column(folder, "features", range(len(read_json(folder / "texts.json"))))


def _split_lists(lists: pa.ListArray) -> list[np.ndarray]:
    vectors = lists.flatten().flatten().to_numpy().reshape(-1, lists.type.value_type.list_size)
    return np.split(vectors, np.cumsum(lists.value_lengths().to_numpy())[:-1])
