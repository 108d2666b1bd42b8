"""The embedding loop over Ray Data. Workers need no disk in common: shards come back as bytes."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import atomic_file
from tokgraph.base.progress import progress
from tokgraph.encoding.embedding import Embedder
from tokgraph.encoding.shards import shard_path
from tokgraph.encoding.spec import EncoderSpec
from tokgraph.encoding.tokens import Tokens, read_tokens, write_tokens


class Worker:
    """One per Ray actor, with one encoder."""

    def __init__(self, spec: EncoderSpec, precision: str | None) -> None:
        if precision:  # as the user set it where the stage runs
            os.environ["TOKGRAPH_PRECISION"] = precision
        self.embedder = Embedder(spec)

    def __call__(self, job: pa.Table) -> pa.Table:
        """One row is one shard, so that Ray's batching can neither split nor join shards."""
        number = job["shard"][0].as_py()
        texts = read_tokens(pa.BufferReader(job["tokens"][0].as_py()))
        with tempfile.TemporaryDirectory() as scratch:
            encoded = self.embedder.write_shard(Path(scratch), number, next(texts))
            content = pa.array([shard_path(Path(scratch), number).read_bytes()], pa.large_binary())
        return pa.table({"shard": [number], "encoded": [encoded], "content": content})


def embed_on_ray(
    spec: EncoderSpec, shards: Iterable[list[Tokens]], n_texts: int, folder: Path
) -> int:
    """As `embed`, on the cluster at RAY_ADDRESS. Shards that the cache holds are made here."""
    embedder, waiting, n_encoded = Embedder(spec), [], 0
    with progress("Encoding", n_texts) as bar:
        for number, texts in enumerate(shards):
            if embedder.cache.holds([text.key() for text in texts]):
                n_encoded += embedder.write_shard(folder, number, texts)
                bar.update(len(texts))
            else:
                write_tokens(tokens := pa.BufferOutputStream(), [texts])
                waiting.append(
                    pa.table({"shard": [number], "tokens": [tokens.getvalue().to_pybytes()]})
                )
        for row in _spread(spec, waiting) if waiting else ():
            with atomic_file(shard_path(folder, row["shard"])) as draft:
                draft.write_bytes(row["content"])
                keys = pq.read_table(draft, columns=["key"])["key"].to_pylist()
                embedder.cache.add_copy(keys, draft)
            n_encoded += row["encoded"]
            bar.update(len(keys))
    return n_encoded


def _spread(spec: EncoderSpec, tables: list[pa.Table]) -> Iterator[dict[str, Any]]:
    """Ray starts a worker that dies again, and gives its shard to the next free one."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ModuleNotFoundError:
        raise TokgraphError("RAY_ADDRESS is set, which needs tokgraph's ray extra.") from None
    try:
        ray.init(logging_level="error")
        ray.data.DataContext.get_current().enable_progress_bars = False
        resources = ray.cluster_resources()
        kind = "GPU" if resources.get("GPU") else "CPU"
        size = max(1, min(len(tables), int(resources.get(kind, 0))))
        workers = ray.data.ActorPoolStrategy(
            min_size=1, max_size=size, initial_size=size, max_tasks_in_flight_per_actor=2
        )
        shards = ray.data.from_arrow(tables).map_batches(
            Worker,
            fn_constructor_args=[spec, os.environ.get("TOKGRAPH_PRECISION")],
            batch_size=1,
            batch_format="pyarrow",
            compute=workers,
            num_cpus=1,
            num_gpus=int(kind == "GPU"),
        )
        for batch in shards.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from batch.to_pylist()
    except (ConnectionError, ray.exceptions.RayError) as error:
        cause = first_line(getattr(error, "cause", None) or error)
        raise TokgraphError(f"Ray at {os.environ['RAY_ADDRESS']} failed: {cause}") from error
    finally:
        ray.shutdown()
