"""The paper's way to fit: train on half the texts, and keep the epoch best on the rest."""

import copy

import numpy as np

from tokgraph.base.progress import progress
from tokgraph.encoding.device import best_device
from tokgraph.learning.examples import Examples
from tokgraph.learning.gat import GraphNetwork
from tokgraph.learning.training import (
    BestEpoch,
    Fit,
    predict_logits,
    train_epochs,
    validation_scores,
)
from tokgraph.learning.workers import one_thread
from tokgraph.settings import TrainSettings


@one_thread()
def fit_holdout(examples: Examples, settings: TrainSettings) -> Fit:
    folds = examples.folds(2)
    train, held = np.flatnonzero(folds == 0), np.flatnonzero(folds == 1)
    # With one text per class nothing can be held out, and the training texts choose.
    judges = held if len(held) else train
    graphs, labels = examples.graphs.subset(judges), examples.labels[judges]
    network = GraphNetwork(graphs.width, examples.n_classes, settings).to(best_device())
    whole, halves = BestEpoch(), [BestEpoch(), BestEpoch()]
    half = examples.folds(4)[judges] // 2
    guesses = np.zeros((len(judges), examples.n_classes), np.float32)
    curve = []
    epochs = train_epochs(network, examples.graphs.subset(train), examples.labels[train], settings)
    with progress("Training", settings.epochs, "epochs") as bar:
        for epoch, loss in enumerate(epochs, 1):
            logits = predict_logits(network, graphs)
            curve.append({"epoch": epoch, "train_loss": loss, **validation_scores(logits, labels)})
            if whole.is_beaten(curve[-1]):
                weights = copy.deepcopy(network.state_dict())
            # The best epoch's own score flatters it. For the estimate of accuracy, each half of
            # the validation texts is scored at the epoch that the other half would have chosen.
            for n, best in enumerate(halves):
                own = half == n
                if not own.any() or best.is_beaten(validation_scores(logits[own], labels[own])):
                    guesses[~own] = logits[~own].softmax(1).numpy()
            bar.update()
    network.load_state_dict(weights)
    return Fit(network, curve, held, guesses[: len(held)])
