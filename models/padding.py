"""Batches filled up to fixed sizes, which a recorded training step needs.

The filling is whole visits and samples. No real sample reads them, and their loss has no weight.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgtool.models.batch import Bags, Batch, Visits
from kgtool.models.occlusion import modalities

Sizes = dict[str, int]
SPARE, SPARE_VISITS = 1.05, 1.2  # the spare visits hold the spare tokens


def room_for(examples: Iterable[Batch | Visits]) -> Sizes:
    """Sizes that hold these batches, and nearly all that are like them."""
    each = [_sizes(example) for example in examples]
    return {
        name: math.ceil(max(s[name] for s in each) * (SPARE_VISITS if name == "visits" else SPARE))
        + 1
        for name in each[0]
    }


def fits(batch: Batch | Visits, room: Sizes) -> bool:
    sizes = _sizes(batch)
    spare = room["visits"] - sizes["visits"]
    return all(size < room[name] for name, size in sizes.items()) and all(
        room[name] - sizes[name] <= spare * room[f"longest {name}"]
        for name in sizes
        if f"longest {name}" in room
    )


def padded(
    room: Sizes, batch: Batch | Visits, *per_row: Tensor
) -> tuple[Batch | Visits | Tensor, ...]:
    """An objective's arguments, and then the ``[rows, 1]`` weights that keep its mean loss."""
    larger = _batch(batch, room) if isinstance(batch, Batch) else _visits(batch, room)
    weight = torch.from_numpy(np.full((len(batch), 1), len(larger) / len(batch), np.float32))
    return larger, *(_with_zeros(x, len(larger), x.size(1)) for x in (*per_row, weight))


def _sizes(batch: Batch | Visits) -> Sizes:
    if isinstance(batch, Batch):
        sequences, steps = batch.sequences.shape
        return _sizes(batch.visits) | {
            "samples": len(batch),
            "sequences": sequences,
            "steps": steps,
        }
    sizes = {"visits": len(batch)}
    for name, bags in modalities(batch).items():
        sizes |= {name: len(bags.index), f"longest {name}": bags.longest}
    return sizes


def _batch(batch: Batch, room: Sizes) -> Batch:
    return Batch(
        visits=_visits(batch.visits, room),
        sequences=_with_zeros(batch.sequences, room["sequences"], room["steps"]),
        sequence_lengths=(room["steps"],) * room["sequences"],
        sequence=_with_zeros(batch.sequence, room["samples"]),
        length=_with_zeros(batch.length, room["samples"]),
        current=None if batch.current is None else _with_zeros(batch.current, room["samples"]),
    )


def _visits(visits: Visits, room: Sizes) -> Visits:
    bags = {
        name: _bags(own, room["visits"], room[name], room[f"longest {name}"])
        for name, own in modalities(visits).items()
    }
    return Visits(bags["diagnoses"], bags["drugs"], bags.get("notes"))


def _bags(bags: Bags, count: int, tokens: int, longest: int) -> Bags:
    """The real tokens are repeated and spread evenly: one long bag or one common token is slow."""
    spare, filled = count - len(bags), len(bags.index)
    ends = filled + np.arange(1, spare + 1) * (tokens - filled) // spare
    sizes = np.diff(np.concatenate([bags.ptr.numpy(), ends]))
    negated = None if bags.negated is None else np.resize(bags.negated.numpy(), tokens)
    return replace(Bags.of(np.resize(bags.index.numpy(), tokens), sizes, negated), longest=longest)


def _with_zeros(x: Tensor, *shape: int) -> Tensor:
    larger = np.zeros(shape, x.numpy().dtype)
    larger[tuple(map(slice, x.shape))] = x.numpy()
    return torch.from_numpy(larger)
