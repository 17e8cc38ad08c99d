"""Which of a visit's diagnoses each of its drugs was given for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from kgtool.models.batch import Bags
from kgtool.ragged import Array, list_sizes, offsets, owners, ranges

if TYPE_CHECKING:
    from kgtool.data.cohort import Cohort, Events

SMOOTHING = 5  # visits
DRUGS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Links:
    """The cohort's drug token ``i`` has the reasons ``place[ptr[i]:ptr[i + 1]]``.

    A reason is a place among the diagnoses of the same visit.
    """

    place: Array
    ptr: Array
    inferred: bool

    @classmethod
    def of(cls, cohort: "Cohort") -> "Links":
        """The source's own links, or else those that co-occurrence in training suggests."""
        recorded = "drug_reasons" in cohort.export.visits.column_names
        drug, place = _recorded(cohort) if recorded else _inferred(cohort)
        sizes = np.bincount(drug, minlength=len(cohort.drugs.index))
        return cls(place[np.argsort(drug, kind="stable")], offsets(sizes), not recorded)

    def bags(self, tokens: Array, first_diagnosis: Array) -> Bags:
        """One bag per drug token, of rows among a batch's diagnosis tokens."""
        sizes = self.ptr[tokens + 1] - self.ptr[tokens]
        rows = self.place[ranges(self.ptr[tokens], sizes)] + np.repeat(first_diagnosis, sizes)
        return Bags.of(rows, sizes)

    def complex_visits(self, cohort: "Cohort") -> Array:
        """Whether each visit has two diagnoses with different sets of treatments."""
        diagnoses, drug = cohort.diagnoses, owners(np.diff(self.ptr))
        tags = np.random.default_rng(0).integers(2**40, size=len(cohort.vocabulary.keys))
        token = diagnoses.ptr[cohort.drugs.visit[drug]] + self.place
        sets = np.bincount(token, tags[cohort.drugs.index[drug]], len(diagnoses.index))
        differs = sets != sets[diagnoses.ptr[diagnoses.visit]]
        return np.bincount(diagnoses.visit, differs, len(cohort)) > 0


def _recorded(cohort: "Cohort") -> tuple[Array, Array]:
    export, codes = cohort.export, len(cohort.vocabulary.keys)
    lists, drugs = pc.list_flatten(export.visits["drug_reasons"]), export.tokens("drugs")
    of_drug = owners(list_sizes(lists))
    visit = owners(np.diff(drugs.ptr))[of_drug]
    reason = np.asarray(pc.index_in(pc.list_flatten(lists), pa.array(cohort.vocabulary.keys)))

    def token(events: "Events", code: Array) -> Array:
        keys = events.visit * codes + events.index
        order = np.argsort(keys)
        return np.asarray(order[keys.searchsorted(visit * codes + code, sorter=order)])

    return token(cohort.drugs, drugs.index[of_drug]), token(
        cohort.diagnoses, reason
    ) - cohort.diagnoses.ptr[visit]


def _inferred(cohort: "Cohort") -> tuple[Array, Array]:
    """Each drug goes to the diagnosis that makes it likeliest, if any makes it likelier at all."""
    lift, diagnoses, drugs = _lift(cohort), cohort.diagnoses, cohort.drugs
    known, visits = cohort.vocabulary.diagnoses, drugs.visit
    found = [np.zeros((2, 0), np.int64)]
    for start in range(0, len(visits), DRUGS_AT_ONCE):
        visit = visits[start : start + DRUGS_AT_ONCE]
        sizes = diagnoses.ptr[visit + 1] - diagnoses.ptr[visit]
        drug, place = start + owners(sizes), ranges(0 * sizes, sizes)
        row = diagnoses.first(visit, sizes).clip(max=known)
        score = lift[row, (drugs.index[drug] - known).clip(max=cohort.vocabulary.drugs)]
        order = np.lexsort((-score, drug))
        best = order[np.diff(drug[order], prepend=-1) > 0]
        found.append(np.stack([drug[best], place[best]])[:, score[best] > 1])
    drug, place = np.hstack(found)
    return drug, place


def _lift(cohort: "Cohort") -> Array:
    """P(drug | diagnosis) / P(drug) in training, with a zero row and column for other codes."""
    vocabulary, shape = cohort.vocabulary, (len(cohort), len(cohort.vocabulary.keys))
    diagnoses, drugs = (
        scipy.sparse.csr_array((np.ones(len(e.index), np.float32), e.index, e.ptr), shape)[
            cohort.split == "train"
        ]
        for e in (cohort.diagnoses, cohort.drugs)
    )
    diagnoses, drugs = (
        diagnoses[:, : vocabulary.diagnoses],
        drugs[:, vocabulary.diagnoses : vocabulary.known],
    )
    prior = drugs.sum(axis=0).clip(min=1) / drugs.shape[0]
    together = (diagnoses.T @ drugs).toarray() + SMOOTHING * prior
    return np.pad(together / (diagnoses.sum(axis=0)[:, None] + SMOOTHING) / prior, (0, 1))
