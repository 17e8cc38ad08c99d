"""The paper's metrics, with scikit-learn's definitions. One that is undefined is ``None``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kgtool.ragged import Array, offsets
from kgtool.training.scores import Scores

Metric = Callable[[Scores], float | None]
COARSE_THRESHOLDS = tuple(n / 10 for n in range(1, 10))
FINE_THRESHOLDS = tuple(n / 100 for n in [*range(1, 21), *range(25, 81, 5)])


def sample_auprc(scores: Scores) -> float | None:
    """Average precision over each sample's labels, averaged over samples. One without any has 0."""
    true = scores.where(scores.truth)
    place = true.sample * 2**32 + true.at_least  # sorted, and equal for tied labels of one sample
    counts = np.bincount(true.sample, minlength=scores.samples)
    hits = place.searchsorted(place, "right") - offsets(counts)[true.sample]
    return _mean(_share(np.bincount(true.sample, hits / true.at_least, len(counts)), counts))


def sample_f1(scores: Scores, threshold: float) -> float | None:
    hits, predicted, true = _counts(scores.sample, scores.score > threshold, scores.truth)
    return _mean(_share(2 * hits, predicted + true))


def sample_jaccard(scores: Scores, threshold: float) -> float | None:
    hits, predicted, true = _counts(scores.sample, scores.score > threshold, scores.truth)
    return _mean(_share(hits, predicted + true - hits))


def weighted_f1(scores: Scores, threshold: float) -> float | None:
    """Each label's F1, weighted by its positives. With one label, the positive class's F1."""
    return _weighted_f1(scores, scores.score > threshold)


def inflated_weighted_f1(scores: Scores) -> float | None:
    """Weighted F1 when each sample predicts as many labels as it truly has (Lu et al., 2021)."""
    return _weighted_f1(scores, scores.rank < scores.per_sample(scores.truth)[scores.sample])


def recall_at(scores: Scores, k: int) -> float | None:
    hits, _, true = _counts(scores.sample, scores.rank < k, scores.truth)
    return _mean(_share(hits, true))


def accuracy(scores: Scores) -> float | None:
    return _mean(scores.truth[scores.rank == 0])


def auroc(scores: Scores) -> float | None:
    positives, negatives = _by_score(scores)
    above = np.cumsum(positives) - positives / 2
    pairs = positives.sum() * negatives.sum()
    return float(above @ negatives / pairs) if pairs else None


def auprc(scores: Scores) -> float | None:
    positives, negatives = _by_score(scores)
    if not positives.any():
        return None
    precision = np.cumsum(positives) / np.cumsum(positives + negatives)
    return float(precision @ positives / positives.sum())


def weighted_auroc(scores: Scores) -> float | None:
    """One class against the rest, weighted by class size, over the classes that occur."""
    classes, sizes = np.unique(scores.label[scores.truth], return_counts=True)
    if len(classes) < 2:
        return None
    each = np.array([auroc(scores.where(scores.label == label)) for label in classes])
    return float(np.average(each, weights=sizes))


@dataclass(frozen=True)
class Scoring:
    """A task's metrics, its headline first.

    Those in ``thresholded`` share one threshold: the best on validation for the last of them.
    """

    plain: dict[str, Metric]
    thresholded: dict[str, Callable[[Scores, float], float | None]]
    thresholds: tuple[float, ...] = FINE_THRESHOLDS

    @property
    def headline(self) -> str:
        return next(iter(self.plain))

    def choose_threshold(self, validation: Scores) -> float | None:
        if not self.thresholded or not validation.truth.any():
            return None
        criterion = list(self.thresholded.values())[-1]
        return max(self.thresholds, key=lambda threshold: criterion(validation, threshold) or 0)

    def measure(self, scores: Scores, threshold: float | None) -> dict[str, float | None]:
        return {name: metric(scores) for name, metric in self.plain.items()} | {
            name: None if threshold is None else metric(scores, threshold)
            for name, metric in self.thresholded.items()
        }


_BINARY = Scoring({"auroc": auroc, "auprc": auprc}, {"f1": weighted_f1})
SCORING = {
    "medication": Scoring(
        {
            "auprc": sample_auprc,
            "f1@0.3": partial(sample_f1, threshold=0.3),
            "jaccard@0.3": partial(sample_jaccard, threshold=0.3),
        },
        {"f1": sample_f1, "jaccard": sample_jaccard},
        COARSE_THRESHOLDS,
    ),
    "diagnosis": Scoring(
        {"inflated-w-f1": inflated_weighted_f1, "auprc": sample_auprc}
        | {f"recall@{k}": partial(recall_at, k=k) for k in (10, 20, 30, 40)},
        {"w-f1": weighted_f1},
    ),
    "heart-failure": _BINARY,
    "readmission": _BINARY,
    "length-of-stay": Scoring({"w-auroc": weighted_auroc, "accuracy": accuracy}, {}),
}


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.maximum(whole, 1))


def _counts(group: Array, predicted: Array, truth: Array) -> list[Array]:
    """Per group: hits, predictions and positives."""
    return [np.bincount(group, flags) for flags in (predicted & truth, predicted, truth)]


def _weighted_f1(scores: Scores, predicted: Array) -> float | None:
    hits, chosen, true = _counts(scores.label, predicted, scores.truth)
    return float(_share(2 * hits, chosen + true) @ true / true.sum()) if true.any() else None


def _by_score(scores: Scores) -> tuple[Array, Array]:
    """The positives and negatives at each distinct score, from the highest down."""
    level = np.unique(-scores.score, return_inverse=True)[1]
    return np.bincount(level, scores.truth), np.bincount(level, ~scores.truth)
