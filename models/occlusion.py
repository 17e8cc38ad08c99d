"""Visits and samples with some of their tokens taken out. Tokens are numbered bags after bags."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits
from kgtool.ragged import Array, offsets, owners, ranges


class _Kept(NamedTuple):
    """The tokens of one modality that stay: each one's copy, and its place in the original."""

    copy: Array
    token: Array


def token_visits(visits: Visits) -> Array:
    """The row among ``visits`` of every token."""
    return np.concatenate([bags.owner.numpy() for bags in visits.bags.values()])


def copy_visits(visits: Visits, rows: Array, removed: Array) -> Visits:
    """A copy of row ``rows[i]`` of ``visits`` for each i, less the (i, token) pairs ``removed``."""
    total = len(token_visits(visits))
    gone = removed[:, 0] * total + removed[:, 1]
    first = 0
    kept = {}
    copies = {}
    for name, bags in visits.bags.items():
        sizes = bags.sizes.numpy()[rows]
        copy = owners(sizes)
        token = ranges(bags.ptr.numpy()[rows], sizes)
        stays = ~np.isin(copy * total + first + token, gone)
        kept[name] = _Kept(copy[stays], token[stays])
        copies[name] = bags.take(token[stays], np.bincount(copy[stays], minlength=len(rows)))
        first += len(bags.index)
    reasons = None
    if visits.reasons is not None:
        reasons = _copy_reasons(visits.reasons, kept["diagnoses"], kept["drugs"], total)
    return Visits(copies, visits.elapsed[rows], reasons)


def without_each(batch: Batch, removals: list[Array]) -> Batch:
    """The one sample of ``batch``, once without each set of tokens in ``removals``.

    Only the visits that change are copied.
    """
    count = len(batch.visits)
    variants = len(removals)
    variant = owners(np.array([len(each) for each in removals]))
    token = np.concatenate(removals)
    changed, copy = np.unique(
        variant * count + token_visits(batch.visits)[token], return_inverse=True
    )
    row = np.tile(np.arange(count), variants)
    row[changed] = count + np.arange(len(changed))
    rows = torch.from_numpy(row).view(variants, count)
    sources = np.concatenate([np.arange(count), changed % count])
    return replace(
        batch,
        visits=copy_visits(batch.visits, sources, np.stack([count + copy, token], 1)),
        sequences=rows[:, batch.sequences[0]],
        sequence_lengths=batch.sequence_lengths * variants,
        sequence=torch.arange(variants),
        length=batch.length.repeat(variants),
        current=None if batch.current is None else rows[:, batch.current[0]],
        features=batch.features.expand(variants, -1),
    )


def _copy_reasons(reasons: Bags, diagnoses: _Kept, drugs: _Kept, total: int) -> Bags:
    remaining = diagnoses.copy * total + diagnoses.token
    sizes = reasons.sizes.numpy()[drugs.token]
    reason = reasons.index.numpy()[ranges(reasons.ptr.numpy()[drugs.token], sizes)]
    wanted = np.repeat(drugs.copy, sizes) * total + reason
    stays = np.isin(wanted, remaining)
    return Bags.of(remaining.searchsorted(wanted[stays]), np.diff(offsets(stays)[offsets(sizes)]))
