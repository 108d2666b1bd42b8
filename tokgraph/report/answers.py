"""What the report opens with: the best method on each corpus, and how sure that is."""

from collections import Counter
from dataclasses import dataclass

from tokgraph.base.wording import listing
from tokgraph.report.comparison import METRICS, Comparison
from tokgraph.report.grids import TRANSDUCTIVE, Grid, Strong, tests_note
from tokgraph.report.significance import Difference

RECIPES = {
    "paper": "the method of Donabauer and Kruschwitz (2025): a frozen encoder reads the text, its "
    "tokens form a graph, and a small graph attention network classifies that",
    "default": "what tokgraph trains unless told otherwise: it builds on that paper's token graph, "
    "with a sentence encoder, a readout per class and a linear classifier beside the networks, "
    "and all labels for training",
    "accurate": "as default, with a larger sentence encoder and a masked language model beside it",
}


@dataclass
class Answer:
    corpus: str
    metric: str
    best: str
    score: float
    runner_up: str | None
    lead: Difference | None  # over the runner-up, on the splits and texts that both have
    verdict: str  # on that lead, in a few words
    sentences: list[str]

    @property
    def is_clear(self) -> bool:
        return _is_ahead(self.lead)


def find_answers(comparison: Comparison) -> list[Answer]:
    return [_answer(comparison, c) for c in comparison.corpora if comparison.run_on(c)]


def headline(answers: list[Answer]) -> str:
    if len(answers) < 2:
        return "".join(f"{one.best} scores best on {one.corpus}." for one in answers)
    (first, most), *rest = Counter(one.best for one in answers).most_common()
    others = "".join(f", {name} on {n}" for name, n in rest)
    n_clear = sum(one.is_clear for one in answers)
    return (
        f"{first} scores best on {most} of {len(answers)} corpora{others}. "
        f"The lead over the next best is significant on {n_clear or 'none'} of them."
    )


def answer_grid(comparison: Comparison, answers: list[Answer]) -> Grid:
    rows = [
        [one.corpus, Strong(one.best), f"{one.score:.3f}", one.runner_up or ""]
        + [f"{100 * one.lead.mean:+.1f}" if one.lead else "", one.verdict]
        for one in answers
    ]
    metrics = dict.fromkeys(METRICS[one.metric] for one in answers)
    notes = [
        "The best has the highest mean. Its lead is in points, on the splits and texts that it "
        "shares with the next best, and so can differ from the gap between their means.",
        tests_note(one.lead for one in answers),
        *[TRANSDUCTIVE] * any("†" in cell for row in rows for cell in row),
        *(f"{name} is {meaning}." for name, meaning in recipe_meanings(comparison).items()),
    ]
    header = ["Corpus", "Best", " or ".join(metrics), "Next best", "Lead", "Verdict"]
    return Grid("The best method on each corpus", header, rows, notes)


def recipe_meanings(comparison: Comparison) -> dict[str, str]:
    other = "another of tokgraph's recipes, as params.yaml sets it"
    return {name: RECIPES.get(name, other) for name in comparison.recipes}


def _answer(comparison: Comparison, corpus: str) -> Answer:
    metric = comparison.main_metric(corpus)
    best, *rest = comparison.ranked([corpus], metric)
    score, name = comparison.mean(corpus, best, metric), comparison.title(best)
    if not rest:
        return Answer(corpus, metric, name, score, None, None, "no rival", [])
    leads = {key: comparison.difference(corpus, best, key, metric) for key in rest}
    lead, rival = leads.pop(rest[0]), comparison.title(rest[0])
    its_score = comparison.mean(corpus, rest[0], metric)
    verdict, sentences = "not tested", [f"Next is {rival} ({its_score:.3f})."]
    if lead:
        verdict = "significant" if lead.significant else "not significant"
        gap = f"{abs(100 * lead.mean):.1f} points {'behind' if lead.mean < 0 else 'ahead of'}"
        where = "It is"
        if abs(lead.mean - (score - its_score)) > 1e-6:
            where = "On the splits and texts that they share, it is"
        sentences = [f"{where} {gap} {rival} ({its_score:.3f}); p = {lead.p:.2g}."]
        if lead.significant and lead.mean < 0:
            verdict = "significantly behind"
        if lead.unit == "texts":
            verdict += " on one split"
    level = [comparison.title(key) for key, test in leads.items() if not _is_ahead(test)]
    if level and _is_ahead(lead):  # a method that scores less can be less steady too
        sentences.append(f"It is not shown to beat {listing(level, 4)}.")
    return Answer(corpus, metric, name, score, rival, lead, verdict, sentences)


def _is_ahead(lead: Difference | None) -> bool:
    return bool(lead and lead.significant and lead.mean > 0)
