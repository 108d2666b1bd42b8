"""The commands as new processes: start-up, and small and large files."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.timing import many, measure, race, show
from tokgraph import TokenGraphClassifier
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import FeatureStore, stream_features


def run(path: Path, recipe: str, n_rows: int, encoder: str | None) -> None:
    show(
        "Start-up", {"tokgraph --help": median(measure("tokgraph", "--help")[0] for _ in range(5))}
    )
    texts, labels = many(path, n_rows)
    model = TokenGraphClassifier(recipe, encoder).fit(texts[-280:], labels[-280:])
    some = texts[: max(1, n_rows // 20)]
    chunks = stream_features(some, model.model_.encoder, Runtime.resolve(), FeatureStore())
    alone = race({"encoder": lambda: sum(map(len, chunks))}, 1)["encoder"]
    print(f"\nThe commands on texts of {path.name} with the {recipe} recipe")
    print(f"  the encoder alone: {len(some) / alone:,.0f} texts/s")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        for command, size in [
            ("predict", 1),
            ("predict", n_rows // 10),
            ("suggest -n 50", n_rows // 10),
            ("suggest -n 50", n_rows),
        ]:
            Path(folder, "in.txt").write_text("\n".join(texts[:size]), encoding="utf-8")
            seconds, peak = measure("tokgraph", *command.split(), "model", "in.txt", cwd=folder)
            rate = f"{size / seconds:6,.0f} texts/s"
            print(
                f"  {command:<14}{size:8,} rows {seconds:7.1f} s {rate} {peak:6,.0f} MB", flush=True
            )
