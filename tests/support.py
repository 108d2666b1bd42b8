"""A tiny encoder, an easy corpus, and ways to run the commands."""

import csv
import io
import os
import random
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOPICS = {
    "food": ["bread", "cheese", "soup", "apple", "rice", "cake"],
    "sport": ["goal", "match", "team", "coach", "race", "ball"],
    "weather": ["rain", "snow", "storm", "wind", "cloud", "frost"],
}
FILLER = ["the", "a", "very", "today", "was", "good", "some", "new", "and", "more", "we", "like"]
TINY_SETTINGS = {
    "default": {"train.epochs": 4},
    "paper": {"train.epochs": 10, "train.learning_rate": 5e-3},
}


def make_corpus(n, seed=0):
    """`n` distinct texts whose topic words give their class away."""
    rng, rows = random.Random(seed), {}
    while len(rows) < n:
        label = list(TOPICS)[len(rows) % len(TOPICS)]
        words = rng.choices(TOPICS[label], k=3) + rng.choices(FILLER, k=rng.randint(1, 5))
        rng.shuffle(words)
        rows[" ".join(words)] = label
    return list(rows), list(rows.values())


def make_several(n, seed=0):
    """`n` distinct texts with a word from each of their topics, which are from none to three."""
    rng, rows = random.Random(seed), {}
    while len(rows) < n:
        labels = [topic for topic in TOPICS if rng.random() < 0.4]
        words = [rng.choice(TOPICS[topic]) for topic in labels] + rng.sample(FILLER, 3)
        rng.shuffle(words)
        rows[" ".join(words)] = labels
    return list(rows), list(rows.values())


def write_csv(path, texts, labels, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(texts, labels, strict=True)])
    return path


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def build_encoder(folder, family="bert", seed=0, hidden_size=32):
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    words = [*FILLER, *TOPICS, *(word for topic in TOPICS.values() for word in topic)]
    letters = [start + c for c in "abcdefghijklmnopqrstuvwxyz0123456789" for start in ("", "##")]
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
    vocab = dict.fromkeys([*special, *words, *letters, *"[]<>/:=+"])
    BertTokenizer(vocab={word: n for n, word in enumerate(vocab)}).save_pretrained(folder)
    config = AutoConfig.for_model(
        family,
        vocab_size=len(vocab),
        hidden_size=hidden_size,
        intermediate_size=64,
        num_hidden_layers=3,
        num_attention_heads=2,
        max_position_embeddings=66,
        pad_token_id=1,
    )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        model = AutoModel.from_config(config)
        # Like a trained encoder, it puts the words of one topic near each other.
        for name, topic in TOPICS.items():
            rows = [list(vocab).index(word) for word in (name, *topic)]
            model.get_input_embeddings().weight.data[rows] += 0.05 * torch.randn(hidden_size)
    model.save_pretrained(folder)
    return folder


def build_unigram_encoder(folder):
    """With XLM-R's kind of tokenizer, as multilingual encoders have."""
    from transformers import XLMRobertaTokenizer

    build_encoder(folder, "xlm-roberta")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁rain", "▁snow", *"▁</>:adps"]
    XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(folder)
    return folder


def invoke(*arguments, stdin=None, color=False):
    """Run a command in this process. An exception that would show a traceback is raised."""
    from click.testing import CliRunner

    from tokgraph.cli import main

    return CliRunner().invoke(
        main, list(map(str, arguments)), stdin, catch_exceptions=False, color=color
    )


def start(*command, cwd=None, **variables):
    """Start a program of the environment that runs the tests, in its own process group."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PATH": path} | {key: str(value) for key, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run(*command, fails=False, **options):
    process = start(*command, **options)
    output = process.communicate()[0]
    assert (process.returncode != 0) == fails, output
    return output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def build_blind_encoder(folder):
    """One that reads every topic word as the same unknown one."""
    from transformers import BertTokenizer

    build_encoder(folder, seed=1, hidden_size=16)
    words = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *FILLER]
    BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    return folder
