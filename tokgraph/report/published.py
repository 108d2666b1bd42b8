"""Figures quoted from Table 1 of Donabauer and Kruschwitz (2025), at 20 + 20 labels per class."""

LABELS_PER_CLASS = 40
CORPORA = ("twitter", "mr", "snippets", "tagmynews")
ONLY_QUOTED = {"sgr": "SGR", "ngr": "NGR"}
# Accuracy and macro-F1 on each corpus in turn. HGAT ran out of memory on the last.
_TABLE = {
    "tfidf_svm": (0.578, 0.565, 0.547, 0.541, 0.642, 0.638, 0.342, 0.328),
    "lda_svm": (0.527, 0.491, 0.519, 0.510, 0.302, 0.287, 0.215, 0.182),
    "wide_mlp": (0.576, 0.565, 0.531, 0.514, 0.496, 0.487, 0.248, 0.240),
    "hgat": (0.549, 0.525, 0.522, 0.485, 0.626, 0.620, None, None),
    "hypergat": (0.561, 0.499, 0.516, 0.448, 0.349, 0.348, 0.244, 0.178),
    "texting": (0.618, 0.608, 0.587, 0.583, 0.763, 0.757, 0.608, 0.572),
    "sgr": (0.625, 0.625, 0.627, 0.627, 0.812, 0.811, 0.675, 0.637),
    "ngr": (0.624, 0.628, 0.626, 0.629, 0.814, 0.819, 0.675, 0.639),
    "finetune": (0.780, 0.780, 0.565, 0.536, 0.645, 0.639, 0.457, 0.418),
    "simplestc": (0.484, 0.477, 0.522, 0.517, 0.693, 0.650, 0.528, 0.478),
    "shine": (0.660, 0.657, 0.640, 0.629, 0.789, 0.785, 0.554, 0.544),
    "bertgcn": (0.534, 0.517, 0.666, 0.662, 0.871, 0.864, 0.765, 0.729),
    "paper": (0.837, 0.837, 0.702, 0.702, 0.804, 0.797, 0.699, 0.668),
}
ORDER = list(_TABLE)


def published(method: str, corpus: str, metric: str) -> float | None:
    if method not in _TABLE or corpus not in CORPORA or metric == "micro_f1":
        return None
    return _TABLE[method][2 * CORPORA.index(corpus) + (metric == "macro_f1")]
