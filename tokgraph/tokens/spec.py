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
    int8: bool = False  # whether a CPU runs it in int8, unless told otherwise

    @property
    def is_local(self) -> bool:
        return self.revision.startswith("sha256:")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def of_features(self) -> dict[str, Any]:
        """What a shard records. Its precision and each row's key say the rest."""
        return {k: value for k, value in asdict(self).items() if k not in ("spell_emoji", "int8")}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "EncoderSpec":
        return cls(**{**values, "layers": tuple(values["layers"])})
