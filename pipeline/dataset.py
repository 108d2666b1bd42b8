"""Build each split's PyG datasets: the labelled graphs collated, and the test set as ids."""

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.stage import ARTIFACTS, run
from tokgraph.corpora import read_rows, read_splits, read_texts
from tokgraph.learning.examples import Examples
from tokgraph.learning.graphs import TokenGraphs
from tokgraph.learning.splits import copy_groups, draw_unlabelled


def main(corpus: str, recipe: str) -> None:
    folder, rows = ARTIFACTS / corpus / recipe, read_rows(ARTIFACTS / corpus)
    texts = read_texts(ARTIFACTS / corpus)
    for split in read_splits(ARTIFACTS / corpus):
        ids, output = rows.text_id[split.labelled].tolist(), folder / f"datasets/seed-{split.seed}"
        graphs, groups = TokenGraphs.from_shards(folder, ids), copy_groups([texts[i] for i in ids])
        Examples(graphs, rows.label[split.labelled], groups).save(output / "labelled.safetensors")
        test = pa.table({"place": split.test, "text_id": rows.text_id[split.test]})
        pq.write_table(test, output / "test.parquet")
        pool = draw_unlabelled(texts, [texts[i] for i in ids], split.seed)
        pq.write_table(pa.table({"text_id": pool}), output / "unlabelled.parquet")


if __name__ == "__main__":
    run(main)
