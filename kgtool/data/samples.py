"""A task's samples in one split, each cut to what was known when it is predicted."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgtool.data.cohort import Cohort
from kgtool.models.batch import MODALITIES, Batch
from kgtool.ragged import Array, offsets, owners, ranges
from kgtool.tasks.task import Task


@dataclass(frozen=True)
class Samples:
    """Sample ``i`` predicts ``visit[i]`` from the ``views`` that these arrays point to.

    Its history is ``history[start[i]:start[i] + length[i]]``. Samples whose histories are prefixes
    of one another have the same start.
    """

    cohort: Cohort
    task: Task
    visit: Array
    views: Array
    history: Array
    start: Array
    length: Array
    current: Array | None

    def __len__(self) -> int:
        return len(self.visit)

    def by_patient(self) -> list[Array]:
        """The rows of each patient's samples."""
        changes = np.flatnonzero(np.diff(self.cohort.patient[self.visit])) + 1
        return np.split(np.arange(len(self)), changes) if len(self) else []

    def truth(self, rows: Array) -> Tensor:
        return torch.from_numpy(self.task.truth[self.visit[rows]].toarray()).float()

    def visits_read(self, rows: Array) -> Array:
        """The cohort's visit behind each of the visits of ``batch(rows)``."""
        used = self._views_read(rows)
        return np.asarray(self.views[used, 0] if len(used) else self.visit[rows[:1]])

    def batch(self, rows: Array) -> Batch:
        starts, sequence = np.unique(self.start[rows], return_inverse=True)
        lengths = np.zeros(len(starts), np.int64)
        np.maximum.at(lengths, sequence, self.length[rows])
        order = np.argsort(-lengths, kind="stable")
        starts, lengths, sequence = starts[order], lengths[order], np.argsort(order)[sequence]

        used, past = self._views_read(rows), self.history[ranges(starts, lengths)]
        own = None if self.current is None else used.searchsorted(self.current[rows])
        sequences = np.zeros((len(starts), max(lengths[0], 1)), np.int64)
        sequences[owners(lengths), ranges(0 * lengths, lengths)] = used.searchsorted(past)
        return Batch(
            visits=self.cohort.visits(
                self.views[used] if len(used) else np.zeros((1, 4), np.int64)
            ),
            sequences=torch.from_numpy(sequences),
            sequence_lengths=tuple(lengths.tolist()),
            sequence=torch.from_numpy(sequence),
            length=torch.from_numpy(self.length[rows]),
            current=None if own is None else torch.from_numpy(own),
        )

    def _views_read(self, rows: Array) -> Array:
        """The distinct views that these samples see, in order."""
        past = self.history[ranges(self.start[rows], self.length[rows])]
        return np.union1d(past, past[:0] if self.current is None else self.current[rows])


def sample_counts(cohort: Cohort, task: Task) -> dict[str, dict[str, int]]:
    """Where every visit went, each under the first reason that applies."""
    kept, left_out = np.ones(len(cohort), bool), {}
    for reason, applies in (task.left_out | task.unscorable).items():
        left_out[reason] = int((kept & applies).sum())
        kept &= ~applies
    noted = {name: int(counts[kept].sum()) for name, counts in task.noted.items()}
    return {"left_out": left_out, "noted": noted}


def split_samples(cohort: Cohort, task: Task, split: str, *, every_visit: bool = False) -> Samples:
    """With ``every_visit``, where visits are not in time order, all the others are the history."""
    eligible = task.eligible & (cohort.split == split)
    any_order = every_visit and not cohort.ordered
    return samples_of(cohort, task, np.flatnonzero(eligible), any_order=any_order)


def samples_of(cohort: Cohort, task: Task, visit: Array, *, any_order: bool = False) -> Samples:
    """The samples that predict the given visits, which are in the cohort's order."""
    time = task.time[visit] if cohort.strict and not any_order else None
    sizes = (cohort.end[visit] if any_order else visit) - cohort.first[visit]
    sample, other = owners(sizes), ranges(cohort.first[visit], sizes)
    visible = other != visit[sample] if time is None else cohort.discharged[other] <= time[sample]
    sample, other = sample[visible], other[visible]
    past = cohort.views(other, None if time is None else time[sample])

    own = cohort.views(visit, time)
    if "drugs" in task.current:
        own[:, 1] = np.diff(cohort.diagnoses.ptr)[visit]
    else:  # medication reads the discharge diagnoses, but none that would give its drugs away
        own[:, 1] = cohort.listed_diagnoses[visit]
    own[:, 1:] *= np.isin(MODALITIES, task.current)
    views, rows = _distinct(np.concatenate([past, own if task.current else own[:0]]))
    history, length = rows[: len(past)], np.bincount(sample, minlength=len(visit))
    current = rows[len(past) :] if task.current else None
    return Samples(
        cohort, task, visit, views, history, _shared_starts(history, length), length, current
    )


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
