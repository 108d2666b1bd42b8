"""What `serve` and `label` share: the socket, who may ask, reading JSON, and errors."""

import asyncio
import hmac
import ipaddress
import json
import logging
import os
import signal
import socket
import traceback
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import printable

LOOPBACK = "127.0.0.1"
BODY_SECONDS = 30  # for a request's body to arrive
GRACE_SECONDS = 60  # for the requests in hand to finish, after a signal to stop
HUNG_UP = 499  # nginx's status for a client that left; it is counted, and reaches nobody
log = logging.getLogger("tokgraph.web")


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Taken before the model loads, so that a busy port is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise TokgraphError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another; port 0 takes any "
            "that is free."
        ) from None
    # Connections inherit this. Without it an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,  # an address can hold a text
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Answer until SIGTERM or Ctrl+C, finish the requests in hand, and return."""
    server = make_server(app)
    with ExitStack() as stack:
        # uvicorn raises the signal again once it has stopped, which would look like a failure.
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        server.run([listener])


def make_app(
    routes: Sequence[Route], key: str | None, public: Collection[str], any_host: bool = False
) -> Starlette:
    """An app behind a `Guard`, whose errors are `{"error": "..."}`."""
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, key, public, any_host)],
        exception_handlers=dict.fromkeys([HTTPException, TokgraphError], _refused),
    )


class Guard:
    """Turns away other sites' pages and callers without the key, and keeps texts out of logs.

    A page of another site can send requests to this machine. Its browser then names that site in
    Origin, or in Host if the site has pointed its own name here (DNS rebinding).
    """

    def __init__(
        self, app: ASGIApp, key: str | None, public: Collection[str], any_host: bool
    ) -> None:
        self.app, self.public, self.any_host = app, public, any_host
        self.key = key.encode() if key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await (self._refusal(scope) or self.app)(scope, receive, send)
        except Exception as error:
            log_failure(error)
            await failure(500, "The server failed; its log says where.")(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self.any_host and not is_loopback(_hostname(host)):
            return failure(403, "This server answers only as localhost or 127.0.0.1.")
        if origin is not None and origin.partition("://")[2] != host:
            return failure(403, "This server does not answer other sites' pages.")
        if self.key and scope["path"] not in self.public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode("latin-1"), self.key)
            if scheme.lower() != "bearer" or not is_right:
                problem = "The key is missing or wrong. Send `Authorization: Bearer KEY`."
                return failure(401, problem, {"WWW-Authenticate": "Bearer"})
        return None


def log_failure(error: BaseException) -> None:
    """With its place but not its message, which may quote a text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("Failed with %s at\n%s", type(error).__name__, frames)


def failure(status: int, message: str, headers: Any = None) -> Response:
    return JSONResponse({"error": printable(message)}, status, headers)


async def read_json(request: Request, most_bytes: int) -> dict[str, Any]:
    """The request's JSON object. No more than the limit is ever held."""
    too_large = HTTPException(413, f"The body is over {most_bytes:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                if len(body) + len(chunk) > most_bytes:
                    raise too_large
                body += chunk
        found = json.loads(body)
    except TimeoutError:
        late = f"The body did not arrive within {BODY_SECONDS} s."
        raise HTTPException(408, late, {"Connection": "close"}) from None
    except ClientDisconnect:
        raise HTTPException(HUNG_UP, "The client left.") from None
    except (ValueError, RecursionError) as error:
        cause = f": {error}" if isinstance(error, json.JSONDecodeError) else " in UTF-8"
        raise HTTPException(400, f"The body is not JSON{cause}.") from None
    if not isinstance(found, dict):
        raise TokgraphError("The body should be a JSON object, in { and }.")
    return found


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail, error.headers)
    return failure(422, str(error))


def _hostname(header: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""
