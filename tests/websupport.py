"""Ways to start the servers on loopback, and to call them."""

import http.client
import json
import re
import signal
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from support import start

from tokgraph.web import server

PATIENCE = 120  # seconds; only a failure waits this long


@contextmanager
def running(app):
    """The app's address, while a thread serves it."""
    with server.listen(server.LOOPBACK, 0) as listener:
        instance = server.make_server(app)
        thread = threading.Thread(target=instance.run, args=([listener],), daemon=True)
        url = server.address(listener)
        thread.start()
        try:
            yield url
        finally:
            instance.should_exit = True
            thread.join(PATIENCE)


@contextmanager
def command(*arguments, port=0, **variables):
    """A `tokgraph` command's process, and the address that it prints."""
    program = sys.executable, "-c", "from tokgraph.cli import main; main()"
    with start(*program, *arguments, "--port", port, **variables) as process:
        try:
            said = ""
            while not (found := re.search(r"http://\S+", said)):
                said += (line := process.stdout.readline())
                assert line, said
            yield process, found[0]
        finally:
            process.send_signal(signal.SIGKILL)


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)


def call(url, body=None, **headers):
    """The status, and the answer as JSON or else as text. A body makes it a POST."""
    connection, parts = connect(url), urlsplit(url)
    data = json.dumps(body) if isinstance(body, dict | list) else body
    try:
        connection.request("GET" if body is None else "POST", parts.path, data, headers)
        answer = connection.getresponse()
        is_json = answer.headers["content-type"] == "application/json"
        return answer.status, json.load(answer) if is_json else answer.read().decode()
    finally:
        connection.close()


def until(condition):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
