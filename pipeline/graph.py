"""Link each text's tokens, into edge shards."""

from pipeline.stage import ARTIFACTS, SETTINGS, run, views
from tokgraph.base.files import read_json
from tokgraph.graphs.edges import write_edge_shards
from tokgraph.tokens.parquet import read_tokens


def main(corpus: str, recipe: str) -> None:
    folder = ARTIFACTS / corpus / recipe
    n_hops = read_json(SETTINGS / corpus / recipe / "graph.json")["n_hops"]
    for view in views(folder):
        tokens = read_tokens(folder / view / "tokens.parquet")
        write_edge_shards(tokens, n_hops, folder / "edges" / view)


if __name__ == "__main__":
    run(main)
