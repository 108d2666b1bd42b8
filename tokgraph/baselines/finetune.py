"""The encoder with a classification head, fine-tuned on the training texts."""

import numpy as np

from tokgraph.baselines.common.task import Method, MethodSettings, Predict, Task
from tokgraph.baselines.common.tuning import TuningSettings, tuned_pass


class Settings(MethodSettings):
    tuning: TuningSettings = TuningSettings()


def fit(task: Task, settings: Settings) -> Predict:
    tuned = tuned_pass(task, settings.tuning)
    task.borrowed_seconds["fit"] += float(tuned.seconds[0])
    task.borrowed_seconds["predict"] += float(tuned.seconds[1]) * len(task.test) / len(task.nodes)
    return lambda: tuned.logits[np.searchsorted(task.nodes, task.test)].softmax(1).numpy()


METHOD = Method("Fine-tuned PLM", fit, Settings, recipe="paper")
