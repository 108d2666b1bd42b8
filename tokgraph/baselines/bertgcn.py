"""BertGCN (Lin et al. 2021): a GCN over words and texts, mixed with the fine-tuned encoder."""

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from tokgraph.baselines.common.matrices import Fixed, in_use, symmetric
from tokgraph.baselines.common.task import Count, Method, Predict, Task
from tokgraph.baselines.common.training import NetworkSettings, fit_network
from tokgraph.baselines.common.tuning import Tuned, TuningSettings, tuned_pass
from tokgraph.baselines.common.words import Vocabulary, split_words


class Settings(NetworkSettings):
    tuning: TuningSettings = TuningSettings()
    hidden: Count = 200
    window: Count = 20
    min_count: Count = 2
    mix: float = Field(default=0.7, ge=0, le=1)  # the GCN's share of the prediction
    patience: Count = 50


class BertGCN(nn.Module):
    def __init__(self, task: Task, settings: Settings, tuned: Tuned) -> None:
        super().__init__()
        documents = split_words(task.take(task.nodes), settings)
        vocabulary = Vocabulary(documents, settings.min_count)
        tfidf = vocabulary.tfidf(documents, documents, norm=None)  # as in TextGCN
        pmi = vocabulary.pmi(documents, settings.window)
        blocks = [[sparse.eye_array(len(documents)), tfidf], [tfidf.T, pmi]]
        self.graph = symmetric(sparse.block_array(blocks, format="csr"))
        # Word nodes start from zeros. The texts' vectors are fixed, so they are spread only once.
        self.spread = Fixed(self.graph[:, : len(documents)]) @ tuned.vectors
        self.nodes, self.mix, self.prior = task.nodes, settings.mix, tuned.logits.softmax(1)
        self.layers = nn.Sequential(
            nn.Linear(tuned.vectors.shape[1], settings.hidden),
            nn.ELU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.hidden, task.n_classes),
        )

    def forward(self, places: np.ndarray) -> Tensor:
        rows = np.searchsorted(self.nodes, places)
        links, near = in_use(self.graph[rows])
        probabilities = (Fixed(links) @ self.layers(self.spread[near])).softmax(1)
        return torch.log(self.mix * probabilities + (1 - self.mix) * self.prior[rows] + 1e-10)


def fit(task: Task, settings: Settings) -> Predict:
    tuned = tuned_pass(task, settings.tuning)
    task.borrowed_seconds["fit"] += float(tuned.seconds.sum())
    return fit_network(task, settings, lambda: BertGCN(task, settings, tuned))


METHOD = Method("BertGCN", fit, Settings, recipe="paper", transductive=True)
