"""Dataclasses of tensors, which move to a device as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tensors:
    def to(self, device: torch.device) -> Self:
        """Copy to the ``device`` without waiting for it."""
        return replace(self, **{f.name: move(getattr(self, f.name), device) for f in fields(self)})


def move(value: Any, device: torch.device) -> Any:
    """``value`` with every tensor in it on the ``device``."""
    if isinstance(value, Tensor):
        pinned = value.pin_memory() if device.type == "cuda" and value.is_cpu else value
        return pinned.to(device, non_blocking=True)
    if isinstance(value, list):
        return [move(item, device) for item in value]
    if isinstance(value, dict):
        return {name: move(item, device) for name, item in value.items()}
    return value.to(device) if isinstance(value, Tensors) else value


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Every tensor that ``move`` would move in ``value``, in a fixed order."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Tensors):
        yield from tensors_in([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
