"""ROC, precision-recall and calibration, with no point that rests on only a few patients."""

import numpy as np

from kgtool.ragged import Array
from kgtool.report import charts
from kgtool.report.charts import Chart

SMALLEST_GROUP = 10  # patients; a smaller one might be recognised
CURVE_POINTS = 200
CALIBRATION_BINS = 10


def curves(score: Array, truth: Array, patient: Array, *, binary: bool) -> list[Chart]:
    """The three charts, from each prediction's ``score``, ``truth`` and ``patient``.

    Calibration has bins of equal size for a ``binary`` task, and otherwise of equal width.
    """
    if truth.min() == truth.max() or len(np.unique(patient)) < SMALLEST_GROUP:
        return []
    order = np.argsort(-score, kind="stable")
    score = score[order]
    truth = truth[order]
    patient = patient[order]
    positives = np.append(0, truth.cumsum())

    steps = score[truth > 0][:: max(int(positives[-1]) // CURVE_POINTS, 1)]
    ends = _group_ends(score, patient, steps)
    recall = np.append(0, positives[ends] / positives[-1])
    false_rate = np.append(0, (ends - positives[ends]) / (len(truth) - positives[-1]))
    precision = positives[ends] / ends

    shares = np.linspace(1, 0, CALIBRATION_BINS + 1)[1:-1]
    bins = _group_ends(score, patient, np.quantile(score, shares) if binary else shares)[:-1]
    predicted = [part.mean() for part in np.split(score, bins)]
    observed = [part.mean() for part in np.split(truth, bins)]
    return [
        charts.lines(
            "ROC",
            "false positive rate",
            "true positive rate",
            {"": (false_rate, recall)},
            diagonal=True,
        ),
        charts.lines(
            "Precision and recall",
            "recall",
            "precision",
            {"": (recall, np.r_[precision[0], precision])},
        ),
        charts.lines(
            "Calibration",
            "predicted",
            "observed",
            {"": (predicted[::-1], observed[::-1])},
            diagonal=True,
            marker="o",
        ),
    ]


def _group_ends(score: Array, patient: Array, thresholds: Array) -> Array:
    """Where to cut the falling scores: at those thresholds that leave each part enough patients."""
    ends = [0]
    for end in np.unique((-score).searchsorted(-thresholds, "right")):
        if _are_enough(patient[ends[-1] : end]) and _are_enough(patient[end:]):
            ends.append(end)
    return np.array([*ends[1:], len(score)])


def _are_enough(patient: Array) -> bool:
    return bool(np.count_nonzero(np.bincount(patient)) >= SMALLEST_GROUP)
