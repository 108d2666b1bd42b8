"""`tokgraph serve`: its speed against SetFit behind a plain handler, and its memory."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import geometric_mean
from urllib.parse import urlsplit

import click
import numpy as np
import psutil

from benchmarks.servers import call, command, connect
from benchmarks.shipped import Job
from benchmarks.timing import many

CLIENTS = 32
KINDS = "int8", "export", "cascade"  # the default model, its export, and that with a student
CORPORA = [f"data/raw/{name}.csv" for name in ("tagmynews", "mr", "banking77", "emotion")]
PATH = click.Path(exists=True, path_type=Path)


def load(url: str, texts: Iterable[str], seconds: float = np.inf) -> tuple[float, list[float]]:
    """Requests a second and each one's seconds, for clients that send one text after another."""
    start, waiting = time.perf_counter(), iter(texts)

    def client(_: int) -> list[float]:
        times = []
        with closing(connect(url)) as connection:
            for text in waiting:
                sent, asked = time.perf_counter(), json.dumps({"inputs": text}).encode()
                connection.request("POST", urlsplit(url).path, asked)
                answer = connection.getresponse()
                if (body := answer.read()) and answer.status != 200:
                    raise RuntimeError(body)
                times.append(time.perf_counter() - sent)
                if time.perf_counter() > start + seconds:
                    break
        return times

    with ThreadPoolExecutor(CLIENTS) as threads:
        times = [one for own in threads.map(client, range(CLIENTS)) for one in own]
    return len(times) / (time.perf_counter() - start), times


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("work", type=PATH)
@click.option("--data", multiple=True, default=CORPORA, type=PATH)
@click.option("--pile", default=6000, help="As WORK was made with. These texts are not sent.")
@click.option("--seconds", default=6.0, help="Of load, for each server and corpus.")
def speed(work: Path, data: tuple[Path, ...], pile: int, seconds: float) -> None:
    """Requests a second from 32 clients of one text each. Needs an idle machine.

    `python -m benchmarks.shipping WORK --prepare-only` makes the models and exports.
    """
    jobs = [Job(path, work, shots=20, n_pile=pile, seed=0) for path in data]
    ratios: dict[str, dict[str, float]] = defaultdict(dict)

    def rate(name: str, url: str, texts: list[str]) -> float:
        load(url, texts[-4:])
        found, times = load(url, cycle(texts), seconds)
        lag = f"95th percentile {1000 * np.percentile(times, 95):6,.0f} ms"
        print(f"  {name:<20}{found:8,.1f} requests/s, {lag}", flush=True)
        return found

    with command(jobs[0] / "plain", program=("-m", "benchmarks.plain_handler")) as (_, plain):
        for job in jobs:
            print(job.path.stem)
            texts, ways = job.parts["test"][0], ("in_turn", "in_threads")
            theirs = max(rate(f"SetFit, {way}", f"{plain}/{way}", texts) for way in ways)
            for kind in (kind for kind in KINDS if (job / kind).exists()):
                with command("serve", job / kind) as (_, url):
                    ratios[kind][job.path.stem] = rate(kind, url, texts) / theirs
                    _compare_batches(url, texts[:CLIENTS])
    for kind, own in ratios.items():
        overall = f"{geometric_mean(own.values()):.2f}x the faster handler"
        print(f"{kind}: {overall}, as a geometric mean over {', '.join(own)}")


def _compare_batches(url: str, texts: Sequence[str]) -> None:
    singly = [call(url, {"inputs": text})[1] for text in texts]
    pairs = list(zip(call(url, {"inputs": texts})[1], singly, strict=True))
    changed = sum(together[0]["label"] != alone[0]["label"] for together, alone in pairs)
    gap = max(abs(a["score"] - b["score"]) for pair in pairs for a, b in zip(*pair, strict=True))
    print(f"    alone or in a batch: {changed} differ in class, scores by at most {gap:.6f}")


@main.command()
@click.argument("model", type=PATH)
@click.option("--data", default=CORPORA[0], type=PATH)
@click.option("--requests", "n", default=100_000)
def memory(model: Path, data: Path, n: int) -> None:
    """The server's resident memory after each tenth of the requests, whose texts all differ."""
    texts = iter(many(data, n)[0])
    with command("serve", model) as (process, url):
        for tenth in range(1, 11):
            load(url, list(islice(texts, n // 10)))
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
            print(f"{tenth * (n // 10):9,} requests {megabytes:8.1f} MB", flush=True)


if __name__ == "__main__":
    main()
