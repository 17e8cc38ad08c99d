"""Rules that several tasks share. Each marks visits, under the reason that results give."""

import numpy as np

from kgtool.data import FOLLOW_UP
from kgtool.data.cohort import Cohort
from kgtool.data.order_dates import DAY
from kgtool.data.samples import Timing
from kgtool.ragged import Array
from kgtool.tasks.task import FIRST_VISIT


def not_a_next_visit(cohort: Cohort) -> dict[str, Array]:
    """First visits; and if the ``cohort`` has the paper's protocol, held-out ones but the last."""
    rules = {FIRST_VISIT: cohort.is_first}
    if not cohort.strict:
        rules["not the last visit"] = (cohort.split != "train") & ~cohort.is_last
    return rules


def without_diagnoses(cohort: Cohort) -> dict[str, Array]:
    """The visits of the ``cohort`` that have none."""
    return {"no diagnoses": cohort.events("diagnoses").sizes == 0}


def not_a_stay(cohort: Cohort) -> dict[str, Array]:
    """The visits of the ``cohort`` that had no admission and discharge."""
    return {"not a hospital stay": cohort.flagged("outpatient")}


def over_within_a_day(cohort: Cohort) -> dict[str, Array]:
    """The stays of the ``cohort`` that a prediction at 24 hours comes too late for."""
    seconds = cohort.discharged - cohort.admitted
    return {"over within 24 hours": (seconds > 0) & (seconds <= DAY) & ~cohort.undischarged}


def censored(cohort: Cohort, horizon_days: float) -> dict[str, Array]:
    """The visits whose ``horizon_days`` from the discharge pass the end of the ``cohort``."""
    if not (ends := cohort.about.get("ends")):
        return {}
    end = np.where(cohort.split == "test", ends["all"], ends["training"])
    is_cut = (cohort.discharged + horizon_days * DAY > end) & ~cohort.undischarged
    return {"the horizon passes the end of the data": is_cut}


def censored_by_split(cohort: Cohort, horizon_days: float) -> dict[str, Array]:
    """As ``censored``, if the ``cohort`` is split by time and tests its last ``horizon_days``."""
    is_by_time = cohort.about.get("split_rule", {}).get("by") == "time"
    return censored(cohort, horizon_days) if is_by_time else {}


def outside_the_study(cohort: Cohort, timing: Timing) -> dict[str, Array]:
    """The points of a ``timing`` that the ``cohort``'s query or its split by time rules out."""
    rules = {
        "before the entry into the cohort": timing.until < cohort.entry[timing.visit],
        "after the split's date": cohort.split[timing.visit] == FOLLOW_UP,
    }
    return {reason: points for reason, points in rules.items() if points.any()}


def impossible(cohort: Cohort) -> dict[str, Array]:
    """The visits of the ``cohort`` that cannot have taken place. Every strict task omits them."""
    if not cohort.strict:
        return {}
    return {
        "before the birth": cohort.flagged("before-birth"),
        "after the death": cohort.flagged("after-death"),
    }
