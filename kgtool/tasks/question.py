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
from kgtool.tasks.rules import impossible
from kgtool.tasks.task import Task, any_of, require_dates


@dataclass(frozen=True)
class Question:
    """The ``task`` on the ``cohort``. Each part is worked out when it is first asked for."""

    task: Task
    cohort: Cohort

    @cached_property
    def timing(self) -> Timing:
        time = self._per_visit("prediction_time", self.task.prediction_time(self.cohort))
        if time.dtype.kind not in "if" or not (np.abs(time) < 2 * FOREVER).all():
            raise KgtoolError(
                f"In the task {self.task.name}, prediction_time must give seconds, as "
                "cohort.admitted has them, for every visit."
            )
        current = tuple(self.task.current(self.cohort))
        uncut = tuple(self.task.uncut(self.cohort))
        for name in (*current, *uncut):
            require_choice("modality", name, MODALITIES)
        return Timing(time.astype(np.int64), current, uncut)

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
        self._per_visit("labels", np.diff(labels.truth.indptr))
        return labels

    @cached_property
    def left_out(self) -> dict[str, Array]:
        """By reason, the visits that the task does not ask about."""
        return self._masks(self.task.left_out(self.cohort)) | impossible(self.cohort)

    @cached_property
    def unscorable(self) -> dict[str, Array]:
        return self._masks(self.labels.unscorable)

    @cached_property
    def subgroups(self) -> dict[str, Array]:
        return self._masks(self.labels.subgroups)

    @property
    def asked(self) -> Array:
        """The visits that the task asks about."""
        return ~any_of(self.left_out, len(self.cohort))

    @cached_property
    def eligible(self) -> Array:
        """Those of them that give a sample."""
        return ~any_of(self.unscorable, len(self.cohort)) & self.asked

    @property
    def predictable(self) -> Array:
        return self._per_visit("predictable", self.task.predictable(self.cohort)).astype(bool)

    def _masks(self, masks: dict[str, Array]) -> dict[str, Array]:
        return {name: self._per_visit(name, mask).astype(bool) for name, mask in masks.items()}

    def _per_visit(self, what: str, values: Any) -> Array:
        array = np.asarray(values)
        if array.shape != (len(self.cohort),):
            raise KgtoolError(
                f"In the task {self.task.name}, {what} has the shape {array.shape}. "
                f"Give one entry for each of the {len(self.cohort):,} visits."
            )
        return array
