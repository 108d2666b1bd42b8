"""The embedding loop over Ray Data. Workers need no disk in common: shards come back as bytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.files import atomic_file
from tokgraph.base.progress import progress
from tokgraph.encoding.embedding import embed_shard
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import read_keys, shard_path, write_features
from tokgraph.encoding.stores import DiskStore, FeatureStore
from tokgraph.tokens.parquet import SHARD_TEXTS, read_tokens, write_tokens
from tokgraph.tokens.spec import EncoderSpec
from tokgraph.tokens.tokenizer import Tokens


class Worker:
    """One per Ray actor, with one encoder. It leaves nothing on its machine."""

    def __init__(self, spec: EncoderSpec, runtime: Runtime) -> None:
        self.encoder = Encoder(spec, runtime)

    def __call__(self, job: pa.Table) -> pa.Table:
        """One row is one shard, so that Ray's batching can neither split nor join shards."""
        number = job["shard"][0].as_py()
        texts = next(read_tokens(pa.BufferReader(job["tokens"][0].as_py())))
        keys, shard = [text.key() for text in texts], pa.BufferOutputStream()
        features, new = FeatureStore().gather(self.encoder, keys, texts)
        write_features(shard, number * SHARD_TEXTS, keys, features, self.encoder.about)
        content = pa.array([shard.getvalue().to_pybytes()], pa.large_binary())
        return pa.table({"shard": [number], "encoded": [len(new)], "content": content})


def embed_on_ray(
    address: str,
    spec: EncoderSpec,
    own: Runtime,
    store: DiskStore,
    shards: Iterable[list[Tokens]],
    n_texts: int,
    folder: Path,
) -> int:
    """As `embed`, on the cluster at `address`. Shards that the store holds are made here."""
    waiting, n_encoded = [], 0
    with _connected(address) as ray, progress("Encoding", n_texts) as bar:
        # A worker's hardware decides for all, so that shards are kept under what really made them.
        n_gpus = int(bool(ray.cluster_resources().get("GPU")))
        detect = ray.remote(num_gpus=n_gpus)(lambda chosen: Runtime.detect(precision=chosen))
        runtime = ray.get(detect.remote(own.precision if own.forced else None))
        encoder = Encoder(spec, runtime)
        for number, texts in enumerate(shards):
            keys = [text.key() for text in texts]
            if len(store.find(encoder, keys)) == len(set(keys)):
                embed_shard(encoder, store, folder, number, texts)
                bar.update(len(texts))
            else:
                write_tokens(tokens := pa.BufferOutputStream(), [texts])
                job = {"shard": [number], "tokens": [tokens.getvalue().to_pybytes()]}
                waiting.append(pa.table(job))
        for row in _spread(ray, spec, runtime, waiting, n_gpus) if waiting else ():
            with atomic_file(shard_path(folder, row["shard"])) as draft:
                draft.write_bytes(row["content"])
                store.add_shard(encoder, keys := read_keys(draft, spec), draft)
            n_encoded += row["encoded"]
            bar.update(len(keys))
    return n_encoded


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import ray
    except ModuleNotFoundError:
        raise TokgraphError("TOKGRAPH_RAY_ADDRESS needs tokgraph's ray extra.") from None
    try:
        ray.init(address, logging_level="error")
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
    except (ConnectionError, ray.exceptions.RayError) as error:
        cause = first_line(getattr(error, "cause", None) or error)
        raise TokgraphError(f"Ray at {address} failed: {cause}") from error
    finally:
        ray.shutdown()


def _spread(
    ray: Any, spec: EncoderSpec, runtime: Runtime, jobs: list[pa.Table], n_gpus: int
) -> Iterator[dict[str, Any]]:
    """Ray starts a worker that dies again, and gives its shard to the next free one."""
    size = max(1, min(len(jobs), int(ray.cluster_resources().get("GPU" if n_gpus else "CPU", 0))))
    workers = ray.data.ActorPoolStrategy(
        min_size=1, max_size=size, initial_size=size, max_tasks_in_flight_per_actor=2
    )
    shards = ray.data.from_arrow(jobs).map_batches(
        Worker,
        fn_constructor_args=[spec, runtime],
        batch_size=1,
        batch_format="pyarrow",
        compute=workers,
        num_cpus=1,
        num_gpus=n_gpus,
    )
    for batch in shards.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from batch.to_pylist()
