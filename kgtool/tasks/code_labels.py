"""Codes as labels: which ones a visit has, and whether having none of them is an answer."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from kgtool.data.cohort import Cohort
from kgtool.data.events import Events
from kgtool.data.graph import Graph
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array, owners
from kgtool.tasks.labels import Labels

OUTSIDE = "true codes outside the labels"
FEW = 40  # labels; a ranking of no more says little, and recall at 40 nothing
MOST_SCORED_APART = 1000  # labels
MOST_NEGATIVE = 0.05  # of the training visits, for metrics that average over visits


def labels_among(graph: Graph, modality: str) -> tuple[list[str], Array]:
    """The labels among the ``graph``'s codes of a ``modality``, and each code's label."""
    names = graph.label_names(MODALITIES[modality].kind or "")
    label, labels = names.factorize(sort=True)
    label_of_code = np.full(len(graph.codes), len(labels))
    label_of_code[names.index] = label
    return [str(name) for name in labels], label_of_code


def code_labels(cohort: Cohort, modality: str, scoring: str, until: Array | None = None) -> Labels:
    """Each visit's labels among its codes.

    Metrics that average over visits need a true label in each. So where the user chose labels that
    are few or often all absent, each label is scored over all visits instead.

    Args:
        cohort: The patients.
        modality: ``diagnoses`` or ``drugs``.
        scoring: The metrics that average over visits.
        until: For each visit, the time after which a code does not count.
    """
    kind = MODALITIES[modality].kind
    events = cohort.events(modality)
    names, label_of_code = labels_among(cohort.graph, modality)
    truth, beyond = _truth(events, label_of_code, len(names), until)
    is_negative = np.diff(truth.indptr) == 0
    is_coded = coded_like(cohort, events, label_of_code < len(names))
    training = is_coded & (cohort.split == "train")
    often_negative = np.sum(is_negative & training) > MOST_NEGATIVE * np.sum(training)
    is_chosen = kind in cohort.about.get("labels", {}).get("labels", {})
    is_scored_apart = is_chosen and len(names) <= (MOST_SCORED_APART if often_negative else FEW)
    if cohort.label_set:
        is_scored_apart = cohort.label_set.scoring != scoring
    if is_scored_apart:
        return Labels.multilabel(
            names,
            truth,
            scoring="binary" if len(names) == 1 else "per label",
            unscorable={f"no {kind} in the labels' code system": ~is_coded},
            known_history=True,
        )
    return Labels.multilabel(
        names,
        truth,
        scoring=scoring,
        unscorable={f"no {kind} among the labels": is_negative},
        noted={OUTSIDE: beyond},
        known_history=True,
    )


def _truth(
    events: Events, label_of_code: Array, labels: int, until: Array | None
) -> tuple[scipy.sparse.csr_array, Array]:
    """Each visit's labels, and how many of its codes stand for none."""
    visit = np.arange(len(events.sizes))
    sizes = events.sizes if until is None else events.known_by(visit, until)
    owner = owners(sizes)
    label = label_of_code[events.index[events.first(visit, sizes)]]
    inside = label < labels
    entries = np.ones(inside.sum(), bool), (owner[inside], label[inside])
    truth = scipy.sparse.csr_array(entries, shape=(len(visit), labels))
    return truth, np.bincount(owner[~inside], minlength=len(visit))


def coded_like(
    cohort: Cohort, events: Events, is_label: Array, systems: Iterable[str] = ()
) -> Array:
    """Which visits have a code in a system of the labels. An ICD-10 visit cannot deny ICD-9 ones.

    Outside the test split only known codes count, so that no test patient changes the training.

    Args:
        cohort: The patients.
        events: Their codes of one kind.
        is_label: Which of the graph's codes stand for a label.
        systems: Those that count in any case.
    """
    codes = cohort.graph.codes
    system = codes["key"].str.partition(":")[0]

    def in_system_of(chosen: Array) -> Array:
        fits = system.isin({*system[chosen], *systems}).to_numpy()
        return np.bincount(events.visit, fits[events.index], len(cohort)) > 0

    known = in_system_of(is_label & codes["known"].to_numpy())
    return np.where(cohort.split == "test", in_system_of(is_label), known)
