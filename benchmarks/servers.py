"""Starting the servers on loopback and calling them, for the benchmarks and the tests."""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import psutil
from starlette.types import ASGIApp

from tokgraph.web import server

PATIENCE = 300  # seconds; only a failure waits this long
TOKGRAPH = "-c", "from tokgraph.cli import main; main()"
BROWSERS = "chromium", "chromium-browser", "google-chrome"
NO_BROWSER = "no Chromium on PATH; on Debian, `apt-get install chromium`"
QUIET = "--disable-background-networking", "--disable-component-update", "--disable-sync"
T = TypeVar("T")


@contextmanager
def running(app: ASGIApp) -> Iterator[str]:
    """The app's address, while a thread serves it."""
    with server.listen(server.LOOPBACK, 0) as listener:
        instance, url = server.make_server(app), server.address(listener)
        thread = threading.Thread(target=instance.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            instance.should_exit = True
            thread.join(PATIENCE)


@contextmanager
def command(
    *arguments: object, port: int = 0, program: tuple[str, ...] = TOKGRAPH, **variables: str
) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A command's process, and the address that it prints. It is killed afterwards."""
    with subprocess.Popen(
        [sys.executable, *program, *map(str, arguments), "--port", str(port)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            said = ""
            while not (found := re.search(r"http://127\S+", said)):
                if not (line := process.stdout and process.stdout.readline()):
                    raise RuntimeError(said)
                said += line
            yield process, found[0]
        finally:
            process.kill()


def have_ended(processes: Iterable[psutil.Process]) -> bool:
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)


def call(url: str, body: Any = None, **headers: str) -> tuple[int, Any]:
    """The status, and the answer as JSON or else as text. A body makes it a POST."""
    connection, data = connect(url), json.dumps(body) if isinstance(body, dict | list) else body
    try:
        connection.request("GET" if body is None else "POST", urlsplit(url).path, data, headers)
        answer = connection.getresponse()
        is_json = answer.headers["content-type"] == "application/json"
        return answer.status, json.load(answer) if is_json else answer.read().decode()
    finally:
        connection.close()


def until(condition: Callable[[], T]) -> T:
    """The condition's value, once it is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return value


class PageClient:
    """Calls the labelling page's API as the page does. `url` has the token after a #."""

    def __init__(self, url: str) -> None:
        self.base, _, self.token = url.partition("/#")

    def send(self, path: str, /, **body: Any) -> tuple[int, Any]:
        return call(f"{self.base}/api/{path}", body, Authorization=f"Bearer {self.token}")

    def __call__(self, path: str, /, **body: Any) -> Any:
        status, answer = self.send(path, **body)
        if status != 200:
            raise RuntimeError(answer["error"])
        return answer

    def settled(self) -> Any:
        """The state, once the model has caught up."""
        until(lambda: not self("state")["model"]["busy"])
        return self("state")

    def write(self, output: str) -> dict[str, str]:
        """Press one of the two buttons, and wait for the outcome."""
        self("write", output=output)
        until(lambda: self("state")["outputs"][output]["state"] != "busy")
        return self("state")["outputs"][output]


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


@contextmanager
def chromium() -> Iterator[Any]:
    """The system's, headless, as a Playwright browser."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [*QUIET, "--disable-gpu", "--disable-quic", "--no-first-run"]
        with playwright.chromium.launch(executable_path=find_browser(), args=flags) as browser:
            yield browser
