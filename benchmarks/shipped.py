"""What `benchmarks.shipping` measures: models, exports and peers, made once in a folder."""

import os
import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from benchmarks.peers import peer
from tokgraph import Predictor, TokenGraphClassifier
from tokgraph.base.files import scratch_folder
from tokgraph.exports.cascade import Cascade
from tokgraph.protocol.splits import draw_split
from tokgraph.shipping.export import write_export, write_student_alone
from tokgraph.shipping.pile import drawn_pile
from tokgraph.tables.corpus import read_corpus

ROOT = Path(__file__).parent.parent
MANY_CLASSES = 20  # from here on, a quarter of the labels per class


@dataclass
class Job:
    """One corpus. Its labelled texts, its pile and the texts to test on have none in common."""

    path: Path
    work: Path
    shots: int
    n_pile: int
    seed: int

    def __truediv__(self, name: str) -> Path:
        return self.work / self.path.stem / name

    @cached_property
    def parts(self) -> dict[str, tuple[list[str], list[str]]]:
        corpus = read_corpus(self.path)
        texts, labels = corpus.texts, corpus.labels
        shots = self.shots // 4 if len(set(labels)) >= MANY_CLASSES else self.shots
        split = draw_split(texts, labels, shots, self.seed, self.path.stem)
        rest = list({texts[row].lower(): row for row in split.test}.values())
        random.Random(self.seed).shuffle(rest)
        rows = {
            "labelled": split.labelled,
            "pile": rest[: self.n_pile],
            "test": rest[self.n_pile :],
        }
        return {
            name: ([texts[row] for row in some], [labels[row] for row in some])
            for name, some in rows.items()
        }


def made(folder: Path, make: Callable[[Path], object]) -> None:
    """Unless an earlier run has finished it."""
    if not folder.exists():
        with scratch_folder(folder.parent) as scratch:
            make(scratch / folder.name)
            (scratch / folder.name).rename(folder)
        print(f"Made {folder}", file=sys.stderr, flush=True)


def prepare_models(job: Job, encoder: str | None) -> None:
    """`plain` is `default` without int8. The exports are made from it."""

    def train(int8: bool, folder: Path) -> None:
        model = TokenGraphClassifier("default", encoder, job.seed, {"encoder.int8": int8})
        model.fit(*job.parts["labelled"]).save(folder)

    for name, int8 in (("plain", False), ("int8", True)):
        if not (job / name).exists():
            train(int8, job / name)
    source = Predictor.load(job / "plain")
    made(job / "export", partial(write_export, source))
    made(job / "cascade", partial(write_export, source, pile=drawn_pile(job.parts["pile"][0], [])))
    cascade = Predictor.load(job / "cascade")
    assert isinstance(cascade, Cascade)
    made(job / "student", partial(write_student_alone, cascade.model, cascade.student))


def prepare_peers(jobs: list[Job], python: Path, name: str) -> None:
    work = jobs[0].work
    with peer(python) as ask:
        made(work / "openvino", lambda new: ask("quantize", name, new, jobs[0].parts["pile"][0]))
        made(work / "static", partial(ask, "distil", name))
        for job in jobs:
            made(job / "model2vec", partial(ask, "fit", work / "static", *job.parts["labelled"]))


def prepare_runtimes(work: Path) -> None:
    """Two new environments: one from a wheel, and one from a git URL of the last commit."""
    build: list[Any] = [
        sys.executable,
        "-m",
        "build",
        ROOT / "runtime",
        "--no-isolation",
        "--outdir",
    ]
    made(work / "dist", lambda new: subprocess.run([*build, new], check=True, capture_output=True))
    url = f"git+{ROOT.resolve().as_uri()}#subdirectory=runtime"
    for name, source in (("wheel", next(work.glob("dist/*.whl"))), ("git", url)):
        if not (work / name / "bin/tokgraph").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", work / name], check=True)
            pip: list[Any] = [sys.executable, "-m", "pip", "--python", work / name / "bin/python"]
            subprocess.run([*pip, "install", "--quiet", source], check=True, env=without_path())


def without_path() -> dict[str, str]:
    """The environment, but for what would let another Python find this checkout."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
