"""A task's answers on a cohort."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse

from kgtool.errors import KgtoolError
from kgtool.ragged import Array


@dataclass(frozen=True)
class Labels:
    """Make one with ``binary``, ``multiclass`` or ``multilabel``. Arrays have an entry per visit.

    Attributes:
        output: Which of the three it is.
        names: Of the labels or classes.
        truth: ``[visits, labels]``.
        scoring: The metrics, by their name in ``kgtool.evaluation.metrics.SCORINGS``.
        unscorable: By reason, the visits whose record cannot give the answer.
        noted: Counts that are worth knowing about the others.
        subgroups: Visits that are also scored apart.
        strata: Further groups, which only the report shows.
        known_history: The labels of a sample's earlier visits are known when it is predicted, so
            the trivial baselines may repeat them.
        recorded: Else ``[visits, labels]`` that they may repeat, a sample's own visit included.
        dropped: By reason, the rows of a file that gave no prediction point.
        taken: The codes that count as a condition, each with its name and why it does.
        caveats: What a reader of the scores has to be told.
    """

    output: Literal["binary", "multiclass", "multilabel"]
    names: list[str]
    truth: scipy.sparse.csr_array
    scoring: str
    unscorable: dict[str, Array] = field(default_factory=dict)
    noted: dict[str, Array] = field(default_factory=dict)
    subgroups: dict[str, Array] = field(default_factory=dict)
    strata: dict[str, Array] = field(default_factory=dict)
    known_history: bool = False
    recorded: scipy.sparse.csr_array | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    taken: list[dict[str, str]] = field(default_factory=list)
    caveats: tuple[str, ...] = ()

    @classmethod
    def binary(cls, name: str, truth: Array, **attributes: Any) -> "Labels":
        """One yes or no per visit.

        Args:
            name: What a yes means.
            truth: ``[visits]``.
            attributes: Any of the class's, such as ``unscorable``.
        """
        matrix = _as_truth(np.asarray(truth)[:, None], 1)
        return replace(cls("binary", [name], matrix, scoring="binary"), **attributes)

    @classmethod
    def multiclass(cls, names: list[str], classes: Array, **attributes: Any) -> "Labels":
        """Exactly one of several classes per visit.

        Args:
            names: Of the classes.
            classes: ``[visits]``, places in ``names``.
            attributes: Any of the class's, such as ``unscorable``.
        """
        truth = np.asarray(classes)[:, None] == np.arange(len(names))
        if not truth.any(axis=1).all():
            raise KgtoolError(f"Each visit's class must be a number from 0 to {len(names) - 1}.")
        matrix = _as_truth(truth, len(names))
        return replace(cls("multiclass", list(names), matrix, scoring="classes"), **attributes)

    @classmethod
    def multilabel(cls, names: list[str], truth: Any, **attributes: Any) -> "Labels":
        """Any number of labels per visit. By default, each is scored over all visits.

        Args:
            names: Of the labels.
            truth: ``[visits, labels]``, dense or sparse.
            attributes: Any of the class's, such as ``unscorable``.
        """
        matrix = _as_truth(truth, len(names))
        return replace(cls("multilabel", list(names), matrix, scoring="per label"), **attributes)


def _as_truth(truth: Any, labels: int) -> scipy.sparse.csr_array:
    matrix = scipy.sparse.csr_array(truth)
    if matrix.shape[1:] != (labels,):
        raise KgtoolError(f"The truth has the shape {matrix.shape}, for {labels:,} label names.")
    if not np.isin(matrix.data, (0, 1)).all():
        raise KgtoolError(
            "The truth must be true or false. Mark the visits without an answer as unscorable."
        )
    matrix = matrix.astype(bool)
    matrix.eliminate_zeros()
    return matrix
