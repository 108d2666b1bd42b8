"""The one error type for mistakes that a user can mend."""


class TokgraphError(ValueError):
    """Says what was expected, what was found and what to do. Shown without a traceback."""


def first_line(error: BaseException) -> str:
    """A library's error as a short cause to put in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
