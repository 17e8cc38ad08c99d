"""What a task has to say."""

from typing import Any, ClassVar

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.errors import KgtoolError
from kgtool.modalities import MODALITIES
from kgtool.options import Options
from kgtool.ragged import Array
from kgtool.tasks.labels import Labels

FIRST_VISIT = "first visit"
EVERY_MODALITY = tuple(MODALITIES)


class UnsupportedTask(KgtoolError):
    """The data cannot support a task."""


class Task(Options):
    """A question about each visit. Its fields are its options, which are set like a model's.

    A subclass needs a ``name``, ``prediction_time`` and ``labels``. Every array that a method gives
    has one entry per visit of the cohort. Only ``labels`` may need the outcome: the other methods
    also run on the new patients of ``predict``.

    Attributes:
        name: As in ``--task``.
        needs_dates: The task is skipped on a dataset without real times.
        anytime: Its prediction points are not the visits, and its arrays have an entry for each.
        definition: What the file said that the task was made from, as a run stores it.
    """

    name: ClassVar[str]
    needs_dates: ClassVar[bool] = True
    anytime: ClassVar[bool] = False
    definition: ClassVar[dict[str, Any] | None] = None

    def point_visits(self, cohort: Cohort) -> Array:
        """The row in the ``cohort`` of each prediction point's own visit, in rising order."""
        return np.arange(len(cohort))

    def prediction_time(self, cohort: Cohort) -> Array:
        """When each visit of the ``cohort`` is predicted, in the seconds of ``cohort.admitted``."""
        raise KgtoolError(f"The task {self.name} needs the method prediction_time.")

    def labels(self, cohort: Cohort) -> Labels:
        """The answers for the ``cohort``. It may raise ``UnsupportedTask`` with the reason."""
        raise KgtoolError(f"The task {self.name} needs the method labels.")

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        """By reason, the visits of the ``cohort`` that the task does not ask about."""
        return {}

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        """The modalities that a sample of the ``cohort`` sees of its own visit, as far as known."""
        return EVERY_MODALITY

    def uncut(self, cohort: Cohort) -> tuple[str, ...]:
        """Those that it sees whole in this ``cohort``, even if they came after the prediction."""
        return ()

    def predictable(self, cohort: Cohort) -> Array:
        """The visits of the ``cohort`` that ``predict`` scores."""
        return ~any_of(self.left_out(cohort), len(cohort)) & ~cohort.is_upcoming

    def label_of_code(self, graph: Graph) -> Array | None:
        """The label that each code of the ``graph`` stands for, or the number of labels if none.

        With it, models have a direct path from a patient's earlier codes to the labels.
        """
        return None

    @property
    def needs_order(self) -> bool:
        """Whether a later visit could give the answer away, even in data without an order."""
        return self.anytime

    @property
    def horizon(self) -> float | None:
        """The days in the option ``horizon_days``, which ``compare`` and ``report`` vary."""
        return getattr(self, "horizon_days", None)


def any_of(reasons: dict[str, Array], visits: int) -> Array:
    """Which of so many ``visits`` one of the ``reasons`` applies to."""
    return np.asarray(np.any([np.zeros(visits, bool), *reasons.values()], axis=0))


def require_dates(cohort: Cohort) -> None:
    """Raise ``UnsupportedTask`` unless the ``cohort``'s dataset has real times."""
    if not cohort.about["facts"]["dated"]:
        dataset = cohort.about["dataset"]
        raise UnsupportedTask(f"{dataset} lacks the times and the full list of admissions")


def require_follow_up(cohort: Cohort) -> None:
    """Raise ``UnsupportedTask`` unless the ``cohort``'s dataset goes on after a discharge."""
    require_dates(cohort)
    if not cohort.about["facts"]["followed"]:
        dataset = cohort.about["dataset"]
        raise UnsupportedTask(f"{dataset} does not say what happened after a discharge, or when")
