"""A task put to one cohort, with what a user's task gives checked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.events import FOREVER
from kgtool.data.samples import Timing
from kgtool.errors import KgtoolError, require_choice
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import impossible, outside_the_study
from kgtool.tasks.task import Task, any_of, require_dates


@dataclass(frozen=True)
class Question:
    """The ``task`` on the ``cohort``. Its arrays have an entry for each prediction point.

    Each part is worked out when it is first asked for. A trained model sees no more of a sample's
    own visit than the modalities that were ``current`` in its training.
    """

    task: Task
    cohort: Cohort
    current: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.visit)

    @cached_property
    def visit(self) -> Array:
        """Each point's own visit."""
        return self.task.point_visits(self.cohort)

    @cached_property
    def split(self) -> Array:
        return np.asarray(self.cohort.split[self.visit])

    @cached_property
    def timing(self) -> Timing:
        task = self.task
        time = self._per_point("prediction_time", task.prediction_time(self.cohort))
        if time.dtype.kind not in "if" or not (np.abs(time) < 2 * FOREVER).all():
            raise KgtoolError(
                f"In the task {task.name}, prediction_time must give seconds, as "
                "cohort.admitted has them, for every visit."
            )
        time = time.astype(np.int64)
        current = tuple(task.current(self.cohort)) if self.current is None else self.current
        uncut = tuple(task.uncut(self.cohort))
        for name in (*current, *uncut):
            require_choice("modality", name, MODALITIES)
        until = self.cohort.seen_until(time) if task.anytime else time
        return Timing(self.visit, time, until, current, uncut, task.anytime)

    @cached_property
    def labels(self) -> Labels:
        """Raises ``UnsupportedTask`` where the data has no answers."""
        if self.task.needs_dates:
            require_dates(self.cohort)
        labels = self.task.labels(self.cohort)
        if not isinstance(labels, Labels):
            raise KgtoolError(
                f"In the task {self.task.name}, labels must give a kgtool.Labels, "
                "such as Labels.binary(name, truth)."
            )
        self._per_point("labels", np.diff(labels.truth.indptr))
        return labels

    @cached_property
    def left_out(self) -> dict[str, Array]:
        """By reason, the points that the task does not ask about."""
        rules = {name: visits[self.visit] for name, visits in impossible(self.cohort).items()}
        rules |= outside_the_study(self.cohort, self.timing)
        return self._masks(self.task.left_out(self.cohort)) | rules

    @cached_property
    def unscorable(self) -> dict[str, Array]:
        return self._masks(self.labels.unscorable)

    @cached_property
    def subgroups(self) -> dict[str, Array]:
        return self._masks(self.labels.subgroups)

    @property
    def asked(self) -> Array:
        """The points that the task asks about."""
        return ~any_of(self.left_out, len(self))

    @cached_property
    def eligible(self) -> Array:
        """Those of them that give a sample."""
        return ~any_of(self.unscorable, len(self)) & self.asked

    @property
    def predictable(self) -> Array:
        return self._per_point("predictable", self.task.predictable(self.cohort)).astype(bool)

    def _masks(self, masks: dict[str, Array]) -> dict[str, Array]:
        return {name: self._per_point(name, mask).astype(bool) for name, mask in masks.items()}

    def _per_point(self, what: str, values: Any) -> Array:
        array = np.asarray(values)
        if array.shape != (len(self),):
            raise KgtoolError(
                f"In the task {self.task.name}, {what} has the shape {array.shape}. "
                f"Give one entry for each of the {len(self):,} visits."
            )
        return array
