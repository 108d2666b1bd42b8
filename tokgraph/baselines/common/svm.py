"""A linear SVM whose penalty the validation texts choose."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.svm import LinearSVC

from tokgraph.baselines.common.task import Predict, Task


def fit_svm(task: Task, features: Callable[[np.ndarray], Any]) -> Predict:
    train = features(task.train)
    models = [
        LinearSVC(C=c, max_iter=20_000, random_state=task.seed).fit(train, task.train_labels)
        for c in (1, 10, 0.1, 100)
    ]
    held = features(task.validation)
    model = max(models, key=lambda model: model.score(held, task.validation_labels))

    def predict() -> np.ndarray:
        """A softmax of the margins: in their order, but not calibrated."""
        margins = model.decision_function(features(task.test))
        return softmax(np.stack([-margins, margins], 1) if margins.ndim == 1 else margins, axis=1)

    return predict
