"""The record of exactly which encoder, used how, made a set of features."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    revision: str  # a Hub commit, or "sha256:..." over a local folder's files
    layers: tuple[int, ...]  # 0 is the embedding layer
    max_length: int
    prefix: str
    width: int  # of one token's features: the hidden size times the number of layers
    spell_emoji: bool = False  # whether symbols that the vocabulary lacks become their names

    @property
    def is_local(self) -> bool:
        return self.revision.startswith("sha256:")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def of_features(self) -> dict[str, Any]:
        """What a shard records. How texts became tokens is in each row's key."""
        return {name: value for name, value in asdict(self).items() if name != "spell_emoji"}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "EncoderSpec":
        return cls(**{**values, "layers": tuple(values["layers"])})
