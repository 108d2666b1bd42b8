"""SetFit behind a handler as people write one: a call of `predict` for each request."""

from pathlib import Path

import click
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from tokgraph.baselines.setfit import new_model
from tokgraph.model.storage import load_model
from tokgraph.web import server


def plain_app(model_folder: Path) -> Starlette:
    """On the encoder and classes of one of our models. Tuning would not change its speed."""
    ours = load_model(model_folder)
    model, prefix = new_model(ours.encoder, "cpu"), ours.encoder.prefix
    names = list(map(str, ours.classes))
    model.model_head.fit(model.encode(names), names)

    def answer(text: str) -> JSONResponse:
        return JSONResponse({"label": str(model.predict([prefix + text])[0])})

    # What FastAPI does with `async def`, and with `def`.
    async def in_turn(request: Request) -> JSONResponse:
        return answer((await request.json())["inputs"])

    async def in_threads(request: Request) -> JSONResponse:
        return await run_in_threadpool(answer, (await request.json())["inputs"])

    routes = [Route(f"/{one.__name__}", one, methods=["POST"]) for one in (in_turn, in_threads)]
    return Starlette(routes=routes)


@click.command()
@click.argument("model_folder", type=click.Path(path_type=Path))
@click.option("--port", default=0)
def main(model_folder: Path, port: int) -> None:
    with server.listen(server.LOOPBACK, port) as listener:
        app = plain_app(model_folder)
        print(server.address(listener), flush=True)
        server.run(app, listener)


if __name__ == "__main__":
    main()
