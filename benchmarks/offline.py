"""Running a server in a network namespace that has only loopback. Linux only."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from benchmarks import servers

ISOLATED = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
BECOME = "-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"  # another Python's program


def can_isolate() -> bool:
    if not (shutil.which("unshare") and shutil.which("ip")):
        return False
    return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0


def serve_offline(command: list[str], text: str, **variables: str) -> Any:
    """Start `command` in a new namespace, with a client beside it, and return the text's answer."""
    client = [*ISOLATED, sys.executable, "-m", "benchmarks.offline"]
    job, root = json.dumps([command, text, variables]), Path(__file__).parent.parent
    return json.loads(subprocess.check_output(client, input=job, text=True, cwd=root))


def _ask(command: list[str], text: str, variables: dict[str, Any]) -> Any:
    with servers.command(*command, program=BECOME, **variables) as (_, url):
        return servers.call(urljoin(url, "/predict"), {"inputs": text})[1]


if __name__ == "__main__":
    print(json.dumps(_ask(*json.load(sys.stdin))))
