"""`embed` on a real Ray, on loopback."""

import os
import secrets
import signal
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from support import ROOT, free_port, make_corpus, start

from tokgraph.base.files import write_json
from tokgraph.encoding.embedding import embed
from tokgraph.encoding.encoder import Encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.shards import read_column, shard_metadata
from tokgraph.encoding.stores import DiskStore
from tokgraph.tokens.parquet import SHARD_TEXTS, write_tokens
from tokgraph.tokens.source import resolve_encoder
from tokgraph.tokens.tokenizer import Tokenizer

N_SHARDS = 16
# The stage, on a machine whose hardware differs from the workers'.
DRIVER = """
from pipeline import embed
embed.Runtime.resolve = lambda: embed.Runtime("cpu", "fp16")
embed.run(embed.main)
"""


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory() as home:  # short, for Ray's sockets
        # Without this file Ray asks cloud metadata addresses where it runs, even with reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_USAGE_STATS_REPORT_URL": "none",  # or it reports that reports are off
            "RAY_worker_niceness": 0,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # binds to loopback
            "PYTHONPATH": ROOT,
        }
        port = free_port()
        options = f"--port={port} --num-cpus=2 --num-gpus=0 --temp-dir={home} --include-dashboard=0"
        head = start(
            *f"ray start --head --block --node-ip-address=127.0.0.1 {options}".split(),
            "--object-store-memory=200000000",
            **variables,
        )
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert head.poll() is None, head.stdout.read()
                time.sleep(0.2)
            yield (
                psutil.Process(head.pid),
                variables | {"TOKGRAPH_RAY_ADDRESS": f"127.0.0.1:{port}"},
            )
        finally:
            if head.poll() is None:
                for process in psutil.Process(head.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                head.kill()
            head.wait()


def test_rays_shards_equal_the_local_ones_though_a_worker_is_killed(cluster, encoder, tmp_path):
    head, variables = cluster
    spec, folder = resolve_encoder(encoder), tmp_path / "artifacts/corpus/recipe"
    tokens = Tokenizer(spec)(make_corpus(N_SHARDS * SHARD_TEXTS - 5)[0])
    shards = [tokens[n : n + SHARD_TEXTS] for n in range(0, len(tokens), SHARD_TEXTS)]
    write_json(folder / "encoder.json", spec.to_dict())
    write_tokens(folder / "tokens.parquet", shards)
    (tmp_path / "driver.py").write_text(DRIVER)
    command = "python", "driver.py", "corpus", "recipe"
    options = {
        "cwd": tmp_path,
        "TOKGRAPH_PRECISION": "",
        "TOKGRAPH_CACHE": tmp_path / "cache",
        **variables,
    }

    stage = start(*command, **options)
    while not list(folder.glob("features/*.parquet")):
        assert stage.poll() is None, stage.stdout.read()
        time.sleep(0.05)
    workers = [p for p in head.children(recursive=True) if "(Worker)" in " ".join(p.cmdline())]
    assert len(workers) == 2
    os.kill(workers[0].pid, signal.SIGKILL)
    assert len(list(folder.glob("features/*.parquet"))) < N_SHARDS / 2
    output = stage.communicate()[0]
    assert stage.returncode == 0, output

    # They are kept under the workers' precision, not under the one that the stage's machine has.
    made = shard_metadata(folder / "features/shard-000000.parquet")["precision"]
    store, keys = DiskStore(tmp_path / "cache"), [tokens[0].key()]
    assert made == Runtime.detect("cpu").precision
    assert store.find(Encoder(spec, Runtime("cpu", made)), keys)
    assert not store.find(Encoder(spec, Runtime("cpu", "fp16")), keys)

    local = Encoder(spec, Runtime("cpu", made))
    embed(local, DiskStore(tmp_path / "other"), shards, len(tokens), tmp_path / "local")
    ours, rays = tmp_path / "local", folder / "features"
    assert pq.read_table(rays, columns=["id", "key"]) == pq.read_table(ours, columns=["id", "key"])
    expected, found = (read_column(f, "features", range(len(tokens))) for f in (ours, rays))
    np.testing.assert_allclose(
        np.concatenate(found), np.concatenate(expected), atol=2e-3 if made == "fp32" else 0.1
    )
    assert "Encoded 0 of" in start(*command, **options).communicate()[0]
