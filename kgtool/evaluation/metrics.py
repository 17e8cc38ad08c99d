"""The paper's metrics, with scikit-learn's definitions.

A metric takes ``scores`` and a ``weight``, ``[resamples, samples]``, which says how often each
sample is drawn. With a ``threshold``, the labels that score above it are predicted. It gives a
value per resample. So a thousand bootstrap resamples cost one matrix product. Undefined is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse

from kgtool.evaluation import BRIER, MEAN_PREDICTION, SLOPE
from kgtool.evaluation.reliability import brier, calibration_slope, mean_prediction
from kgtool.evaluation.scores import ALL_LABELS_UP_TO, LOWEST_THRESHOLD, Scores
from kgtool.ragged import Array, offsets

Metric = Callable[[Scores, Array], Array]
RANK_SAMPLES = {"auroc", "auprc", "w-auroc", "w-auprc"}  # in a scoring that does not rank labels
RECALL_AT = (10, 20, 30, 40)
COARSE_THRESHOLDS = tuple(n / 10 for n in range(1, 10))
FINE_THRESHOLDS = tuple(n / 100 for n in [*range(1, 21), *range(25, 81, 5)])


def measure(metric: Metric, scores: Scores) -> float | None:
    """The metric on the samples as they are, or ``None`` where it is undefined."""
    (value,) = metric(scores, np.ones((1, scores.samples)))
    return None if np.isnan(value) else float(value)


def sample_auprc(scores: Scores, weight: Array) -> Array:
    """Average precision over each sample's labels, averaged over samples. One without any has 0."""
    true = scores.where(scores.truth)
    place = true.sample * 2**32 + true.at_least  # sorted, and equal for tied labels of one sample
    counts = np.bincount(true.sample, minlength=scores.samples)
    hits = place.searchsorted(place, "right") - offsets(counts)[true.sample]
    return _mean(np.bincount(true.sample, hits / true.at_least, len(counts)), counts, weight)


def sample_f1(scores: Scores, weight: Array, threshold: float) -> Array:
    """F1 over each sample's labels, averaged over samples."""
    hits, predicted, true = _per_sample(scores, scores.score > threshold)
    return _mean(2 * hits, predicted + true, weight)


def sample_jaccard(scores: Scores, weight: Array, threshold: float) -> Array:
    """The Jaccard index of each sample's predicted and true labels, averaged over samples."""
    hits, predicted, true = _per_sample(scores, scores.score > threshold)
    return _mean(hits, predicted + true - hits, weight)


def recall_at(scores: Scores, weight: Array, k: int) -> Array:
    """The share of a sample's labels that are among its ``k`` best, averaged over samples."""
    hits, _, true = _per_sample(scores, scores.rank < k)
    return _mean(hits, true, weight)


def weighted_f1(scores: Scores, weight: Array, threshold: float) -> Array:
    """Each label's F1, weighted by its positives. With one label, the positive class's F1."""
    return _weighted_f1(scores, weight, scores.score > threshold)


def inflated_weighted_f1(scores: Scores, weight: Array) -> Array:
    """Weighted F1 when each sample predicts as many labels as it truly has (Lu et al., 2021)."""
    return _weighted_f1(
        scores, weight, scores.rank < scores.per_sample(scores.truth)[scores.sample]
    )


def auroc(scores: Scores, weight: Array) -> Array:
    """The area under the ROC curve."""
    positives, negatives = _by_score(scores, weight)
    above = positives.cumsum(1) - positives / 2
    return _ratio((above * negatives).sum(1), positives.sum(1) * negatives.sum(1))


def auprc(scores: Scores, weight: Array) -> Array:
    """Average precision."""
    positives, negatives = _by_score(scores, weight)
    precision = positives.cumsum(1) / (positives + negatives).cumsum(1).clip(min=1)
    return _ratio((precision * positives).sum(1), positives.sum(1))


def weighted_auroc(scores: Scores, weight: Array) -> Array:
    """Each label or class against the rest, weighted by its positives, over those that occur."""
    return _over_labels(auroc, scores, weight)


def weighted_auprc(scores: Scores, weight: Array) -> Array:
    """Each label's average precision, weighted by its positives."""
    return _over_labels(auprc, scores, weight)


@dataclass(frozen=True)
class Scoring:
    """A task's metrics, its headline first.

    Those in ``thresholded`` share one threshold: the best on validation for the last of them.
    Those of ``reliability`` say whether the scores are right as probabilities.
    One that ``ranks_labels`` within each sample reads none far down, so its scores may be pruned.
    """

    plain: dict[str, Metric]
    thresholded: dict[str, Callable[..., Array]]
    reliability: dict[str, Metric]
    thresholds: tuple[float, ...] = FINE_THRESHOLDS
    ranks_labels: bool = False

    @property
    def headline(self) -> str:
        return next(iter(self.plain))

    def for_labels(self, labels: int) -> "Scoring":
        """Less any recall that has all the ``labels``, and a Brier score that lacks some."""
        undefined = {f"recall@{k}" for k in RECALL_AT if k >= labels}
        if self.ranks_labels and labels > ALL_LABELS_UP_TO:
            undefined.add(BRIER)

        def kept(metrics: dict[str, Metric]) -> dict[str, Metric]:
            return {name: metric for name, metric in metrics.items() if name not in undefined}

        return replace(self, plain=kept(self.plain), reliability=kept(self.reliability))

    def choose_threshold(self, validation: Scores) -> float | None:
        """The one that does best on the ``validation`` scores, by the last thresholded metric."""
        if not self.thresholded or not validation.truth.any():
            return None
        criterion = list(self.thresholded.values())[-1]
        return max(
            self.thresholds, key=lambda t: measure(partial(criterion, threshold=t), validation) or 0
        )

    def metrics(self, threshold: float | None) -> dict[str, Metric]:
        """All by name. Those that need the ``threshold`` are undefined without one."""
        thresholded: dict[str, Metric] = {
            name: _undefined if threshold is None else partial(metric, threshold=threshold)
            for name, metric in self.thresholded.items()
        }
        return self.plain | thresholded | self.reliability


_RELIABILITY: dict[str, Metric] = {BRIER: brier, SLOPE: calibration_slope}
_OF_PRUNED = _RELIABILITY | {SLOPE: partial(calibration_slope, above=LOWEST_THRESHOLD)}
SCORINGS = {
    "binary": Scoring(
        {"auroc": auroc, "auprc": auprc},
        {"f1": weighted_f1},
        _RELIABILITY | {MEAN_PREDICTION: mean_prediction},
    ),
    "classes": Scoring(
        {"w-auroc": weighted_auroc, "accuracy": partial(recall_at, k=1)}, {}, _RELIABILITY
    ),
    "per label": Scoring(
        {"w-auroc": weighted_auroc, "w-auprc": weighted_auprc}, {"w-f1": weighted_f1}, _RELIABILITY
    ),
    "set": Scoring(
        {
            "auprc": sample_auprc,
            "f1@0.3": partial(sample_f1, threshold=0.3),
            "jaccard@0.3": partial(sample_jaccard, threshold=0.3),
        },
        {"f1": sample_f1, "jaccard": sample_jaccard},
        _OF_PRUNED,
        COARSE_THRESHOLDS,
        ranks_labels=True,
    ),
    "ranking": Scoring(
        {"inflated-w-f1": inflated_weighted_f1, "auprc": sample_auprc}
        | {f"recall@{k}": partial(recall_at, k=k) for k in RECALL_AT},
        {"w-f1": weighted_f1},
        _OF_PRUNED,
        ranks_labels=True,
    ),
}


def _undefined(scores: Scores, weight: Array) -> Array:
    return np.full(len(weight), np.nan)


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _mean(part: Array, whole: Array, weight: Array) -> Array:
    """The mean over samples of their shares, where 0 of 0 is 0."""
    return _ratio(weight @ (part / np.maximum(whole, 1)), weight.sum(1))


def _over_labels(metric: Metric, scores: Scores, weight: Array) -> Array:
    """The mean of a binary metric over the labels that define it, weighted by their positives."""
    sizes = _totals(scores, weight, scores.label, scores.truth)
    order = np.argsort(scores.label, kind="stable")
    bounds = offsets(np.bincount(scores.label))
    total = np.zeros(len(weight))
    counted = np.zeros(len(weight))
    for label in np.flatnonzero(sizes.any(axis=0)):
        value = metric(scores.where(order[bounds[label] : bounds[label + 1]]), weight)
        size = np.where(np.isnan(value), 0, sizes[:, label])
        total += size * np.nan_to_num(value)
        counted += size
    return _ratio(total, counted)


def _per_sample(scores: Scores, predicted: Array) -> list[Array]:
    """Hits, predictions and positives."""
    return [
        scores.per_sample(flags) for flags in (predicted & scores.truth, predicted, scores.truth)
    ]


def _totals(scores: Scores, weight: Array, group: Array, counted: Array) -> Array:
    """``[resamples, groups]``: the weight of the counted entries in each group."""
    entries = np.ones(counted.sum()), (scores.sample[counted], group[counted])
    return np.asarray(
        weight @ scipy.sparse.csr_array(entries, (weight.shape[1], group.max(initial=-1) + 1))
    )


def _weighted_f1(scores: Scores, weight: Array, predicted: Array) -> Array:
    counted = predicted & scores.truth, predicted, scores.truth
    hits, chosen, true = (_totals(scores, weight, scores.label, flags) for flags in counted)
    return _ratio((2 * hits / (chosen + true).clip(min=1) * true).sum(1), true.sum(1))


def _by_score(scores: Scores, weight: Array) -> tuple[Array, Array]:
    """The positives and negatives at each level, from the highest score down.

    A level is a positive's score, or all that lie between two such: no metric tells those apart.
    """
    steps = np.unique(-scores.score[scores.truth])
    level = steps.searchsorted(-scores.score, "left") + steps.searchsorted(-scores.score, "right")
    positives = _totals(scores, weight, level, scores.truth)
    negatives = _totals(scores, weight, level, ~scores.truth)
    return positives, negatives
