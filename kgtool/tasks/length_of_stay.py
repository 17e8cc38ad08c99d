"""The task ``length-of-stay``."""

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.order_dates import DAY
from kgtool.ragged import Array
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import not_a_stay, over_within_a_day
from kgtool.tasks.task import EVERY_MODALITY, Task, any_of

CLASSES = ["under 1 day", "1 day", *(f"{n} days" for n in range(2, 8)), "8-14 days", "over 14 days"]
FIRST_DAYS = [1, 2, 3, 4, 5, 6, 7, 8, 15]  # of each class after the first


class LengthOfStay(Task):
    """A stay's length in ten classes: at 24 hours if strict, else with all that it holds."""

    name = "length-of-stay"

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.admitted + DAY

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        so_far = tuple(name for name in cohort.charted if name != "drugs")
        return so_far if cohort.strict else EVERY_MODALITY

    def uncut(self, cohort: Cohort) -> tuple[str, ...]:
        return () if cohort.strict else EVERY_MODALITY

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        return not_a_stay(cohort) | (over_within_a_day(cohort) if cohort.strict else {})

    def predictable(self, cohort: Cohort) -> Array:
        return ~(cohort.is_upcoming | any_of(not_a_stay(cohort), len(cohort)))

    def labels(self, cohort: Cohort) -> Labels:
        seconds = cohort.discharged - cohort.admitted
        unscorable = {
            "no discharge time": cohort.undischarged,
            "no discharge after the admission": seconds <= 0,
        }
        classes = np.digitize(seconds // DAY, FIRST_DAYS)
        return Labels.multiclass(CLASSES, classes, unscorable=unscorable, known_history=True)
