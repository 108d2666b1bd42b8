"""What a recipe can set. A mistyped key or a value out of range is an error that names it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from tokgraph.base.errors import TokgraphError

Layer = int | Annotated[str, Field(pattern=r"^(100|\d?\d)%$")]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class EncoderSettings(Settings):
    name: str = Field(min_length=1)
    revision: str | None = None
    layers: list[Layer] = Field(default=[-1], min_length=1)
    max_length: int = Field(default=128, ge=8, le=8192)
    prefix: str | None = None  # None: the one that the encoder was trained with


class GraphSettings(Settings):
    n_hops: int = Field(default=1, ge=0, le=64)


class TrainSettings(Settings):
    method: Literal["holdout", "crossfit"] = "holdout"
    conv: Literal["gat", "gcn", "sage"] = "gat"
    layers: int = Field(default=2, ge=0, le=16)
    hidden: int = Field(default=128, ge=1, le=4096)
    heads: int = Field(default=1, ge=1, le=64)
    readout: Literal["mean", "mean_max"] = "mean"
    dropout: Share = 0.5
    input_dropout: Share = 0.0
    node_dropout: Share = 0.0
    learning_rate: float = Field(default=5e-5, gt=0, le=1)
    epochs: int = Field(default=200, ge=1)
    batch_size: int = Field(default=8, ge=1)
    # These apply to crossfit alone.
    folds: int = Field(default=4, ge=2, le=20)
    class_names: bool = False
    unlabelled: bool = False

    @field_validator("class_names", "unlabelled")
    @classmethod
    def _usable(cls, wanted: bool, info: ValidationInfo) -> bool:
        if wanted and info.data.get("method") != "crossfit":
            raise ValueError("should be false unless train.method is crossfit, as in default")
        return wanted


class Recipe(Settings):
    preset: str  # the one that it started from
    encoder: EncoderSettings
    graph: GraphSettings = GraphSettings()
    train: TrainSettings = TrainSettings()


S = TypeVar("S", bound=Settings)


def validated(kind: type[S], values: Any, where: str = "") -> S:
    """`where` is the start of the key's full name, such as "params.yaml: recipes.paper."."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = where + ".".join(str(part) for part in fault["loc"] if _is_key(part))
    if fault["type"] == "extra_forbidden":
        raise TokgraphError(f"{key} is not a setting. Check its spelling.")
    if fault["type"] == "missing":
        raise TokgraphError(f"{key} is missing.")
    expected = fault["msg"].replace("Input should", "should").removeprefix("Value error, ")
    raise TokgraphError(f"{key.rstrip('.')} is {fault['input']!r}: {expected}.")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the values in `changes`, at any depth."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def _is_key(part: str | int) -> bool:
    # Pydantic also lists which member of a union it tried.
    return part not in ("int", "[key]")
