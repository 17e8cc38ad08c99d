"""Batches filled up to fixed sizes, which a recorded training step needs.

The filling is whole visits and samples. No real sample reads them, and their loss has no weight.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits

Shapes = dict[str, int]
SPARE = 1.05
SPARE_VISITS = 1.2  # the spare visits hold the spare tokens


def padded_shapes(examples: Iterable[Batch | Visits]) -> Shapes:
    """Sizes that hold the batches in ``examples``, and nearly all that are like them."""
    each = [_sizes(example) for example in examples]
    shapes = {}
    for name in each[0]:
        spare = SPARE_VISITS if name == "visits" else SPARE
        shapes[name] = math.ceil(max(sizes[name] for sizes in each) * spare) + 1
    return shapes


def fits(batch: Batch | Visits, shapes: Shapes) -> bool:
    """Whether ``batch`` can be padded to ``shapes``."""
    sizes = _sizes(batch)
    spare = shapes["visits"] - sizes["visits"]
    return all(size < shapes[name] for name, size in sizes.items()) and all(
        shapes[name] - sizes[name] <= spare * shapes[f"longest {name}"]
        for name in sizes
        if f"longest {name}" in shapes
    )


def padded(
    shapes: Shapes, batch: Batch | Visits, *per_row: Tensor
) -> tuple[Batch | Visits | Tensor, ...]:
    """An objective's arguments, and then the ``[rows, 1]`` weights that keep its mean loss.

    Args:
        shapes: What to pad to.
        batch: The first argument.
        per_row: The others, each with a row per sample or visit.
    """
    larger = _batch(batch, shapes) if isinstance(batch, Batch) else _visits(batch, shapes)
    weight = torch.from_numpy(np.full((len(batch), 1), len(larger) / len(batch), np.float32))
    return larger, *(_with_zeros(x, len(larger)) for x in (*per_row, weight))


def _sizes(batch: Batch | Visits) -> Shapes:
    if isinstance(batch, Batch):
        sequences, steps = batch.sequences.shape
        own = {"samples": len(batch), "sequences": sequences, "steps": steps}
        return _sizes(batch.visits) | own
    sizes = {"visits": len(batch)}
    for name, bags in batch.bags.items():
        sizes |= {name: len(bags.index), f"longest {name}": bags.longest}
    return sizes


def _batch(batch: Batch, shapes: Shapes) -> Batch:
    samples = shapes["samples"]
    return Batch(
        visits=_visits(batch.visits, shapes),
        sequences=_with_zeros(batch.sequences, shapes["sequences"], shapes["steps"]),
        sequence_lengths=(shapes["steps"],) * shapes["sequences"],
        sequence=_with_zeros(batch.sequence, samples),
        length=_with_zeros(batch.length, samples),
        current=None if batch.current is None else _with_zeros(batch.current, samples),
        features=_with_zeros(batch.features, samples),
    )


def _visits(visits: Visits, shapes: Shapes) -> Visits:
    bags = {
        name: _bags(own, shapes["visits"], shapes[name], shapes[f"longest {name}"])
        for name, own in visits.bags.items()
    }
    return Visits(bags, _with_zeros(visits.elapsed, shapes["visits"]))


def _bags(bags: Bags, count: int, tokens: int, longest: int) -> Bags:
    """The real tokens are repeated and spread evenly: one long bag or one common token is slow."""
    spare = count - len(bags)
    filled = len(bags.index)
    ends = filled + np.arange(1, spare + 1) * (tokens - filled) // spare
    sizes = np.diff(np.concatenate([bags.ptr.numpy(), ends]))
    if not filled:
        bags += Bags.of(np.zeros(1, np.int64), np.ones(1, np.int64))
    return replace(bags.take(np.arange(tokens) % len(bags.index), sizes), longest=longest)


def _with_zeros(x: Tensor, *leading: int) -> Tensor:
    larger = np.zeros((*leading, *x.shape[len(leading) :]), x.numpy().dtype)
    larger[tuple(map(slice, x.shape))] = x.numpy()
    return torch.from_numpy(larger)
