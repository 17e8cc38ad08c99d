"""The five tasks: which visits are predicted, when, from what, and with which labels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse

from kgtool.data.cohort import FOREVER, Cohort
from kgtool.data.order_dates import DAY
from kgtool.errors import KgtoolError
from kgtool.models.batch import MODALITIES, Output
from kgtool.ragged import Array, offsets
from kgtool.tasks.code_labels import code_labels, code_truth
from kgtool.training.settings import Settings

HEART_FAILURE = r"ICD9CM:428|ICD10CM:I50|SNOMEDCT:(88805009|84114007)$"
FIRST_VISIT = "first visit"
DATED_ORDERS = (
    "Orders have a date but no time, so the first day's drugs are those that certainly began "
    "within 24 hours: those dated on the day of admission, and all of a stay that was over by then."
)
STAY_CLASSES = [
    "under 1 day",
    "1 day",
    *(f"{n} days" for n in range(2, 8)),
    "8-14 days",
    "over 14 days",
]


class UnsupportedTask(KgtoolError):
    """The data cannot support a task."""


@dataclass(frozen=True)
class Task:
    """A task on a cohort. Arrays and ``truth`` have one row per visit.

    ``time`` is when a visit is predicted, and ``current`` which of its own modalities are visible.
    ``left_out`` marks, by reason, the visits that the task does not ask about, and ``unscorable``
    those whose record cannot give the answer. ``noted`` counts things worth knowing about the rest.
    ``subgroups`` are scored apart as well. ``scoring`` names the metrics, where they are not the
    task's usual ones. With ``known_history``, the labels of a sample's earlier visits are known
    when it is predicted.
    """

    output: Output
    labels: list[str]
    truth: scipy.sparse.csr_array
    time: Array
    current: tuple[str, ...]
    left_out: dict[str, Array]
    label_of_code: Array | None = None
    noted: dict[str, Array] = field(default_factory=dict)
    subgroups: dict[str, Array] = field(default_factory=dict)
    unscorable: dict[str, Array] = field(default_factory=dict)
    scoring: str | None = None
    known_history: bool = True
    caveats: tuple[str, ...] = ()

    @property
    def asked(self) -> Array:
        """The visits that the task asks about."""
        return ~self._any(self.left_out)

    @property
    def eligible(self) -> Array:
        """Those of them that give a sample."""
        return np.asarray(self.asked & ~self._any(self.unscorable))

    def _any(self, reasons: dict[str, Array]) -> Array:
        return np.asarray(np.any([np.zeros(len(self.time), bool), *reasons.values()], axis=0))


def medication(cohort: Cohort, settings: Settings) -> Task:
    """A visit's drug classes, from its diagnoses and the earlier visits."""
    orders = cohort.export.manifest["orders"]
    if 2 * orders["mapped"] < orders["coded"]:
        raise UnsupportedTask(
            f"only {orders['mapped']:,} of {orders['coded']:,} coded drug orders have a class, "
            "which is under half; load UMLS or a --drug-map, and export again"
        )
    # The G-BERT benchmark holds only first-day drugs to begin with.
    first_day = settings.first_day_drugs and cohort.export.manifest["dataset"] != "gbert"
    codes = code_labels(cohort, "drug", cohort.admitted + DAY - 1 if first_day else None)
    return Task(
        "multilabel",
        codes.labels,
        codes.truth,
        cohort.admitted,
        ("diagnoses",),
        {FIRST_VISIT: _is_first(cohort)},
        codes.label_of_code,
        codes.noted,
        unscorable=_without_diagnoses(cohort) | codes.unscorable,
        scoring=codes.scoring,
        caveats=(DATED_ORDERS,) if first_day and orders.get("dates_only") else (),
    )


def diagnosis(cohort: Cohort, settings: Settings) -> Task:
    """A visit's diagnoses, from the earlier visits."""
    codes = code_labels(cohort, "diagnosis")
    return Task(
        "multilabel",
        codes.labels,
        codes.truth,
        cohort.admitted,
        (),
        _next_visit_rules(cohort),
        codes.label_of_code,
        codes.noted,
        unscorable=_without_diagnoses(cohort) | codes.unscorable,
        scoring=codes.scoring,
    )


def heart_failure(cohort: Cohort, settings: Settings) -> Task:
    """Whether a visit has a code under 428 or I50, from the earlier visits."""
    label_of_code = np.where(cohort.export.graph.codes["key"].str.match(HEART_FAILURE), 0, 1)
    truth, _ = code_truth(cohort.diagnoses, label_of_code, 1)
    if settings.observation_days:
        return _first_onset(cohort, settings, np.diff(truth.indptr) > 0)
    before = truth.indptr[:-1] - truth.indptr[cohort.first]
    return Task(
        "binary",
        ["heart failure"],
        truth,
        cohort.admitted,
        (),
        _next_visit_rules(cohort),
        label_of_code,
        subgroups={"new onset": before == 0},
        unscorable=_without_diagnoses(cohort),
    )


def _first_onset(cohort: Cohort, settings: Settings, diagnosed: Array) -> Task:
    """Whether a first heart failure follows a window that opens with the patient's first visit."""
    _require_dates(cohort)
    end = cohort.admitted[cohort.first] + round(settings.observation_days * DAY)
    after, observed = cohort.admitted > end, np.flatnonzero(cohort.discharged <= end)

    def patient_has(visits: Array) -> Array:
        return np.isin(cohort.patient, cohort.patient[visits])

    last = observed[np.diff(cohort.patient[observed], append=-1) != 0]
    left_out = {
        "not the last visit of the window": ~np.isin(np.arange(len(cohort)), last),
        "heart failure within the window": patient_has(diagnosed & ~after),
    }
    onset = patient_has(diagnosed & (cohort.admitted <= end + settings.horizon_days * DAY))
    truth = scipy.sparse.csr_array(onset[:, None])
    return Task(
        "binary",
        ["first heart failure"],
        truth,
        end,
        MODALITIES,
        left_out,
        unscorable={"no visit after the window": ~patient_has(after)},
        known_history=False,
    )


def readmission(cohort: Cohort, settings: Settings) -> Task:
    """Whether the next admission comes within the horizon of a discharge."""
    _require_dates(cohort)
    donor = cohort.flagged("organ-donor") & cohort.strict
    is_stay = ~np.any([donor, *_impossible(cohort).values()], axis=0)
    stays = np.append(np.flatnonzero(is_stay), len(cohort))
    following = stays[stays[:-1].searchsorted(np.arange(len(cohort)), "right")]
    returns = following < cohort.end
    gap = np.append(cohort.admitted, FOREVER)[following] - cohort.discharged
    horizon = settings.horizon_days * DAY
    readmitted = returns & (gap < horizon)
    left_out = {"last visit": ~returns}
    unscorable = {"no discharge time": cohort.undischarged}
    if cohort.strict:
        left_out = {"organ donor": donor, "died in the stay": cohort.died}
        unscorable |= {
            "overlapping stay": cohort.flagged("overlap") | (returns & (gap < 0)),
            "discharge before admission": cohort.flagged("negative-stay"),
        }
    return Task(
        "binary",
        [f"readmission within {settings.horizon_days:g} days"],
        scipy.sparse.csr_array(readmitted[:, None]),
        cohort.discharged,
        MODALITIES,
        left_out,
        noted={"deaths within the horizon": cohort.death - cohort.discharged < horizon},
        unscorable=unscorable,
    )


def length_of_stay(cohort: Cohort, settings: Settings) -> Task:
    """A stay's length in ten classes: at 24 hours if strict, else with all that it holds."""
    _require_dates(cohort)
    seconds = cohort.discharged - cohort.admitted
    classes = np.digitize(seconds // DAY, [1, 2, 3, 4, 5, 6, 7, 8, 15])
    truth = scipy.sparse.csr_array(classes[:, None] == np.arange(len(STAY_CLASSES)))
    unscorable = {
        "no discharge time": cohort.undischarged,
        "no discharge after the admission": seconds <= 0,
    }
    is_short = (seconds > 0) & (seconds <= DAY) & ~cohort.undischarged
    return Task(
        "multiclass",
        STAY_CLASSES,
        truth,
        cohort.admitted + DAY,
        ("notes",) if cohort.strict else MODALITIES,
        {"over within 24 hours": is_short} if cohort.strict else {},
        unscorable=unscorable,
    )


DEFINITIONS: dict[str, Callable[[Cohort, Settings], Task]] = {
    "medication": medication,
    "diagnosis": diagnosis,
    "heart-failure": heart_failure,
    "readmission": readmission,
    "length-of-stay": length_of_stay,
}


def define(name: str, cohort: Cohort, settings: Settings) -> Task:
    """The task ``name`` on the ``cohort``, less the visits that cannot have taken place."""
    task = DEFINITIONS[name](cohort, settings)
    return replace(task, left_out=task.left_out | _impossible(cohort))


def with_first_visits(cohort: Cohort, task: Task) -> Task:
    """Let a first visit train where there is an input: itself, or others that have no order."""
    if FIRST_VISIT not in task.left_out:
        return task
    has_input = bool(task.current) | ((cohort.end - cohort.first > 1) & (not cohort.ordered))
    first = task.left_out[FIRST_VISIT] & ~(has_input & (cohort.split == "train"))
    return replace(task, left_out=task.left_out | {FIRST_VISIT: first})


def history_slices(cohort: Cohort, task: Task) -> dict[str, Array]:
    """MiME's slices: by the number of visits that a sample sees, and the share that are complex."""
    stop = np.arange(len(cohort)) + ("drugs" in task.current)
    complex_so_far = offsets(cohort.links.complex_visits(cohort))
    visits = stop - cohort.first
    share = 100 * (complex_so_far[stop] - complex_so_far[cohort.first]) / visits.clip(min=1)
    bands = np.digitize(share, [15, 30])
    return {f"up to {most} visits": visits <= most for most in (10, 20, 30)} | {
        f"complexity {name}%": bands == band
        for band, name in enumerate(["0-15", "15-30", "30-100"])
    }


def _require_dates(cohort: Cohort) -> None:
    if cohort.export.manifest["dataset"] == "gbert":
        raise UnsupportedTask("the G-BERT data lacks the times and the full list of admissions")


def _is_first(cohort: Cohort) -> Array:
    return np.asarray(cohort.first == np.arange(len(cohort)))


def _next_visit_rules(cohort: Cohort) -> dict[str, Array]:
    rules = {FIRST_VISIT: _is_first(cohort)}
    if not cohort.strict:
        last = cohort.end - 1 == np.arange(len(cohort))
        rules["not the last visit"] = (cohort.split != "train") & ~last
    return rules


def _without_diagnoses(cohort: Cohort) -> dict[str, Array]:
    return {"no diagnoses": np.diff(cohort.diagnoses.ptr) == 0}


def _impossible(cohort: Cohort) -> dict[str, Array]:
    if not cohort.strict:
        return {}
    return {
        "before the birth": cohort.flagged("before-birth"),
        "after the death": cohort.flagged("after-death"),
    }
