"""The task ``heart-failure``."""

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.events import FOREVER
from kgtool.data.graph import Graph
from kgtool.data.order_dates import DAY
from kgtool.options import Amount
from kgtool.ragged import Array
from kgtool.tasks.code_sets import CodeSet
from kgtool.tasks.condition import Condition
from kgtool.tasks.labels import Labels
from kgtool.tasks.task import EVERY_MODALITY, require_follow_up

_NOT_LAST = "not the last visit of the window"


class HeartFailure(Condition):
    """Whether a visit has a code under 428 or I50, from the earlier visits.

    With ``observation_days`` it is MiME's task: whether a first heart failure comes within
    ``horizon_days`` of a window that opens with the patient's first visit.
    """

    name = "heart-failure"
    title = "heart failure"
    code_set = CodeSet(("ICD9CM:428", "ICD10CM:I50", "SNOMEDCT:88805009", "SNOMEDCT:84114007"))

    observation_days: Amount = 0.0
    horizon_days: Amount = 30.0

    @property
    def horizon(self) -> None:
        return None

    def prediction_time(self, cohort: Cohort) -> Array:
        return self._window_end(cohort) if self.observation_days else cohort.admitted

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        return EVERY_MODALITY if self.observation_days else ()

    def uncut(self, cohort: Cohort) -> tuple[str, ...]:
        return () if cohort.strict else self.current(cohort)

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        if not self.observation_days:
            return super().left_out(cohort)
        end = self._window_end(cohort)
        observed = np.flatnonzero(cohort.discharged <= end)
        last = observed[np.diff(cohort.patient[observed], append=-1) != 0]
        early = (self.known_from(cohort) <= FOREVER) & (cohort.admitted <= end)
        return {
            _NOT_LAST: ~np.isin(np.arange(len(cohort)), last),
            "heart failure within the window": _of_patients_with(cohort, early),
        }

    def predictable(self, cohort: Cohort) -> Array:
        if not self.observation_days:
            return super().predictable(cohort)
        return ~self.left_out(cohort)[_NOT_LAST]

    def label_of_code(self, graph: Graph) -> Array | None:
        return None if self.observation_days else super().label_of_code(graph)

    def _answers(self, cohort: Cohort) -> Labels:
        if not self.observation_days:
            return super()._answers(cohort)
        require_follow_up(cohort)
        end = self._window_end(cohort)
        in_time = cohort.admitted <= end + self.horizon_days * DAY
        is_followed = _of_patients_with(cohort, cohort.admitted > end)
        return Labels.binary(
            "first heart failure",
            _of_patients_with(cohort, (self.known_from(cohort) <= FOREVER) & in_time),
            unscorable={"no visit after the window": ~is_followed},
        )

    def _window_end(self, cohort: Cohort) -> Array:
        return cohort.admitted[cohort.first] + round(self.observation_days * DAY)


def _of_patients_with(cohort: Cohort, visits: Array) -> Array:
    return np.isin(cohort.patient, cohort.patient[visits])
