"""The task ``readmission``."""

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.events import FOREVER
from kgtool.data.order_dates import DAY
from kgtool.options import Amount
from kgtool.ragged import Array
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import censored_by_split, impossible, not_a_stay
from kgtool.tasks.task import EVERY_MODALITY, Task, any_of, require_follow_up


class Readmission(Task):
    """Whether the next admission comes within ``horizon_days`` of a discharge."""

    name = "readmission"

    horizon_days: Amount = 30.0

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.discharged

    def uncut(self, cohort: Cohort) -> tuple[str, ...]:
        return () if cohort.strict else EVERY_MODALITY

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        if not cohort.strict:
            return not_a_stay(cohort) | {"last visit": _next_stay(cohort) >= cohort.end}
        donor = cohort.flagged("organ-donor")
        return not_a_stay(cohort) | {"organ donor": donor, "died in the stay": cohort.died}

    def predictable(self, cohort: Cohort) -> Array:
        is_stay = ~any_of(not_a_stay(cohort), len(cohort))
        return is_stay & ~(cohort.is_upcoming | cohort.died | cohort.undischarged)

    def labels(self, cohort: Cohort) -> Labels:
        require_follow_up(cohort)
        following = _next_stay(cohort)
        returns = following < cohort.end
        gap = np.append(cohort.admitted, FOREVER)[following] - cohort.discharged
        horizon = self.horizon_days * DAY
        unscorable = {"no discharge time": cohort.undischarged}
        unscorable |= censored_by_split(cohort, self.horizon_days)
        if cohort.strict:
            unscorable["overlapping stay"] = cohort.flagged("overlap") | (returns & (gap < 0))
            unscorable["discharge before admission"] = cohort.flagged("negative-stay")
        return Labels.binary(
            f"readmission within {self.horizon_days:g} days",
            returns & (gap < horizon),
            unscorable=unscorable,
            noted={"deaths within the horizon": cohort.death - cohort.discharged < horizon},
            known_history=True,
        )


def _next_stay(cohort: Cohort) -> Array:
    """The next row that counts as an admission, which may be another patient's."""
    no_stay = any_of(impossible(cohort) | not_a_stay(cohort), len(cohort))
    if cohort.strict:
        no_stay |= cohort.flagged("organ-donor")
    stays = np.append(np.flatnonzero(~no_stay), len(cohort))
    return stays[stays[:-1].searchsorted(np.arange(len(cohort)), "right")]
