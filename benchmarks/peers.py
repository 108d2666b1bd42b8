"""The peers of `benchmarks.shipping`, each in a process of its own, which may be another Python's.

It answers one JSON line per line, and imports nothing of tokgraph, whose packages may conflict.
"""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

CALIBRATION_TEXTS = 8  # each is padded to 384 tokens, and only the result's speed is used
QUANTIZED = "openvino/openvino_model_qint8_quantized.xml"


@contextmanager
def peer(python: str | Path, **variables: str) -> Iterator[Any]:
    """A function that calls one of this file's by name, over there."""
    command, pipe = [python, "-P", __file__], subprocess.PIPE
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}
    environment = os.environ | quiet | variables
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:

        def ask(*job: Any) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(job, default=str), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"The peer failed at {job[0]}; its error is above.")
            return json.loads(answer)

        yield ask


def quantize(name: str, folder: str, texts: list[str]) -> None:
    """sentence-transformers' own static int8, through OpenVINO and NNCF."""
    from optimum.intel import OVQuantizationConfig
    from sentence_transformers import SentenceTransformer, export_static_quantized_openvino_model

    model = SentenceTransformer(name, backend="openvino", model_kwargs={"export": True})
    model.save(folder)
    (data := Path(folder, "calibration")).mkdir(exist_ok=True)
    with (data / "train.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([text] for text in ["text", *texts[:CALIBRATION_TEXTS]])
    config = OVQuantizationConfig(num_samples=CALIBRATION_TEXTS)
    export_static_quantized_openvino_model(
        model, config, folder, str(data), "default", "train", "text"
    )


def encode(name: str, kind: str, texts: list[str]) -> float:
    """The seconds from texts to token vectors."""
    model, start = _transformer(name, kind), time.perf_counter()
    model.encode(texts, output_value="token_embeddings")
    return time.perf_counter() - start


def distil(name: str, folder: str) -> None:
    from model2vec.distill import distill

    distill(name, device="cpu").save_pretrained(folder)


def fit(static: str, texts: list[str], labels: list[str], folder: str) -> None:
    """model2vec's classifier at its defaults."""
    from model2vec import StaticModel
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(
        model=StaticModel.from_pretrained(static)
    )
    model.fit(texts, labels, device="cpu").to_pipeline().save_pretrained(folder)


def classify(folder: str, texts: list[str]) -> tuple[float, list[str]]:
    model, start = _pipeline(folder), time.perf_counter()
    labels = model.predict(texts)
    return time.perf_counter() - start, labels.tolist()


@cache
def _transformer(name: str, kind: str) -> Any:
    from sentence_transformers import SentenceTransformer

    options: dict[str, dict[str, Any]] = {
        "defaults": {},
        "bf16": {"model_kwargs": {"dtype": "bfloat16"}},
        "openvino": {"backend": "openvino", "model_kwargs": {"file_name": QUANTIZED}},
    }
    return SentenceTransformer(name, device="cpu", **options[kind])


@cache
def _pipeline(folder: str) -> Any:
    from model2vec.inference import StaticModelPipeline

    return StaticModelPipeline.from_pretrained(folder)


if __name__ == "__main__":
    # OpenVINO reports on import, and NNCF on use. Without this package, both take a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print too
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        print(json.dumps(globals()[function](*arguments)), file=answers, flush=True)
