"""The task ``mortality``."""

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.order_dates import DAY
from kgtool.options import Amount
from kgtool.ragged import Array
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import censored_by_split, not_a_stay
from kgtool.tasks.task import EVERY_MODALITY, Task, require_follow_up

UNRECORDED_DEATHS = (
    "In mortality, a death that the dataset does not record counts as survival. "
    "Keep the horizon within its follow-up."
)


class Mortality(Task):
    """Death in the stay, predicted at 24 hours; or within ``horizon_days`` of a live discharge."""

    name = "mortality"

    horizon_days: Amount | None = None

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.admitted + DAY if self.horizon_days is None else cohort.discharged

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        """At 24 hours, what is billed at the discharge would always be empty."""
        return cohort.charted if self.horizon_days is None else EVERY_MODALITY

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        rules = not_a_stay(cohort) | {"organ donor": cohort.flagged("organ-donor")}
        if self.horizon_days is not None:
            return rules | {"died in the stay": cohort.died}
        time = self.prediction_time(cohort)
        # A death at midnight has only a date, and may have come at any time of that day.
        dead_by = np.where(cohort.death % DAY == 0, cohort.death + DAY - 1, cohort.death)
        return rules | {
            "over within 24 hours": (cohort.discharged <= time) & ~cohort.undischarged,
            "died within 24 hours": dead_by <= time,
        }

    def predictable(self, cohort: Cohort) -> Array:
        asked = super().predictable(cohort)
        return asked if self.horizon_days is None else asked & ~cohort.undischarged

    def labels(self, cohort: Cohort) -> Labels:
        is_open = {"no discharge time": cohort.undischarged & ~cohort.died}
        if self.horizon_days is None:
            unknown = is_open | {"no outcome": cohort.flagged("no-outcome")}
            return Labels.binary("death in the stay", cohort.died, unscorable=unknown)
        require_follow_up(cohort)
        is_reversed = {"discharge before admission": cohort.flagged("negative-stay")}
        return Labels.binary(
            f"death within {self.horizon_days:g} days",
            cohort.death - cohort.discharged < self.horizon_days * DAY,
            unscorable=is_open | is_reversed | censored_by_split(cohort, self.horizon_days),
            caveats=(UNRECORDED_DEATHS,),
        )
