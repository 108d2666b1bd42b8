"""From an export's folder to a `Predictor`."""

from functools import partial
from pathlib import Path

import numpy as np

from tokgraph.encoding.sessions import Session
from tokgraph.exports.cascade import Cascade
from tokgraph.exports.folder import checked_file, read_manifest, reading, view_files
from tokgraph.exports.scorer import OnnxScorer
from tokgraph.exports.student import ARRAYS_FILE, WORDS_FILE, Student
from tokgraph.model.predictor import Predictor
from tokgraph.model.storage import load_model
from tokgraph.tokens.tokenizer import Backend, Tokenizer


def load_export(folder: Path) -> Predictor:
    with reading(folder):
        manifest = read_manifest(folder)
        file = partial(checked_file, folder, manifest)
        model = load_model(file("model.json").parent)
        if len(manifest.views) not in (len(model.views), 0 if manifest.student else -1):
            raise ValueError("its encoders do not fit its model.json.")
        tokenizers, sessions = [], []
        for number, (view, spec) in enumerate(zip(manifest.views, model.encoders, strict=False)):
            tokenizer, encoder, network = map(file, view_files(number))
            backend = Backend.from_file(tokenizer, view.unknown, view.controls)
            tokenizers.append(Tokenizer(spec, backend))
            sessions.append((Session(encoder), Session(network)))
        scorer = OnnxScorer(model, sessions)
        # So that graphs which do not fit the model fail here, and not among a user's texts.
        if sessions and not np.isfinite(scorer([one(["a"]) for one in tokenizers])[0]).all():
            raise ValueError("its networks give values that are not finite.")
        if not manifest.student:
            return Predictor(model, scorer, tokenizers)
        student = Student.load(file(WORDS_FILE), file(ARRAYS_FILE), len(model.classes))
        return Cascade(model, scorer, tokenizers, student)
