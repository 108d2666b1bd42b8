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

    @property
    def is_local(self) -> bool:
        return self.revision.startswith("sha256:")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "EncoderSpec":
        return cls(**{**values, "layers": tuple(values["layers"])})
