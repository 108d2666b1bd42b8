"""Fingerprint the local encoders and files that params.yaml names. dvc.yaml cannot list those."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.stage import INPUTS, run
from tokgraph.base.files import read_json, write_json
from tokgraph.base.fingerprints import fingerprint
from tokgraph.study.params import load_params


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
    elif isinstance(value, str):
        yield value


def main() -> None:
    params = load_params()
    recipes = [params.recipe(name, corpus) for name in params.recipes for corpus in params.corpora]
    encoders = [encoder.name for recipe in recipes for encoder in recipe.encoders]
    earlier, found = read_json(INPUTS) if INPUTS.exists() else {}, {}
    for name in sorted({*encoders, *strings(params.baselines)}):
        if os.path.exists(path := os.path.expanduser(name)):  # noqa: PTH110, PTH111  any string
            found[name] = fingerprint(Path(path))
        elif name in earlier:  # a clone without the encoder still trains from pulled shards
            found[name] = earlier[name]
    write_json(INPUTS, found)


if __name__ == "__main__":
    run(main)
