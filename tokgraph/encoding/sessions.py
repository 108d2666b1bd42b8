"""Running ONNX graphs through ONNX Runtime, on batches of tokens. No torch."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tokgraph.tokens.tokenizer import Tokens

T = TypeVar("T")

# A text is padded to the next multiple of this, whatever its batch. int8 would magnify the rounding
# of sums of other lengths, so that an answer would depend on the other texts.
LENGTH_STEP = 8
BATCH_TOKENS = 512  # with padding; the activations then stay in the CPU's cache


class Batch(NamedTuple):
    rows: list[int]  # which texts these are
    input_ids: np.ndarray  # int64 [texts, length]
    attention_mask: np.ndarray  # the same, with 1 for a token and 0 for padding
    node_mask: np.ndarray  # the same shape, true for a text's own tokens


class Session:
    """One graph, from bytes or from a file. Threads can share it."""

    def __init__(self, graph: bytes | Path) -> None:
        self._graph = graph
        # Threads do not survive a fork, so a child opens its own and leaves its parent's alone.
        self._by_process = {os.getpid(): _opened(graph)}

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """The graph's outputs."""
        if os.getpid() not in self._by_process:
            self._by_process[os.getpid()] = _opened(self._graph)
        return self._by_process[os.getpid()].run(None, inputs)


def encode(encoder: Session, batch: Batch) -> np.ndarray:
    """The features of the batch's nodes, text after text. float32 [nodes, width]."""
    (features,) = encoder(input_ids=batch.input_ids, attention_mask=batch.attention_mask)
    return features[batch.node_mask[batch.attention_mask > 0]]


def map_batches(work: Callable[[Batch], T], texts: Sequence[Tokens]) -> list[tuple[list[int], T]]:
    """Each batch's rows, with what `work` makes of it. Texts without nodes are in none.

    Two batches run at once, so that one's serial steps overlap the other's matmuls.
    """
    batches = list(padded_batches(texts))
    if len(batches) < 2 or n_threads() < 2:
        return [(batch.rows, work(batch)) for batch in batches]
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(lambda batch: (batch.rows, work(batch)), batches))


def padded_batches(texts: Sequence[Tokens]) -> Iterator[Batch]:
    """Longest first. A few texts make two batches, to keep two threads busy."""
    lengths = {
        row: -(-len(text.ids) // LENGTH_STEP) * LENGTH_STEP
        for row, text in enumerate(texts)
        if text.n_nodes
    }
    budget = min(BATCH_TOKENS, sum(lengths.values()) // min(2, n_threads()))
    for length, same in groupby(sorted(lengths, key=lambda row: -lengths[row]), lengths.get):
        rows = list(same)
        assert length
        for part in np.array_split(rows, min(len(rows), -(-len(rows) * length // budget))):
            yield padded_batch(texts, part.tolist(), length)


def padded_batch(texts: Sequence[Tokens], rows: list[int], length: int) -> Batch:
    ids, starts, stops = zip(*(texts[row] for row in rows), strict=True)
    places = np.arange(length)
    real = np.greater.outer([len(some) for some in ids], places)
    nodes = np.less_equal.outer(starts, places) & np.greater.outer(stops, places)
    padded = np.zeros(real.shape, np.int64)
    padded[real] = list(chain.from_iterable(ids))
    return Batch(rows, padded, real.astype(np.int64), nodes)


def n_threads() -> int:
    """As many as OMP_NUM_THREADS says, like torch and Ray, or else the cores that we may use."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(stated):
        return int(stated)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _opened(graph: bytes | Path) -> Any:
    # ONNX Runtime reports usage from the moment that it loads, and only this variable stops that.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller loaded it first
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised
    options.intra_op_num_threads = max(1, n_threads() - 1)  # `map_batches` brings a second caller
    options.enable_mem_pattern = False  # which would keep a plan for every shape
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], enable_fallback=False
    )
