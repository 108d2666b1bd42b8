"""Build each split's PyG datasets: the labelled graphs collated, and the test set as ids."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, run, views
from tokgraph.graphs.dataset import TokenGraphs
from tokgraph.learning.examples import Examples
from tokgraph.protocol.splits import draw_unlabelled, near_copy_groups
from tokgraph.study.corpora import read_labels, read_splits, read_texts


def main(corpus: str, recipe: str) -> None:
    folder, rows = ARTIFACTS / corpus / recipe, read_labels(ARTIFACTS / corpus)
    texts = read_texts(ARTIFACTS / corpus)
    for split in read_splits(ARTIFACTS / corpus):
        ids, output = rows.text_id[split.labelled].tolist(), folder / f"datasets/seed-{split.seed}"
        labels = rows.label[split.labelled]
        groups = near_copy_groups([texts[i] for i in ids], [label.tobytes() for label in labels])
        for view in views(folder):
            graphs = TokenGraphs.from_shards(folder, ids, view)
            examples = Examples.of_labels(graphs, labels, len(rows.classes), groups)
            examples.save(output / view / "labelled.safetensors")
        test = pa.table({"place": split.test, "text_id": rows.text_id[split.test]})
        pq.write_table(test, output / "test.parquet")
        pool = draw_unlabelled(texts, [texts[i] for i in ids], split.seed)
        pq.write_table(pa.table({"text_id": pool}), output / "unlabelled.parquet")


if __name__ == "__main__":
    run(main)
