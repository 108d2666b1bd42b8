"""int8, exports, students and the runtime, side by side with what they are to replace.

Speeds are ratios, as geometric means over the corpora. Losses are points of accuracy, as means.
"""

import csv
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import click
import numpy as np
import torch

from benchmarks import shipped
from benchmarks.offline import can_isolate, serve_offline
from benchmarks.peers import peer
from benchmarks.serving import CORPORA, PATH
from benchmarks.timing import measure
from tokgraph import Predictor
from tokgraph.encoding.encoder import shared_encoder
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.sessions import n_threads
from tokgraph.exports.cascade import Cascade
from tokgraph.exports.student import read_words
from tokgraph.model.storage import load_model
from tokgraph.tokens.tokenizer import shared_tokenizer

Figures = Iterator[tuple[str, str, float]]  # a row, a corpus, and a ratio ("x") or another figure
# The variables do not reach ONNX Runtime, which uses what the CPU has.
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
EMULATED_SHARE = 16  # bf16 gets this many times fewer texts on a CPU that has to emulate it
TURN = 250  # texts that one predictor gets before the next has its turn


@dataclass
class Bench:
    jobs: list[shipped.Job]
    work: Path
    peers: Path | None
    n_encoded: int
    n_tested: int
    rounds: int


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def in_turns(runners: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The median of the seconds that each runner reports."""
    times = [[runner() for runner in runners.values()] for _ in range(rounds)]
    return dict(zip(runners, map(median, zip(*times, strict=True)), strict=True))


def encoding(bench: Bench) -> Figures:
    """From texts to token vectors in memory."""
    spec = load_model(bench.jobs[0] / "plain").encoder
    encoder, tokenizer = shared_encoder(spec, Runtime("cpu", "int8", True)), shared_tokenizer(spec)
    is_native = Runtime.detect("cpu").precision == "bf16"

    def ours(texts: list[str]) -> float:
        return timed(lambda: encoder(tokenizer(texts)))[0]

    rivals = [
        ("bf16", "in bf16" + (not is_native) * ", emulated", sys.executable, spec.name, {}),
        ("defaults", "at its defaults, held to AVX2", sys.executable, spec.name, AVX2),
        ("openvino", "in OpenVINO int8", bench.peers, bench.work / "openvino", {}),
    ]
    for kind, title, python, name, variables in rivals:
        if not python:
            continue
        fewer = EMULATED_SHARE if kind == "bf16" and not is_native else 1
        with peer(python, **variables) as ask:
            ask("encode", name, kind, ["warm up"])
            ours(["warm up"])
            for job in bench.jobs:
                texts = job.parts["test"][0][: max(2, bench.n_encoded // fewer)]
                theirs = partial(ask, "encode", name, kind, [spec.prefix + text for text in texts])
                seconds = in_turns({"ours": partial(ours, texts), "theirs": theirs}, bench.rounds)
                row = f"int8 against sentence-transformers {title}, x"
                yield row, job.path.stem, seconds["theirs"] / seconds["ours"]


def predicting(bench: Bench) -> Figures:
    """From texts to labels, with everything loaded."""
    with ExitStack() as stack:
        ask = stack.enter_context(peer(bench.peers)) if bench.peers else None
        for job in bench.jobs:
            for row, value in _predict(bench, job, ask):
                yield row, job.path.stem, value


def _predict(bench: Bench, job: shipped.Job, ask: Any) -> Iterator[tuple[str, float]]:
    every = job.parts["test"][0]
    texts, labels = (part[: bench.n_tested] for part in job.parts["test"])
    predictors = {
        name: Predictor.load(job / name) for name in ("plain", "int8", "export", "cascade")
    }
    seconds, answers = defaultdict[str, float](float), defaultdict[str, list](list)
    for predictor in predictors.values():
        predictor.predict(["warm up"])
    for start in range(0, len(texts), TURN):
        for name, predictor in predictors.items():
            took, found = timed(predictor.predict, texts[start : start + TURN])
            seconds[name] += took
            answers[name] += found.tolist()

    # A student needs more texts and rounds than these to be timed at all.
    student = Predictor.load(job / "student")
    answers["student"] = student.predict(texts).tolist()
    runners = {"student": lambda: timed(student.predict, every)[0]}
    if ask:
        answers["model2vec"] = ask("classify", job / "model2vec", texts)[1]
        runners["model2vec"] = lambda: ask("classify", job / "model2vec", every)[0]
    fast = in_turns(
        {name: partial(_rested, run) for name, run in runners.items()}, 5 * bench.rounds
    )
    seconds.update({name: took * len(texts) / len(every) for name, took in fast.items()})

    accuracy = {name: 100 * np.equal(found, labels).mean() for name, found in answers.items()}
    yield "plain model: texts a second", len(texts) / seconds["plain"]
    yield "plain model: accuracy", accuracy["plain"]
    for name in ("int8", "export", "cascade", "student"):
        yield f"{name} against the plain model, x", seconds["plain"] / seconds[name]
        yield f"{name}: points lost", accuracy["plain"] - accuracy[name]
    cascade = predictors["cascade"]
    assert isinstance(cascade, Cascade)
    yield "cascade: % passed on", 100 * cascade.passes_on(cascade.student(read_words(texts))).mean()
    for name in ("export", "student"):
        yield f"{name}: MB", megabytes(job / name)
    if ask:
        yield "student against model2vec, x", seconds["model2vec"] / seconds["student"]
        yield "student: points above model2vec", accuracy["student"] - accuracy["model2vec"]


def _rested(runner: Callable[[], float]) -> float:
    """BLAS's threads spin on after a call, and would slow whoever comes next."""
    time.sleep(0.15)
    return runner()


def starting(bench: Bench) -> Figures:
    """A new process that answers one text: an export in the runtime, against the plain model."""
    runtime = bench.work / "wheel/bin/tokgraph"
    for job in bench.jobs:
        text = json.dumps({"text": job.parts["test"][0][0]})

        def first_answer(program: Path, model: Path, text: str = text) -> float:
            variables = shipped.without_path() if program == runtime else None
            return measure(program, "predict", model, input=text, env=variables)[0]

        whole = Path("tokgraph")
        runners = {
            "plain": partial(first_answer, whole, job / "plain"),
            "export": partial(first_answer, runtime if runtime.exists() else whole, job / "export"),
        }
        seconds = in_turns(runners, bench.rounds)
        yield "start of an export: seconds", job.path.stem, seconds["export"]
        yield (
            "start against the plain model, x",
            job.path.stem,
            seconds["plain"] / seconds["export"],
        )


def first_run(bench: Bench) -> Figures:
    """`tokgraph train` with an empty cache. The fewer the labels, the worse for int8."""
    job = min(bench.jobs, key=lambda job: len(job.parts["labelled"][0]))
    name, seconds = load_model(job / "plain").encoder.name, []
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "in.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [("text", "label"), *zip(*job.parts["labelled"], strict=True)]
            )
        for precision in (Runtime.detect("cpu").precision, "int8"):
            variables = os.environ | {"TOKGRAPH_CACHE": folder, "TOKGRAPH_PRECISION": precision}
            arguments = "train", "in.csv", "-o", "model", "--encoder", name
            seconds.append(measure("tokgraph", *arguments, cwd=folder, env=variables)[0])
    yield "first train: seconds that int8 adds", job.path.stem, seconds[1] - seconds[0]


def installing(bench: Bench) -> Figures:
    """The runtime's size, once it has served an export with only loopback."""
    job = bench.jobs[0]
    text = job.parts["test"][0][0]
    for source in ("wheel", "git"):
        if can_isolate():
            command = [str(bench.work / source / "bin/tokgraph"), "serve", str(job / "export")]
            served = serve_offline(command, text, PYTHONPATH="")[0]["label"]
            same = served == Predictor.load(job / "export").predict([text])[0]
            yield f"runtime from {source}: serves offline", job.path.stem, same
        yield f"runtime from {source}: MB", job.path.stem, megabytes(bench.work / source)


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*")) / 1e6


PARTS = {part.__name__: part for part in (encoding, predicting, starting, first_run, installing)}


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", multiple=True, default=CORPORA, type=PATH)
@click.option("--peers", type=PATH, help="A Python with model2vec and OpenVINO; see docs/speed.md.")
@click.option("--encoder", help="In place of the default recipe's.")
@click.option("--shots", default=20, help="Training texts per class, and as many for validation.")
@click.option("--pile", default=6000, help="Unlabelled texts per corpus, for the student.")
@click.option("--encoded", default=192, help="Texts per corpus, for encoding.")
@click.option("--tested", default=2000, help="Texts per corpus, for predicting.")
@click.option("--rounds", default=3, help="Times are the median of this many.")
@click.option("--seed", default=0)
@click.option("--prepare-only", is_flag=True, help="Fill WORK, which later runs reuse, and stop.")
def main(work: Path, parts: tuple[str, ...], data: tuple[Path, ...], **given: Any) -> None:
    work, parts, peers = work.resolve(), parts or tuple(PARTS), given["peers"]
    jobs = [shipped.Job(path, work, given["shots"], given["pile"], given["seed"]) for path in data]
    for job in jobs:
        shipped.prepare_models(job, given["encoder"])
    if peers:
        shipped.prepare_peers(jobs, peers, load_model(jobs[0] / "plain").encoder.name)
    if "installing" in parts:
        shipped.prepare_runtimes(work)
    if given["prepare_only"]:
        return
    bench = Bench(jobs, work, peers, given["encoded"], given["tested"], given["rounds"])
    capability = torch.backends.cpu.get_cpu_capability()
    print(f"{capability}, {n_threads()} threads; plain is in {Runtime.detect('cpu').precision}")
    for part in parts:
        rows: dict[str, dict[str, float]] = defaultdict(dict)
        for row, corpus, value in PARTS[part](bench):
            rows[row][corpus] = float(value)
        for row, values in rows.items():
            overall = (geometric_mean if row.endswith(", x") else mean)(values.values())
            each = ", ".join(f"{corpus} {value:,.2f}" for corpus, value in values.items())
            print(f"{row:<70}{overall:10,.2f}  ({each})", flush=True)


if __name__ == "__main__":
    main()
