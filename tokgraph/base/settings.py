"""Checked settings: a mistyped key or a value out of range is an error that names it."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tokgraph.base.errors import TokgraphError
from tokgraph.base.wording import shortened

Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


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
    raise TokgraphError(f"{key.rstrip('.')} is {shortened(repr(fault['input']), 80)}: {expected}.")


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the values in `changes`, at any depth."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def _is_key(part: str | int) -> bool:
    # Pydantic also lists which member of a union it tried.
    return part != "int" and "[" not in str(part)
