"""Fine-tuning the encoder and running it over a split, once for both methods that need it."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import get_linear_schedule_with_warmup

from tokgraph.base.fingerprints import PACKAGE, fingerprint
from tokgraph.base.settings import Settings
from tokgraph.baselines.common.task import Count, Positive, Task
from tokgraph.encoding.cache import FileCache
from tokgraph.encoding.runtime import PRECISIONS, seeded
from tokgraph.encoding.transformer import load_transformer
from tokgraph.tokens.tokenizer import Tokenizer

BATCH_TEXTS = 32  # when predicting


class TuningSettings(Settings):
    epochs: Count = 3
    batch_size: Count = 8
    learning_rate: Positive = 5e-5


class Tuned(NamedTuple):
    """The tuned encoder's answers for `task.nodes`."""

    vectors: Tensor  # of the first token, [texts, hidden size]
    logits: Tensor
    seconds: Tensor  # of tuning, and of the pass over the texts


def tuned_pass(task: Task, settings: TuningSettings) -> Tuned:
    """The time that it takes is the caller's to book, from `seconds`."""
    start, spec = time.perf_counter(), task.encoder
    code = fingerprint(PACKAGE / "baselines/common", PACKAGE / "encoding", PACKAGE / "tokens")
    key = repr((spec, task.runtime, settings, code))
    split = task.take(task.train), task.train_labels.tolist(), task.seed, task.take(task.nodes)
    cache = FileCache(task.cache)
    path = cache.path(key, repr(split).encode(), ".safetensors")
    try:
        tuned = Tuned(**load_file(path))
    except (OSError, SafetensorError):
        tuned = _tune_and_pass(task, settings)
        cache.add(path, lambda draft: save_file(tuned._asdict(), draft))
    task.borrowed_seconds["fit"] -= time.perf_counter() - start
    return tuned


def mixed_precision(task: Task) -> torch.autocast:
    """bf16 matmuls where our own encoder gets them, so that times compare fairly.

    fp16 is left out, as its gradients would need scaling.
    """
    enabled = task.runtime.precision_of(task.encoder, tuned=True) == "bf16"
    # The cache would keep the weights as they were before the first step.
    return torch.autocast(task.runtime.device, torch.bfloat16, enabled, cache_enabled=False)


class Classifier(nn.Module):
    """BERT's own head for classification, on any encoder."""

    def __init__(self, encoder: Any, n_classes: int) -> None:
        super().__init__()
        self.encoder, self.dropout = encoder, nn.Dropout(0.1)
        self.head = nn.Linear(encoder.config.hidden_size, n_classes)

    def forward(self, texts: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        padding = self.encoder.config.pad_token_id or 0
        ids = pad_sequence(list(texts), batch_first=True, padding_value=padding)
        mask = pad_sequence([torch.ones_like(text) for text in texts], batch_first=True)
        output = self.encoder(
            ids.to(self.encoder.device), attention_mask=mask.to(self.encoder.device)
        )
        first = output.last_hidden_state[:, 0]
        logits = self.head(self.dropout(output.get("pooler_output", first)))
        return first.float().cpu(), logits.float().cpu()


def _tune_and_pass(task: Task, settings: TuningSettings) -> Tuned:
    tokenizer = Tokenizer(task.encoder)

    def ids(places: np.ndarray) -> list[Tensor]:
        return [torch.tensor(text.ids) for text in tokenizer(task.take(places))]

    with seeded(task.seed, task.runtime.device):
        encoder = load_transformer(task.encoder, torch.float32)
        model, start = (
            Classifier(encoder, task.n_classes).to(task.runtime.device),
            time.perf_counter(),
        )
        _tune(model, ids(task.train), task, settings)
    tuned = time.perf_counter()
    model.eval().to(PRECISIONS[task.runtime.precision_of(task.encoder, tuned=True)])
    texts = ids(task.nodes)
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    with torch.no_grad():
        parts = [model([texts[n] for n in rows]) for rows in order.split(BATCH_TEXTS)]
    vectors, logits = (torch.cat(part)[order.argsort()] for part in zip(*parts, strict=True))
    return Tuned(vectors, logits, torch.tensor([tuned - start, time.perf_counter() - tuned]))


def _tune(model: Classifier, texts: list[Tensor], task: Task, settings: TuningSettings) -> None:
    """As transformers' Trainer does by default: AdamW, a linear decay and clipped gradients."""
    labels = torch.from_numpy(task.train_labels)
    batches = [
        rows
        for _ in range(settings.epochs)
        for rows in torch.randperm(len(texts)).split(settings.batch_size)
    ]
    optimizer = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=0, fused=True
    )
    schedule = get_linear_schedule_with_warmup(optimizer, 0, len(batches))
    model.train()
    for rows in batches:
        with mixed_precision(task):
            logits = model([texts[n] for n in rows])[1]
        cross_entropy(logits, labels[rows]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
