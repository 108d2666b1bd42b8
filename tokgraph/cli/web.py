"""The commands that start a server."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tokgraph.base.errors import TokgraphError
from tokgraph.cli import shared
from tokgraph.web.limits import Limits

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, help="8000, or 0 for any that is free."
)


def _limit(name: str, meaning: str) -> Callable[[Any], Any]:
    default = getattr(Limits, name)
    meaning = f"{meaning}  [default: {default}]"
    return click.option(
        f"--max-{name}", name, type=click.IntRange(1), default=default, metavar="N", help=meaning
    )


@click.command()
@shared.model_argument
@click.option("--host", default="127.0.0.1", help="Any but this machine's needs an API key.")
@port_option
@click.option(
    "--api-key",
    envvar="TOKGRAPH_API_KEY",
    metavar="KEY",
    help="What callers must send as a bearer token. TOKGRAPH_API_KEY keeps it out of `ps`.",
)
@_limit("body", "Bytes in a request; more get 413.")
@_limit("batch", "Texts in a request; more get 413.")
@_limit("queue", "Texts that may wait; more get 429.")
@shared.encoder_copy
def serve(
    model_folder: Path,
    host: str,
    port: int,
    api_key: str | None,
    encoder: Path | None,
    **limits: int,
) -> None:
    """Answer POST /predict with a model or an export.

    The body is {"inputs": "a text"}, or has a list of texts. There are also /health, /info and
    /metrics.
    """
    from tokgraph.web import server
    from tokgraph.web.serving import serving_app

    checked, key = Limits(**limits), (api_key or "").strip()
    if not key and not server.is_loopback(host):
        raise TokgraphError(
            f'--host "{host}" lets other machines in, so it needs a key. Set TOKGRAPH_API_KEY to '
            "a long random one."
        )
    with server.listen(host, port) as listener:
        predictor = shared.load_predictor(model_folder, encoder)
        predictor.run(["a"])  # so that the first caller does not wait for the encoder
        app = serving_app(predictor, key, checked)
        shared.say([f"Serving {model_folder} at {server.address(listener)}/predict"])
        server.run(app, listener)


COMMANDS: list[click.Command] = [serve]
