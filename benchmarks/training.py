"""Five splits of the paper recipe, against the loop that PyG's tutorials would lead one to."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, global_mean_pool

from benchmarks.timing import Runners, race, show
from tokgraph.classify import text_examples
from tokgraph.encoding.source import resolve_encoder
from tokgraph.learning.examples import Examples
from tokgraph.learning.splits import draw_split
from tokgraph.learning.workers import side_by_side
from tokgraph.model import fit_model
from tokgraph.recipes import make_recipe
from tokgraph.tables.corpus import read_corpus

RECIPE = make_recipe("paper")


class PlainGAT(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.first, self.second = GATConv(width, 128), GATConv(128, 128)
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(128, n_classes))

    def forward(self, batch: Batch) -> Tensor:
        x = self.second(self.first(batch.x, batch.edge_index).relu(), batch.edge_index).relu()
        return self.head(global_mean_pool(x, batch.batch))


def plain_loop(examples: Examples) -> nn.Module:
    halves: list[list[Data]] = [[], []]
    for graph, label, half in zip(examples.graphs, examples.labels, examples.folds(2), strict=True):
        halves[half].append(graph.update({"y": torch.tensor([label])}))
    settings = RECIPE.train
    train = DataLoader(halves[0], settings.batch_size, shuffle=True)
    validation = DataLoader(halves[1], settings.batch_size)
    network = PlainGAT(examples.graphs.width, examples.n_classes)
    optimizer, best = torch.optim.Adam(network.parameters(), settings.learning_rate), -1
    for _ in range(settings.epochs):
        network.train()
        for batch in train:
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch), batch.y).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            right = sum(int((network(b).argmax(1) == b.y).sum()) for b in validation)
        if right > best:
            best, kept = right, copy.deepcopy(network)
    return kept


def run(path: Path, n_splits: int) -> None:
    corpus, spec = read_corpus(path), resolve_encoder(**RECIPE.encoder.model_dump())
    splits, jobs = [], []
    for seed in range(100, 100 + n_splits):
        rows = draw_split(corpus.texts, corpus.labels, 40, seed, path.name).labelled
        texts, labels = [corpus.texts[n] for n in rows], [corpus.labels[n] for n in rows]
        examples, classes = text_examples(texts, labels, spec, RECIPE.graph.n_hops)
        splits.append(examples)
        jobs.append(partial(our_loop, examples, classes, spec, RECIPE, seed))
    runners: Runners = {
        "tokgraph": partial(side_by_side, jobs),
        "plain PyG loop": lambda: [plain_loop(examples) for examples in splits],
    }
    show(f"Training {n_splits} splits of {path.name} with the paper recipe", race(runners, 1))


def our_loop(*arguments: Any) -> None:
    fit_model(*arguments)
