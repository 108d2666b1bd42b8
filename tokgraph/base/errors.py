"""The one error type for mistakes that a user can mend."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class TokgraphError(ValueError):
    """Says what was expected, what was found and what to do. Shown without a traceback."""


def first_line(error: BaseException) -> str:
    """A library's error as a short cause to put in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def exit_on_mistake() -> Iterator[None]:
    """For commands and stages: end with one line, not a traceback, where the fault is not ours."""
    try:
        yield
    except TokgraphError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno == errno.ENOSPC:
            sys.exit("Error: the disk is full. Free some space and run this again.")
        sys.exit(f"Error: {first_line(error)}")
