"""A task's samples, each cut to what was known when it is predicted."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from kgtool.data.inputs import Inputs
from kgtool.models.batch import Batch
from kgtool.ragged import Array, offsets, owners, ranges


@dataclass(frozen=True)
class Timing:
    """A task's prediction points, and what their samples see. Most tasks have one for each visit.

    Attributes:
        visit: Each point's own visit, in rising order.
        time: When each is predicted.
        until: The latest moment that each sees. It is later than ``time`` only within that date.
        current: The modalities of a sample's own visit that it sees, as far as they are known.
        uncut: Those of them that it sees whole, whatever the time.
        anytime: Under any protocol, a history is all earlier visits, as far as they are known.
    """

    visit: Array
    time: Array
    until: Array
    current: tuple[str, ...]
    uncut: tuple[str, ...]
    anytime: bool


@dataclass(frozen=True)
class Samples:
    """Sample ``i`` is the task's ``point[i]``, at ``time[i]`` in or after ``visit[i]``.

    Its history is the ``views`` at ``history[start[i]:start[i] + length[i]]``. Samples whose
    histories are prefixes of one another have the same start. ``labels`` has a row for each point.
    """

    inputs: Inputs
    labels: scipy.sparse.csr_array
    point: Array
    visit: Array
    time: Array
    views: Array
    history: Array
    start: Array
    length: Array
    current: Array | None

    def __len__(self) -> int:
        return len(self.visit)

    @property
    def patient(self) -> Array:
        """Each sample's."""
        return np.asarray(self.inputs.cohort.patient[self.visit])

    def by_patient(self) -> list[Array]:
        """The rows of each patient's samples."""
        changes = np.flatnonzero(np.diff(self.patient)) + 1
        return np.split(np.arange(len(self)), changes) if len(self) else []

    def truth(self, rows: Array) -> Tensor:
        """``[rows, labels]``: 1 where one of the samples ``rows`` has the label, and else 0."""
        return torch.from_numpy(self.labels[self.point[rows]].toarray()).float()

    def visits_read(self, rows: Array) -> Array:
        """The cohort's visit behind each of the visits of ``batch(rows)``."""
        used = self._views_read(rows)
        return np.asarray(self.views[used, 0] if len(used) else self.visit[rows[:1]])

    def batch(self, rows: Array) -> Batch:
        """What the samples ``rows`` may see."""
        starts, sequence = np.unique(self.start[rows], return_inverse=True)
        lengths = np.zeros(len(starts), np.int64)
        np.maximum.at(lengths, sequence, self.length[rows])
        longest_first = np.argsort(-lengths, kind="stable")
        lengths = lengths[longest_first]
        past = self.history[ranges(starts[longest_first], lengths)]

        used = self._views_read(rows)
        sequences = np.zeros((len(starts), max(lengths[0], 1)), np.int64)
        steps = ranges(np.zeros_like(lengths), lengths)
        sequences[owners(lengths), steps] = used.searchsorted(past)
        own = None if self.current is None else used.searchsorted(self.current[rows])
        views = self.views[used] if len(used) else np.zeros((1, self.views.shape[1]), np.int64)
        return Batch(
            visits=self.inputs.visits(views),
            sequences=torch.from_numpy(sequences),
            sequence_lengths=tuple(lengths.tolist()),
            sequence=torch.from_numpy(np.argsort(longest_first)[sequence]),
            length=torch.from_numpy(self.length[rows]),
            current=None if own is None else torch.from_numpy(own),
            features=torch.from_numpy(self.inputs.features[self.visit[rows]]),
        )

    def _views_read(self, rows: Array) -> Array:
        """The distinct views that these samples see, in order."""
        past = self.history[ranges(self.start[rows], self.length[rows])]
        return np.union1d(past, past[:0] if self.current is None else self.current[rows])


def samples_of(
    inputs: Inputs,
    timing: Timing,
    labels: scipy.sparse.csr_array,
    point: Array,
    *,
    any_order: bool = False,
) -> Samples:
    """The samples of some prediction points.

    Args:
        inputs: The cohort, as the model reads it.
        timing: What they see.
        labels: ``[points, labels]`` for the whole cohort.
        point: The rows to predict, in rising order.
        any_order: The history is all the patient's other visits, for those without an order.
    """
    cohort = inputs.cohort
    visit = timing.visit[point]
    time = timing.until[point]
    sizes = (cohort.end[visit] if any_order else visit) - cohort.first[visit]
    sample = owners(sizes)
    other = ranges(cohort.first[visit], sizes)
    cuts_history = (cohort.strict or timing.anytime) and not any_order
    visible = other != visit[sample]
    if cuts_history and not timing.anytime:
        visible = cohort.discharged[other] <= time[sample]
    sample = sample[visible]
    past = inputs.views(other[visible], time[sample] if cuts_history else None)

    own = _own_views(inputs, timing, visit, time) if timing.current else past[:0]
    views, rows = _distinct(np.concatenate([past, own]))
    history = rows[: len(past)]
    length = np.bincount(sample, minlength=len(visit))
    current = rows[len(past) :] if timing.current else None
    starts = _shared_starts(history, length)
    return Samples(
        inputs, labels, point, visit, timing.time[point], views, history, starts, length, current
    )


def _own_views(inputs: Inputs, timing: Timing, visit: Array, time: Array) -> Array:
    cohort = inputs.cohort
    discharged = cohort.discharged[visit]
    # A discharge before the admission is a faulty time, and must not give the stay's codes away.
    is_reversed = (discharged < cohort.admitted[visit]) & (time > discharged)
    views = inputs.views(visit, np.where(is_reversed, discharged - 1, time))
    for name, events in inputs.events.items():
        column = inputs.column(name)
        if name not in timing.current:
            views[:, column] = 0
        elif name in timing.uncut:
            views[:, column] = events.sizes[visit]
    if "drugs" not in timing.current:  # a diagnosis that only a drug names would give it away
        column = inputs.column("diagnoses")
        views[:, column] = np.minimum(views[:, column], cohort.listed("diagnoses")[visit])
    return views


def _distinct(views: Array) -> tuple[Array, Array]:
    """``np.unique`` over rows with their inverse, but several times as fast."""
    order = np.lexsort(views.T[::-1])
    new = np.diff(views[order], axis=0, prepend=-1).any(axis=1)
    rows = np.empty(len(views), np.int64)
    rows[order] = np.cumsum(new) - 1
    return views[order[new]], rows


def _shared_starts(history: Array, length: Array) -> Array:
    """Point each history at the longest of the following ones that it is a prefix of."""
    start = offsets(length)[:-1]
    candidates = np.flatnonzero(length[:-1] <= length[1:])
    sizes = length[candidates]
    differs = (
        history[ranges(start[candidates], sizes)] != history[ranges(start[candidates + 1], sizes)]
    )
    prefixes = candidates[np.bincount(owners(sizes), differs, len(candidates)) == 0]
    longest = np.setdiff1d(np.arange(len(length)), prefixes)
    return start[longest[longest.searchsorted(np.arange(len(length)))]]
