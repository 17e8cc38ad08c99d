"""Visits and samples with some of their tokens taken out."""

from dataclasses import replace

import numpy as np
import torch

from kgtool.models.batch import MODALITIES, Bags, Batch, Visits
from kgtool.ragged import Array, offsets, owners, ranges


def modalities(visits: Visits) -> dict[str, Bags]:
    """Tokens are numbered through these in turn."""
    return {name: bags for name in MODALITIES if (bags := getattr(visits, name)) is not None}


def token_visits(visits: Visits) -> Array:
    """The visit of every token."""
    return np.concatenate([bags.owner.numpy() for bags in modalities(visits).values()])


def copy_visits(visits: Visits, rows: Array, removed: Array) -> Visits:
    """A copy of visit ``rows[i]`` for each i, less the (i, token) pairs in ``removed``."""
    total, first, copies, places = len(token_visits(visits)), 0, {}, {}
    gone = removed[:, 0] * total + removed[:, 1]
    for name, bags in modalities(visits).items():
        sizes = bags.sizes.numpy()[rows]
        copy, token = owners(sizes), ranges(bags.ptr.numpy()[rows], sizes)
        kept = ~np.isin(copy * total + first + token, gone)
        copy, token = places[name] = copy[kept], token[kept]
        negated = None if bags.negated is None else bags.negated.numpy()[token]
        copies[name] = Bags.of(
            bags.index.numpy()[token], np.bincount(copy, minlength=len(rows)), negated
        )
        first += len(bags.index)
    reasons = None if visits.reasons is None else _copy_reasons(visits.reasons, places, total)
    return Visits(copies["diagnoses"], copies["drugs"], copies.get("notes"), reasons)


def without_each(batch: Batch, removals: list[Array]) -> Batch:
    """A batch's one sample, once without each set of tokens. Only changed visits are copied."""
    count, visit_of = len(batch.visits), token_visits(batch.visits)
    variant, token = owners(np.array([len(each) for each in removals])), np.concatenate(removals)
    changed, copy = np.unique(variant * count + visit_of[token], return_inverse=True)
    row = np.tile(np.arange(count), len(removals))
    row[changed] = count + np.arange(len(changed))
    rows = torch.from_numpy(row).view(len(removals), count)
    sources = np.concatenate([np.arange(count), changed % count])
    return replace(
        batch,
        visits=copy_visits(batch.visits, sources, np.stack([count + copy, token], 1)),
        sequences=rows[:, batch.sequences[0]],
        sequence_lengths=batch.sequence_lengths * len(removals),
        sequence=torch.arange(len(removals)),
        length=batch.length.repeat(len(removals)),
        current=None if batch.current is None else rows[:, batch.current[0]],
    )


def _copy_reasons(reasons: Bags, places: dict[str, tuple[Array, Array]], total: int) -> Bags:
    (copy, drug), diagnoses = (
        places["drugs"],
        places["diagnoses"][0] * total + places["diagnoses"][1],
    )
    sizes = reasons.sizes.numpy()[drug]
    wanted = (
        np.repeat(copy, sizes) * total
        + reasons.index.numpy()[ranges(reasons.ptr.numpy()[drug], sizes)]
    )
    kept = np.isin(wanted, diagnoses)
    return Bags.of(diagnoses.searchsorted(wanted[kept]), np.diff(offsets(kept)[offsets(sizes)]))
