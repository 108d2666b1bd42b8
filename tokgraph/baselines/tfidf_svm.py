"""A linear SVM on TF-IDF."""

from tokgraph.baselines.common.svm import fit_svm
from tokgraph.baselines.common.task import Method, Predict, Task
from tokgraph.baselines.common.words import Vocabulary, WordSettings, split_words


def fit(task: Task, settings: WordSettings) -> Predict:
    train = split_words(task.take(task.train), settings)
    vocabulary = Vocabulary(train)
    return fit_svm(
        task, lambda rows: vocabulary.tfidf(split_words(task.take(rows), settings), train)
    )


METHOD = Method("TF-IDF + SVM", fit, WordSettings)
