"""How much `serve` takes on. Apart from the server, so that `--help` need not import that."""

from dataclasses import dataclass

from tokgraph.base.errors import TokgraphError


@dataclass(frozen=True)
class Limits:
    """Above the first two a request gets 413, and above the last 429.

    Parameters
    ----------
    body : bytes in a request
    batch : texts in a request, and in one run of the model
    queue : texts that may wait for the model
    """

    body: int = 2_000_000
    batch: int = 256
    queue: int = 1024

    def __post_init__(self) -> None:
        if self.queue < self.batch:
            raise TokgraphError(
                f"A queue of {self.queue:,} texts has no room for a request of {self.batch:,}. "
                "Raise --max-queue or lower --max-batch."
            )
