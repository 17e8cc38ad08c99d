"""The task ``heart-failure``."""

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.data.order_dates import DAY
from kgtool.options import Amount
from kgtool.ragged import Array, offsets
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import not_a_next_visit, without_diagnoses
from kgtool.tasks.task import EVERY_MODALITY, Task, require_follow_up

CODES = r"ICD9CM:428|ICD10CM:I50|SNOMEDCT:(88805009|84114007)$"
_NOT_LAST = "not the last visit of the window"


class HeartFailure(Task):
    """Whether a visit has a code under 428 or I50, from the earlier visits.

    With ``observation_days`` it is MiME's task: whether a first heart failure comes within
    ``horizon_days`` of a window that opens with the patient's first visit.
    """

    name = "heart-failure"
    needs_dates = False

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
            return not_a_next_visit(cohort)
        end = self._window_end(cohort)
        observed = np.flatnonzero(cohort.discharged <= end)
        last = observed[np.diff(cohort.patient[observed], append=-1) != 0]
        early = cohort.has_code("diagnoses", CODES) & (cohort.admitted <= end)
        return {
            _NOT_LAST: ~np.isin(np.arange(len(cohort)), last),
            "heart failure within the window": _of_patients_with(cohort, early),
        }

    def predictable(self, cohort: Cohort) -> Array:
        return ~(self.left_out(cohort)[_NOT_LAST] if self.observation_days else cohort.is_first)

    def label_of_code(self, graph: Graph) -> Array | None:
        if self.observation_days:
            return None
        return np.where(graph.codes["key"].str.match(CODES), 0, 1)

    def labels(self, cohort: Cohort) -> Labels:
        diagnosed = cohort.has_code("diagnoses", CODES)
        if self.observation_days:
            return self._first_onset(cohort, diagnosed)
        so_far = offsets(diagnosed)
        is_new = so_far[:-1] == so_far[cohort.first]
        return Labels.binary(
            "heart failure",
            diagnosed,
            unscorable=without_diagnoses(cohort),
            subgroups={"new onset": is_new},
            strata={"known disease": ~is_new},
            known_history=True,
        )

    def _first_onset(self, cohort: Cohort, diagnosed: Array) -> Labels:
        require_follow_up(cohort)
        end = self._window_end(cohort)
        in_time = cohort.admitted <= end + self.horizon_days * DAY
        is_followed = _of_patients_with(cohort, cohort.admitted > end)
        return Labels.binary(
            "first heart failure",
            _of_patients_with(cohort, diagnosed & in_time),
            unscorable={"no visit after the window": ~is_followed},
        )

    def _window_end(self, cohort: Cohort) -> Array:
        return cohort.admitted[cohort.first] + round(self.observation_days * DAY)


def _of_patients_with(cohort: Cohort, visits: Array) -> Array:
    return np.isin(cohort.patient, cohort.patient[visits])
