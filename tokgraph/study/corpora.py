"""A corpus as the pipeline keeps it. Texts and labels are apart, so a label changes no text."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokgraph.base.files import read_json, write_json
from tokgraph.protocol.splits import Split
from tokgraph.tables.labels import has_several, label_set


@dataclass
class Rows:
    """The corpus's rows that have a text, as aligned arrays."""

    number: np.ndarray  # in the user's file
    text_id: np.ndarray
    label: np.ndarray  # a place in `classes`, or -1; with several labels per text, a 0/1 matrix
    sampled: np.ndarray  # whether the row is in the corpus's fixed sample
    classes: list[Any]

    @property
    def n_texts(self) -> int:
        return int(self.text_id.max()) + 1


def write_corpus(
    folder: Path, texts: list[str], labels: list[Any], numbers: list[int], sampled: np.ndarray
) -> None:
    """A text's id is its place among the distinct texts, so appending rows changes no id."""
    folder.mkdir(parents=True, exist_ok=True)
    ids = {text: n for n, text in enumerate(dict.fromkeys(texts))}
    classes = sorted({one for label in labels for one in label_set(label)})
    places = {label: n for n, label in enumerate(classes)}
    pq.write_table(pa.table({"id": range(len(ids)), "text": list(ids)}), folder / "texts.parquet")
    numbered: list[Any] = [places.get(label, -1) for label in labels]
    if has_several(labels):
        numbered = [None if own is None else [*map(places.get, label_set(own))] for own in labels]
    columns = {
        "row": numbers,
        "text_id": [ids[text] for text in texts],
        "label": numbered,
        "sampled": sampled,
    }
    pq.write_table(pa.table(columns), folder / "labels.parquet")
    write_json(folder / "classes.json", classes)


def write_splits(folder: Path, splits: list[Split]) -> None:
    pq.write_table(pa.Table.from_pylist([vars(s) for s in splits]), folder / "splits.parquet")


def read_splits(folder: Path) -> Iterator[Split]:
    for batch in pq.ParquetFile(folder / "splits.parquet").iter_batches(1):
        yield Split(**batch.to_pylist()[0])


def read_labels(folder: Path) -> Rows:
    table = pq.read_table(folder / "labels.parquet")
    number, text_id, label, sampled = (column.to_numpy() for column in table.columns)
    classes = read_json(folder / "classes.json")
    if pa.types.is_list(table["label"].type):
        label, lists = np.zeros((len(label), len(classes)), bool), table["label"].combine_chunks()
        label[lists.value_parent_indices(), lists.flatten()] = True
    return Rows(number, text_id, label, sampled, classes)


def read_texts(folder: Path) -> list[str]:
    """The distinct texts, by id."""
    return pq.read_table(folder / "texts.parquet", columns=["text"])["text"].to_pylist()
