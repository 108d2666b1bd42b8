"""Typed tables: Parquet files and Hugging Face data sets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.wording import listing, quoted
from tokgraph.tables.table import Grid, Record, Request

_BATCH_ROWS = 1_024


def read_parquet(path: Path, request: Request, stack: ExitStack) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    stream = stack.enter_context(path.open("rb"))
    try:
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(request, error) from error
    return _grid(file.schema_arrow, file.iter_batches(_BATCH_ROWS), request)


def read_saved_dataset(path: Path, request: Request) -> Grid:
    if not any((path / name).is_file() for name in ("state.json", "dataset_dict.json")):
        raise TokgraphError(
            f"{request.name} is a folder, and not one written by `save_to_disk` of `datasets`. "
            "Name a file in it."
        )
    import datasets

    try:
        data = datasets.load_from_disk(str(path))
    except Exception as error:  # datasets has no error type of its own for this
        raise _damaged(request, error) from error
    return _dataset_grid(data, request, f"{path}/SPLIT")


def read_hub_dataset(address: str, request: Request) -> Grid:
    """`address` is OWNER/NAME or OWNER/NAME:SPLIT."""
    import datasets

    name, _, split = address.partition(":")
    try:
        data = datasets.load_dataset(name, split=split or None)
    except Exception as error:  # from the network, the Hub or any of the file readers
        raise TokgraphError(
            f"Cannot load {request.name} ({first_line(error)}). "
            "Check the network and the name, which is written hf:OWNER/NAME[:SPLIT]."
        ) from error
    return _dataset_grid(data, request, f"hf:{name}:SPLIT")


def _dataset_grid(data: Any, request: Request, with_split: str) -> Grid:
    if isinstance(data, dict):
        splits = [str(split) for split in data]
        choice = f"splits are {listing(splits)}. Choose one as {with_split}."
        if len(splits) != 1 and "train" not in splits:
            raise TokgraphError(f"{request.name} has no split {quoted('train')}. Its {choice}")
        if len(splits) > 1:
            request.notes.append(f'{request.name}: read the split "train". Its {choice}')
        data = data["train" if "train" in splits else splits[0]]
    return _grid(data.features.arrow_schema, data.with_format("arrow").iter(_BATCH_ROWS), request)


def _grid(schema: Any, batches: Iterable[Any], request: Request) -> Grid:
    import pyarrow as pa

    classes = {
        position: names
        for position, field in enumerate(schema)
        if pa.types.is_integer(field.type) and (names := _class_names(schema, field.name))
    }
    fields = [
        pa.field(field.name, pa.string()) if position in classes else field
        for position, field in enumerate(schema)
    ]
    return Grid(schema.names, _records(batches, classes, request), schema=pa.schema(fields))


def _class_names(schema: Any, column: str) -> list[str]:
    """`datasets` stores a ClassLabel as integers, and its names in the schema's metadata."""
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        return list(feature["names"]) if feature["_type"] == "ClassLabel" else []
    except (KeyError, TypeError, ValueError):
        return []


def _records(
    batches: Iterable[Any], classes: dict[int, list[str]], request: Request
) -> Iterator[Record]:
    import pyarrow as pa

    number = 1
    try:
        for batch in batches:
            columns = [column.to_pylist() for column in batch.columns]
            for position, names in classes.items():
                columns[position] = [
                    None if index is None or index < 0 else names[index]
                    for index in columns[position]
                ]
            yield from enumerate(map(list, zip(*columns, strict=True)), number)
            number += batch.num_rows
    except (pa.ArrowException, OSError, ValueError, IndexError, OverflowError) as error:
        raise _damaged(request, error) from error


def _damaged(request: Request, error: Exception) -> TokgraphError:
    return TokgraphError(
        f"{request.name} is damaged or in another format ({first_line(error)}). Export it again."
    )
