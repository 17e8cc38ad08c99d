"""Which of a visit's diagnoses each of its drugs was given for."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
import scipy.sparse

from kgtool.data.cohort import Cohort
from kgtool.data.events import Events
from kgtool.data.visits import tokens_of
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array, list_sizes, offsets, owners, ranges

SMOOTHING = 5  # visits
DRUGS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Links:
    """The cohort's drug token ``i`` has the reasons ``place[ptr[i]:ptr[i + 1]]``.

    A reason is a place among the diagnoses of the same visit.
    """

    place: Array
    ptr: Array

    @classmethod
    def of(cls, cohort: Cohort, lift: Array | None) -> "Links":
        """The ``cohort``'s own links or, given the ``lift`` of ``fit_lift``, those it suggests."""
        drug, place = _recorded(cohort) if lift is None else _inferred(cohort, lift)
        sizes = np.bincount(drug, minlength=len(cohort.events("drugs").index))
        return cls(place[np.argsort(drug, kind="stable")], offsets(sizes))

    def complex_visits(self, cohort: Cohort) -> Array:
        """Whether each visit of ``cohort`` has two diagnoses with different sets of treatments."""
        diagnoses = cohort.events("diagnoses")
        drugs = cohort.events("drugs")
        drug = owners(np.diff(self.ptr))
        tags = np.random.default_rng(0).integers(2**40, size=len(cohort.graph.codes))
        token = diagnoses.ptr[drugs.visit[drug]] + self.place
        sets = np.bincount(token, tags[drugs.index[drug]], len(diagnoses.index))
        differs = sets != sets[diagnoses.ptr[diagnoses.visit]]
        return np.bincount(diagnoses.visit, differs, len(cohort)) > 0


def fit_lift(cohort: Cohort) -> Array | None:
    """P(drug | diagnosis) / P(drug) in the ``cohort``'s training split, unless it records links.

    It is ``[known diagnoses + 1, known drugs + 1]``, with a zero row and column for other codes.
    """
    if cohort.about["facts"]["reasons"]:
        return None
    codes = cohort.graph.codes

    def incidence(modality: str) -> scipy.sparse.csr_array:
        events = cohort.events(modality)
        entries = np.ones(len(events.index), np.float32), events.index, events.ptr
        matrix = scipy.sparse.csr_array(entries, (len(cohort), len(codes)))
        known = codes["known"] & (codes["kind"] == MODALITIES[modality].kind)
        return matrix[cohort.split == "train"][:, np.flatnonzero(known)]

    diagnoses = incidence("diagnoses")
    drugs = incidence("drugs")
    prior = drugs.sum(axis=0).clip(min=1) / drugs.shape[0]
    both = (diagnoses.T @ drugs).toarray() + SMOOTHING * prior
    return np.pad(both / (diagnoses.sum(axis=0)[:, None] + SMOOTHING) / prior, (0, 1))


def _recorded(cohort: Cohort) -> tuple[Array, Array]:
    graph = cohort.graph
    lists = pc.list_flatten(cohort.visits["drug_reasons"])
    drugs, sizes = tokens_of(graph, cohort.visits, MODALITIES["drugs"])
    of_drug = owners(list_sizes(lists))
    visit = owners(sizes)[of_drug]
    reason = graph.token_rows(MODALITIES["diagnoses"], pc.list_flatten(lists))

    def token(events: Events, code: Array) -> Array:
        keys = events.visit * len(graph.codes) + events.index
        order = np.argsort(keys)
        return np.asarray(order[keys.searchsorted(visit * len(graph.codes) + code, sorter=order)])

    diagnoses = cohort.events("diagnoses")
    place = token(diagnoses, reason) - diagnoses.ptr[visit]
    return token(cohort.events("drugs"), drugs[of_drug]), place


def _inferred(cohort: Cohort, lift: Array) -> tuple[Array, Array]:
    """Each drug goes to the diagnosis that makes it likeliest, if any makes it likelier at all."""
    diagnoses = cohort.events("diagnoses")
    drugs = cohort.events("drugs")
    known_diagnoses, known_drugs = np.subtract(lift.shape, 1)
    visits = drugs.visit
    found = [np.zeros((2, 0), np.int64)]
    for start in range(0, len(visits), DRUGS_AT_ONCE):
        visit = visits[start : start + DRUGS_AT_ONCE]
        sizes = diagnoses.ptr[visit + 1] - diagnoses.ptr[visit]
        drug = start + owners(sizes)
        place = ranges(np.zeros_like(sizes), sizes)
        row = diagnoses.index[diagnoses.first(visit, sizes)].clip(max=known_diagnoses)
        score = lift[row, (drugs.index[drug] - known_diagnoses).clip(max=known_drugs)]
        order = np.lexsort((-score, drug))
        best = order[np.diff(drug[order], prepend=-1) > 0]
        found.append(np.stack([drug[best], place[best]])[:, score[best] > 1])
    drug, place = np.hstack(found)
    return drug, place
