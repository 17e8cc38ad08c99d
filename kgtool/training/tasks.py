"""The five tasks: which visits are predicted, when, from what, and with which labels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse

from kgtool.errors import KgtoolError
from kgtool.models.batch import MODALITIES, Output
from kgtool.ragged import Array, offsets, owners
from kgtool.training.cohort import DAY, FOREVER, Cohort, Events
from kgtool.training.settings import Settings

HEART_FAILURE = r"ICD9CM:428|ICD10CM:I50|SNOMEDCT:(88805009|84114007)$"
FIRST_VISIT = "first visit"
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
    ``left_out`` marks the visits that give no sample, by reason. ``noted`` counts things worth
    knowing about those that do. ``subgroups`` are scored apart as well.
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

    @property
    def eligible(self) -> Array:
        return np.asarray(~np.any(list(self.left_out.values()), axis=0))


def medication(cohort: Cohort, settings: Settings) -> Task:
    """A visit's drug classes, from its diagnoses and the earlier visits."""
    orders = cohort.export.manifest["orders"]
    if 2 * orders["mapped"] < orders["coded"]:
        raise UnsupportedTask(
            f"only {orders['mapped']:,} of {orders['coded']:,} coded drug orders have a class, "
            "which is under half; load UMLS or a --drug-map, and export again"
        )
    if settings.first_day_drugs:
        _require_dates(cohort)
    until = cohort.admitted + DAY - 1 if settings.first_day_drugs else None
    labels, label_of_code = _code_labels(cohort, "drug")
    truth, beyond = _code_truth(cohort.drugs, label_of_code, len(labels), until)
    left_out = {
        FIRST_VISIT: _is_first(cohort),
        "no diagnoses": np.diff(cohort.diagnoses.ptr) == 0,
        "no drug among the labels": np.diff(truth.indptr) == 0,
    }
    noted = {"true codes outside the labels": beyond}
    return Task(
        "multilabel", labels, truth, cohort.admitted, ("diagnoses",), left_out, label_of_code, noted
    )


def diagnosis(cohort: Cohort, settings: Settings) -> Task:
    """A visit's diagnoses, from the earlier visits."""
    labels, label_of_code = _code_labels(cohort, "diagnosis")
    truth, beyond = _code_truth(cohort.diagnoses, label_of_code, len(labels))
    left_out = _next_visit_rules(cohort)
    left_out["no diagnosis among the labels"] = np.diff(truth.indptr) == 0
    noted = {"true codes outside the labels": beyond}
    return Task("multilabel", labels, truth, cohort.admitted, (), left_out, label_of_code, noted)


def heart_failure(cohort: Cohort, settings: Settings) -> Task:
    """Whether a visit has a code under 428 or I50, from the earlier visits."""
    label_of_code = np.where(cohort.export.graph.codes["key"].str.match(HEART_FAILURE), 0, 1)
    truth, _ = _code_truth(cohort.diagnoses, label_of_code, 1)
    if settings.observation_days:
        return _first_onset(cohort, settings, np.diff(truth.indptr) > 0)
    before = truth.indptr[:-1] - truth.indptr[cohort.first]
    left_out = _next_visit_rules(cohort)
    subgroups = {"new onset": before == 0}
    return Task(
        "binary",
        ["heart failure"],
        truth,
        cohort.admitted,
        (),
        left_out,
        label_of_code,
        subgroups=subgroups,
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
        "no visit after the window": ~patient_has(after),
    }
    onset = patient_has(diagnosed & (cohort.admitted <= end + settings.horizon_days * DAY))
    truth = scipy.sparse.csr_array(onset[:, None])
    return Task("binary", ["first heart failure"], truth, end, MODALITIES, left_out)


def readmission(cohort: Cohort, settings: Settings) -> Task:
    """Whether the next admission comes within the horizon of a discharge."""
    _require_dates(cohort)
    donor = cohort.flagged("organ-donor") & cohort.strict
    stays = np.append(np.flatnonzero(~donor), len(cohort))
    following = stays[stays[:-1].searchsorted(np.arange(len(cohort)), "right")]
    returns = following < cohort.end
    gap = np.append(cohort.admitted, FOREVER)[following] - cohort.discharged
    horizon = settings.horizon_days * DAY
    readmitted = returns & (gap < horizon)
    left_out = {"last visit": ~returns}
    if cohort.strict:
        left_out = {
            "organ donor": donor,
            "died in the stay": cohort.died,
            "overlapping stay": cohort.flagged("overlap") | (returns & (gap < 0)),
            "discharge before admission": cohort.flagged("negative-stay"),
        }
    noted = {"deaths within the horizon": cohort.death - cohort.discharged < horizon}
    truth = scipy.sparse.csr_array(readmitted[:, None])
    label = f"readmission within {settings.horizon_days:g} days"
    return Task("binary", [label], truth, cohort.discharged, MODALITIES, left_out, noted=noted)


def length_of_stay(cohort: Cohort, settings: Settings) -> Task:
    """A stay's length in ten classes: at 24 hours if strict, else with all that it holds."""
    _require_dates(cohort)
    seconds = cohort.discharged - cohort.admitted
    classes = np.digitize(seconds // DAY, [1, 2, 3, 4, 5, 6, 7, 8, 15])
    truth = scipy.sparse.csr_array(classes[:, None] == np.arange(len(STAY_CLASSES)))
    left_out = {"no discharge after the admission": seconds <= 0}
    if cohort.strict:
        left_out["over within 24 hours"] = seconds <= DAY
    current = ("notes",) if cohort.strict else MODALITIES
    return Task("multiclass", STAY_CLASSES, truth, cohort.admitted + DAY, current, left_out)


DEFINITIONS: dict[str, Callable[[Cohort, Settings], Task]] = {
    "medication": medication,
    "diagnosis": diagnosis,
    "heart-failure": heart_failure,
    "readmission": readmission,
    "length-of-stay": length_of_stay,
}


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
    rules = {FIRST_VISIT: _is_first(cohort), "no diagnoses": np.diff(cohort.diagnoses.ptr) == 0}
    if not cohort.strict:
        last = cohort.end - 1 == np.arange(len(cohort))
        rules["not the last visit"] = (cohort.split != "train") & ~last
    return rules


def _code_labels(cohort: Cohort, kind: str) -> tuple[list[str], Array]:
    codes = cohort.export.graph.codes
    names = codes["group"].fillna(codes["key"]) if "group" in codes else codes["key"]
    names = names[codes["label"] & (codes["kind"] == kind)]
    label, labels = names.factorize(sort=True)
    label_of_code = np.full(len(codes), len(labels))
    label_of_code[names.index] = label
    return [str(name) for name in labels], label_of_code


def _code_truth(
    events: Events, label_of_code: Array, labels: int, until: Array | None = None
) -> tuple[scipy.sparse.csr_array, Array]:
    """Each visit's labels, and how many of its codes stand for none."""
    visit = np.arange(len(events.ptr) - 1)
    sizes = np.diff(events.ptr) if until is None else events.known_by(visit, until)
    owner, label = owners(sizes), label_of_code[events.first(visit, sizes)]
    inside = label < labels
    entries = np.ones(inside.sum(), bool), (owner[inside], label[inside])
    truth = scipy.sparse.csr_array(entries, shape=(len(visit), labels))
    return truth, np.bincount(owner[~inside], minlength=len(visit))
