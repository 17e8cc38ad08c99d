"""The base of every model's and task's options, and the types of their numbers."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kgtool.errors import KgtoolError

Count = Annotated[int, Field(ge=0, le=10**9)]
Size = Annotated[int, Field(ge=1, le=10**9)]
Width = Annotated[int, Field(ge=1, le=16_384)]
Amount = Annotated[float, Field(ge=0, le=10**9)]
Probability = Annotated[float, Field(ge=0, le=0.99)]
Checked = TypeVar("Checked", bound=BaseModel)


class Options(BaseModel):
    """Frozen and checked settings. Each has a default, and one that is ``Options`` is a table."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def validated(kind: type[Checked], values: Mapping[str, Any], subject: str) -> Checked:
    """A ``kind`` with these ``values``. The message for a wrong one starts with ``subject``."""
    try:  # as JSON, a list passes for a tuple, and no text for a number
        return kind.model_validate_json(json.dumps(values, default=_plain), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(part for part in first["loc"] if isinstance(part, str))
        _, should, rule = first["msg"].partition("should")
        rule = should + rule if should else f"is refused ({first['msg']})"
        rule = rule.partition(" after validation")[0].replace("a valid array", "a list")
        raise KgtoolError(f"{subject} {path} {rule}, not {first['input']!r}.") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
