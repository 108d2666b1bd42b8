"""Few-shot classification of short texts with token graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokgraph.base.errors import TokgraphError
    from tokgraph.estimator import TokenGraphClassifier
    from tokgraph.model.predictor import Predictor
    from tokgraph.token_encoder import TokenEncoder

__all__ = ["Predictor", "TokenEncoder", "TokenGraphClassifier", "TokgraphError"]
_HOMES = {
    "Predictor": "model.predictor",
    "TokenEncoder": "token_encoder",
    "TokenGraphClassifier": "estimator",
    "TokgraphError": "base.errors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: torch takes seconds, and `tokgraph --help` does not need it.
    if name not in _HOMES:
        raise AttributeError(f"module 'tokgraph' has no attribute '{name}'")
    return getattr(import_module(f"tokgraph.{_HOMES[name]}"), name)
