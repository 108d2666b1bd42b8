"""`tokgraph label`: how many labels it saves, and how soon its page answers.

`replay` reads tagmynews.csv and banking77.csv from data/raw. `page` needs Chromium and an idle
machine.
"""

import csv
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

from benchmarks import figures
from benchmarks.servers import PATIENCE, PageClient, chromium, command, running
from benchmarks.timing import many
from tokgraph import Predictor
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import FeatureStore, MemoryStore
from tokgraph.graphs.scorer import TorchScorer
from tokgraph.learning.fitting import fit_texts
from tokgraph.protocol.splits import seeded_order
from tokgraph.recipes.presets import make_recipe
from tokgraph.web.labelling.api import labelling_app
from tokgraph.web.labelling.background import Background
from tokgraph.web.labelling.learner import Learner
from tokgraph.web.labelling.messages import Lesson, Options, Progress
from tokgraph.web.labelling.pile import Pile
from tokgraph.web.labelling.session import Session

CORPORA = {"tagmynews": 7, "banking77": 10}  # with how many of their classes, in the file's order
PILE, TESTED_SHARE = 3000, 0.4
RANDOM, RANDOM_DRAWS = 200, 2
BETWEEN_REFITS, CHECKED = 10, (40, 60, 80, 100, 120)  # labels
ENCODER: str | None = None  # in place of the recipe's
STORE: FeatureStore = MemoryStore()  # for all seeds

# From a key going down to the frame after the one that has the next text.
STOPWATCH = """
window.lags = [];
let pressed;
addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
const record = () => lags.push(performance.now() - pressed);
const stop = () => requestAnimationFrame(() => setTimeout(record));
new MutationObserver(stop).observe(document.getElementById("text"), { childList: true });
"""


@contextmanager
def in_process(
    pile: Pile, labels: Path, classes: Sequence[str], learner: Any
) -> Iterator[PageClient]:
    """What the command starts, with the learner in a thread."""
    session = Session(pile, labels, dict.fromkeys(classes, ""))
    with (
        Background(session, lambda: learner) as background,
        running(labelling_app(session, background, "token")) as url,
    ):
        yield PageClient(f"{url}/#token")


class Paced(Learner):
    """Refits at every tenth label only, so that a replay does not depend on the machine."""

    latest = Progress(0, None)

    def step(self, lesson: Lesson) -> Progress:
        if len(lesson.texts) % BETWEEN_REFITS == 0:
            self.latest = super().step(lesson)
        return self.latest


def replay(seed: int) -> figures.Figures:
    """Macro-F1 on other texts, after answering the page's texts with their true labels."""
    for name, n_classes in CORPORA.items():
        corpus = figures.corpus(name)
        classes = list(dict.fromkeys(corpus.labels))[:n_classes]
        order = seeded_order(corpus.texts, [0] * len(corpus.texts), -1)
        rows = [*{corpus.texts[n]: corpus.labels[n] for n in order}.items()]
        rows = [row for row in rows if row[1] in classes]
        n_tested = min(figures.TESTED, int(TESTED_SHARE * len(rows)))
        test, truth = dict(rows[:n_tested]), dict(rows[n_tested:][:PILE])
        for figure, value in [*_at_random(truth, test, seed), *_on_page(truth, test, seed)]:
            yield f"{name}, {figure}", value


def _at_random(truth: dict[str, Any], test: dict[str, Any], seed: int) -> figures.Figures:
    recipe, runtime = make_recipe("default", encoder=ENCODER), Runtime.resolve()
    for draw in range(RANDOM_DRAWS):
        places, pile = np.random.default_rng([seed, draw]).permutation(len(truth)), list(truth)
        texts = [pile[n] for n in places[:RANDOM]]
        model = fit_texts(texts, [truth[t] for t in texts], recipe, seed, runtime, STORE).model
        predictor = Predictor(model, TorchScorer(model, runtime, STORE))
        yield f"{RANDOM} random labels", _scores(predictor, test)[0]


def _on_page(truth: dict[str, Any], test: dict[str, Any], seed: int) -> figures.Figures:
    learner = Paced(Options(encoder=ENCODER, seed=seed), STORE)
    with tempfile.TemporaryDirectory() as folder:
        pile = Pile(str(_write(Path(folder, "pile.csv"), list(truth))), seed)
        classes = sorted(set(truth.values()))
        with in_process(pile, Path(folder, "labels.csv"), classes, learner) as page:
            for n in range(0, max(CHECKED) + 1, BETWEEN_REFITS):
                state = page.settled()
                if n in CHECKED:
                    model = Predictor.load(page.write("model")["path"], store=STORE)
                    f1, accuracy = _scores(model, test)
                    yield f"{n} labels on the page", f1
                    if found := state["estimate"]:
                        holds = found["low"] <= accuracy <= found["high"]
                        yield "interval holds the accuracy", holds
                        yield "estimate minus accuracy", found["accuracy"] - accuracy
                for _ in range(BETWEEN_REFITS if n < max(CHECKED) else 0):
                    shown = state["text"]
                    state = page("answer", id=shown["id"], after=[truth[shown["text"]]])


def _scores(predictor: Predictor, test: dict[str, Any]) -> tuple[float, float]:
    from sklearn.metrics import accuracy_score, f1_score

    pair = list(test.values()), predictor.predict(list(test)).tolist()
    return f1_score(*pair, average="macro"), accuracy_score(*pair)


def _write(path: Path, texts: Sequence[str]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    return path


@click.command()
@click.option("--data", default="data/raw/tagmynews.csv", type=click.Path(path_type=Path))
@click.option("--texts", "sizes", multiple=True, default=[20_000, 200_000])
@click.option("--keys", default=200, help="How many texts to label.")
@click.option("--pause", default=0.5, help="Seconds between keys.")
def page(data: Path, sizes: tuple[int, ...], keys: int, pause: float) -> None:
    """Time the command and its page in Chromium, while the model encodes and refits."""
    with chromium() as browser:
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                truth = dict(zip(*many(data, size), strict=True))
                print(f"{size:,} texts of {data.name}", flush=True)
                _time_page(browser.new_page(), Path(folder), truth, keys, pause)


def _time_page(tab: Any, folder: Path, truth: dict[str, Any], keys: int, pause: float) -> None:
    classes = sorted(set(truth.values()))
    (listed := folder / "classes.txt").write_text("\n".join(classes), encoding="utf-8")
    given = [_write(folder / "pile.csv", list(truth)), "-o", folder / "labels.csv"]
    given += ["--classes", listed, "--no-browser", *(["--encoder", ENCODER] if ENCODER else [])]
    tab.set_default_timeout(1000 * PATIENCE)
    start, busy = time.perf_counter(), []
    with command("label", *given) as (process, url):
        tab.goto(url)
        for name, selector in [("text", "#text:not(:empty)"), ("guess", "#accept")]:
            tab.wait_for_selector(selector)
            print(f"  first {name}: {time.perf_counter() - start:.1f} s", flush=True)
        tab.evaluate(STOPWATCH)
        client, parent, peak = PageClient(url), psutil.Process(process.pid), 0
        for _ in range(keys):
            state = client("state")
            busy.append(state["model"]["busy"])
            tab.keyboard.press(str(classes.index(truth[state["text"]["text"]]) + 1))
            for _ in range(5):
                time.sleep(pause / 5)
                both = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in both))
            while len(lags := tab.evaluate("lags")) < len(busy):
                time.sleep(0.01)
        model = client("state")["model"]
    tab.close()
    median, high = np.percentile(lags, [50, 95])
    print(f"  next text: median {median:.0f} ms, 95th percentile {high:.0f}, most {max(lags):.0f}")
    print(f"  keys pressed while the model was busy: {sum(busy)} of {keys}")
    print(f"  by then it had read {model['n_read']:,} texts and {model['n_labelled']} labels")
    print(f"  peak memory of the command's processes: {peak / 1e9:.2f} GB", flush=True)


main = click.Group(commands={"replay": figures.command(replay), "page": page}, help=__doc__)

if __name__ == "__main__":
    main()
