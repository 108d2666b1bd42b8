"""Check params.yaml and every corpus before anything costly starts.

Also gives each later stage just its own settings, so that it reruns only when those change.
"""

from pathlib import Path

from pipeline.corpus import read_and_split
from pipeline.stage import SETTINGS, run
from tokgraph.files import write_json
from tokgraph.params import load_params


def main() -> None:
    params = load_params()
    for corpus, source in params.corpora.items():
        for name in params.recipes:
            recipe, folder = params.recipe(name, corpus), SETTINGS / corpus / name
            write_json(folder / "encoder.json", recipe.encoder.model_dump())
            write_json(folder / "graph.json", recipe.graph.model_dump())
            write_json(folder / "class_names.json", recipe.train.class_names)
        awaits_pull = Path(f"{source.path}.dvc").exists() and not Path(source.path).exists()
        if not awaits_pull:
            read_and_split(params, corpus)


if __name__ == "__main__":
    run(main)
