"""A linear SVM on the proportions of LDA topics, which are fitted on all texts."""

from tokgraph.baselines.common.svm import fit_svm
from tokgraph.baselines.common.task import Count, Method, Predict, Task
from tokgraph.baselines.common.topics import fitted_topics
from tokgraph.baselines.common.words import WordSettings


class Settings(WordSettings):
    topics: Count = 20


def fit(task: Task, settings: Settings) -> Predict:
    return fit_svm(task, fitted_topics(task.texts, settings.topics, settings).shares)


METHOD = Method("LDA + SVM", fit, Settings, transductive=True)
