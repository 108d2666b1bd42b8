"""Token features for Python programs."""

from typing import Any

import torch

from tokgraph.base.settings import validated
from tokgraph.encoding.runtime import Runtime
from tokgraph.encoding.stores import FeatureStore, stream_features
from tokgraph.recipes.settings import EncoderSettings
from tokgraph.tables.corpus import as_texts
from tokgraph.tokens.source import resolve_encoder


class TokenEncoder:
    """A frozen Hugging Face encoder that embeds each token.

    Parameters
    ----------
    name : a name on the Hub, or a folder
    **settings : `revision`, `layers`, `max_length`, `prefix`, `spell_emoji`, `int8`, as in a recipe

    Examples
    --------
    >>> TokenEncoder("google-bert/bert-base-uncased").encode(["a warm film"])[0].shape
    torch.Size([3, 768])
    """

    def __init__(self, name: Any, **settings: Any) -> None:
        checked = validated(EncoderSettings, {"name": str(name), **settings})
        self.spec = resolve_encoder(**checked.model_dump())

    def encode(self, texts: Any) -> list[torch.Tensor]:
        """One float32 [tokens, width] tensor per text, in order, without special tokens.

        Parameters
        ----------
        texts : a list, array or column of strings
        """
        chunks = stream_features(as_texts(texts), self.spec, Runtime.resolve(), FeatureStore())
        return [torch.from_numpy(rows).float() for chunk in chunks for rows in chunk]
