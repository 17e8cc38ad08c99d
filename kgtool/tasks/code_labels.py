"""Codes as labels: which ones a visit has, and whether having none of them is an answer."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from kgtool.data.cohort import Cohort, Events
from kgtool.evaluation.metrics import FEW_LABELS, ONE_LABEL
from kgtool.evaluation.scores import ALL_LABELS_UP_TO
from kgtool.ragged import Array, owners

OUTSIDE = "true codes outside the labels"
FEW = 40  # labels; a ranking of no more says little, and recall at 40 nothing
MOST_NEGATIVE = 0.05  # of the training visits, for metrics that average over visits


@dataclass(frozen=True)
class CodeLabels:
    """The parts of a task that follow from its labels. ``Task`` explains them."""

    labels: list[str]
    label_of_code: Array
    truth: scipy.sparse.csr_array
    unscorable: dict[str, Array]
    noted: dict[str, Array]
    scoring: str | None


def code_labels(cohort: Cohort, kind: str, until: Array | None = None) -> CodeLabels:
    """The labels among the codes of a ``kind``, which is ``diagnosis`` or ``drug``.

    A visit has those of its codes that were known ``until`` its time, or in the end. Metrics that
    average over visits need a true label in each. So where the user chose labels that are few or
    often all absent, each label is scored over all visits instead.
    """
    events = cohort.diagnoses if kind == "diagnosis" else cohort.drugs
    labels, label_of_code = _labels(cohort, kind)
    truth, beyond = code_truth(events, label_of_code, len(labels), until)
    is_negative = np.diff(truth.indptr) == 0
    is_coded = _coded_like_labels(cohort, events, label_of_code < len(labels))
    training = is_coded & (cohort.split == "train")
    often_negative = np.sum(is_negative & training) > MOST_NEGATIVE * np.sum(training)
    is_chosen = kind in cohort.export.manifest.get("labels", {}).get("labels", {})
    if is_chosen and len(labels) <= (ALL_LABELS_UP_TO if often_negative else FEW):
        unscorable = {f"no {kind} in the labels' code system": ~is_coded}
        scoring = ONE_LABEL if len(labels) == 1 else FEW_LABELS
        return CodeLabels(labels, label_of_code, truth, unscorable, {}, scoring)
    unscorable = {f"no {kind} among the labels": is_negative}
    noted = {OUTSIDE: beyond}
    return CodeLabels(labels, label_of_code, truth, unscorable, noted, None)


def code_truth(
    events: Events, label_of_code: Array, labels: int, until: Array | None = None
) -> tuple[scipy.sparse.csr_array, Array]:
    """Each visit's labels, and how many of its codes stand for none.

    Args:
        events: The visits' codes.
        label_of_code: Each code's label, or ``labels`` if it has none.
        labels: How many there are.
        until: For each visit, the time after which a code does not count.
    """
    visit = np.arange(len(events.ptr) - 1)
    sizes = np.diff(events.ptr) if until is None else events.known_by(visit, until)
    owner, label = owners(sizes), label_of_code[events.first(visit, sizes)]
    inside = label < labels
    entries = np.ones(inside.sum(), bool), (owner[inside], label[inside])
    truth = scipy.sparse.csr_array(entries, shape=(len(visit), labels))
    return truth, np.bincount(owner[~inside], minlength=len(visit))


def _labels(cohort: Cohort, kind: str) -> tuple[list[str], Array]:
    graph = cohort.export.graph
    names = graph.label_names(kind)
    label, labels = names.factorize(sort=True)
    label_of_code = np.full(len(graph.codes), len(labels))
    label_of_code[names.index] = label
    return [str(name) for name in labels], label_of_code


def _coded_like_labels(cohort: Cohort, events: Events, is_label: Array) -> Array:
    """Which visits have a code in a system of the labels. An ICD-10 visit cannot deny ICD-9 ones.

    Outside the test split only known codes count, so that no test patient changes the training.
    """
    codes = cohort.export.graph.codes
    system = codes["key"].str.partition(":")[0]

    def in_system_of(chosen: Array) -> Array:
        fits = system.isin(system[chosen]).to_numpy()
        return np.bincount(events.visit, fits[events.index], len(cohort)) > 0

    known = in_system_of(is_label & codes["known"].to_numpy())
    return np.where(cohort.split == "test", in_system_of(is_label), known)
