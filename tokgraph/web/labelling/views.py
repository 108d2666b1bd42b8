"""What the page is told: the state of the session, and the review list."""

from collections.abc import Iterator
from typing import Any

from tokgraph.base.wording import printable
from tokgraph.web.labelling.background import OUTPUTS, Background
from tokgraph.web.labelling.messages import Doubt
from tokgraph.web.labelling.session import Session

SKIPPED = "skipped"
PAGE_ROWS = 50


def answer_of(session: Session, key: str) -> list[str] | str | None:
    """As the page writes it: a list of classes, "skipped", or None for no answer yet."""
    if not (found := session.answers.by_key.get(key)):
        return None
    return SKIPPED if found.labels is None else list(found.labels)


def state(session: Session, background: Background) -> dict[str, Any]:
    shown, sizes, advice = session.shown(), session.sizes(), session.advice
    guess = session.guesses.get(shown.text) if shown else None
    answers = session.answers.by_key
    given = [row.labels for row in answers.values()]
    return {
        "data": session.pile.name,
        "labels": printable(session.answers.path),
        "version": session.version,
        "text": shown and {"id": shown.key, "text": shown.text, "guess": guess and guess._asdict()},
        "classes": [
            {"name": name, "description": description, "n": sizes[name]}
            for name, description in session.sidecar.classes.items()
        ],
        "several": session.sidecar.several,
        "n_labelled": len(given) - given.count(None),
        "n_none": given.count(()),
        "n_skipped": given.count(None),
        "n_left": len(session.pile.rows) - sum(key in session.pile.rows for key in answers),
        "model": {
            "exists": advice is not None,
            "busy": background.is_busy,
            "starting": background.version < 0,
            "n_labelled": advice.n_labelled if advice else 0,
            "n_read": background.n_read,
            "n_pool": background.n_pool,
            "problem": background.problem,
            "notes": advice.notes if advice else [],
        },
        "estimate": advice
        and advice.estimate
        and advice.estimate.model_dump(exclude={"per_class"}),
        "curve": [point.model_dump() for point in session.sidecar.curve],
        "outputs": {
            name: {"path": printable(background.path(name))} | background.jobs.get(name, {})
            for name in OUTPUTS
        },
    }


def review(session: Session, query: str, show: str, name: str, start: int) -> dict[str, Any]:
    """One page of the texts with all the query's words: likely mistakes, then the latest first."""
    words = query.casefold().split()
    found = list(_listed(session, show, name))
    for word in words:
        found = [(key, text) for key, text in found if word in text.casefold()]
    if show != "unlabelled":
        found.sort(key=lambda row: -doubt.suspicion if (doubt := _doubt(session, row[0])) else 0)
    rows = [
        {
            "id": key,
            "text": text,
            "answer": answer_of(session, key),
            "looks_like": doubt.labels if (doubt := _doubt(session, key)) else None,
        }
        for key, text in found[start : start + PAGE_ROWS]
    ]
    return {"rows": rows, "n": len(found)}


def _listed(session: Session, show: str, name: str) -> Iterator[tuple[str, str]]:
    answers = session.answers.by_key
    if show == "unlabelled":
        yield from ((key, row.text) for key, row in session.pile.rows.items() if key not in answers)
        return
    for key, row in reversed(answers.items()):
        kinds = {"class": name in (row.labels or ()), "none": row.labels == ()}
        if kinds.get(show, show == "all" or row.labels is None):
            yield key, row.text


def _doubt(session: Session, key: str) -> Doubt | None:
    """Only while the text still has the label that was doubted."""
    row = session.answers.by_key.get(key)
    doubt = session.advice.doubts.get(row.text) if row and session.advice else None
    return doubt if row and doubt and doubt.given == row.labels else None
