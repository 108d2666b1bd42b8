"""How a command or a stage starts and ends. Library code uses none of this."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tokgraph.base.errors import TokgraphError, first_line
from tokgraph.base.wording import printable

# For a process that is wholly ours. oneDNN would keep 1,024 kernels, one per batch shape: 400 MB.
VARIABLES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "RAY_USAGE_STATS_ENABLED": "0",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "128",
}


@contextmanager
def exit_on_mistake() -> Iterator[None]:
    """For commands and stages: end with one line, not a traceback, where the fault is not ours."""
    try:
        yield
    except TokgraphError as error:
        sys.exit(f"Error: {printable(error)}")
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno == errno.ENOSPC:
            sys.exit("Error: the disk is full. Free some space and run this again.")
        sys.exit(f"Error: {printable(first_line(error))}")
