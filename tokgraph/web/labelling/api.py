"""The page's files, and the JSON API behind it. Every call is a POST, so no address has a text."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, Literal, TypeVar

from pydantic import Field
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tokgraph.base.settings import Settings, validated
from tokgraph.web import server
from tokgraph.web.labelling import views
from tokgraph.web.labelling.background import Background
from tokgraph.web.labelling.session import Session

MOST_BYTES = 1_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
B = TypeVar("B", bound=Settings)


class Change(Settings):
    """`before` is the answer that the tab knew of, so that it overwrites none unseen."""

    id: str
    before: list[str] | Literal["skipped"] | None = None
    after: list[str] | Literal["skipped"] | None


class Class(Settings):
    name: str


class Renaming(Class):
    to: str
    merge: bool = False


class Mode(Settings):
    several: bool


class Search(Settings):
    query: str = Field(default="", max_length=1000)
    show: Literal["all", "class", "none", "skipped", "unlabelled"] = "all"
    name: str = ""
    start: int = Field(default=0, ge=0)


class Output(Settings):
    output: Literal["model", "predictions"]


def labelling_app(session: Session, background: Background, token: str) -> Starlette:
    """The ASGI app behind `tokgraph label`. Its files hold nothing of the user's, and are public.

    Parameters
    ----------
    session : the texts and the labels
    background : the model
    token : what the page must send to be told or to change anything
    """

    def route(name: str, kind: type[B], act: Callable[[B], Any]) -> Route:
        async def endpoint(request: Request) -> Response:
            body = validated(kind, await server.read_json(request, MOST_BYTES))
            with session.lock:
                session.refresh()
                return JSONResponse(act(body) or views.state(session, background), 200, HEADERS)

        return Route(f"/api/{name}", endpoint, methods=["POST"])

    def answer(change: Change) -> None:
        before = sorted(change.before) if isinstance(change.before, list) else change.before
        if views.answer_of(session, change.id) != before:
            raise HTTPException(409, "That text was answered elsewhere, and that answer stands.")
        if change.after is None:
            session.withdraw(change.id)
        else:
            session.answer(change.id, None if change.after == views.SKIPPED else (*change.after,))

    pages = _pages()
    calls = [
        route("state", Settings, lambda _: None),
        route("answer", Change, answer),
        route("add", Class, lambda new: session.add_class(new.name)),
        route("rename", Renaming, lambda one: session.rename_class(one.name, one.to, one.merge)),
        route("remove", Class, lambda old: session.remove_class(old.name)),
        route("mode", Mode, lambda mode: session.allow_several(mode.several)),
        route("review", Search, lambda search: views.review(session, **search.model_dump())),
        route("write", Output, lambda wanted: background.write(wanted.output)),
    ]
    return server.make_app([*pages, *calls], token, public={page.path for page in pages})


def _pages() -> list[Route]:
    routes = []
    own = (files("tokgraph.web.labelling") / "static").iterdir()
    for file in [*own, files("tokgraph") / "pages" / "style.css"]:
        if kind := TYPES.get(file.name.rpartition(".")[2]):
            path = "/" + file.name.removesuffix("index.html")
            routes.append(Route(path, Response(file.read_bytes(), 200, HEADERS, kind)))
    return routes
