"""Whether scores are right as probabilities. ``scores`` and ``weight`` are as for any metric."""

import numpy as np
import scipy.special

from kgtool.evaluation.scores import Scores
from kgtool.ragged import Array

NEWTON_STEPS = 30


def brier(scores: Scores, weight: Array) -> Array:
    """The mean squared error, over samples and labels."""
    return _mean(scores, (scores.score.astype(float) - scores.truth) ** 2, weight)


def mean_prediction(scores: Scores, weight: Array) -> Array:
    """The mean score, which should be the prevalence."""
    return _mean(scores, scores.score, weight)


def calibration_slope(scores: Scores, weight: Array, above: float = -1) -> Array:
    """The slope of a logistic regression of the truth on the logits of scores ``above`` a bound.

    It is under 1 where scores are too extreme. A resample's is one Newton step from that of the
    samples as they are, which is as exact as the bootstrap itself.
    """
    kept = scores.score > above
    x = scipy.special.logit(scores.score[kept].astype(float).clip(1e-7, 1 - 1e-7))
    truth = scores.truth[kept]
    if not (truth.any() and not truth.all() and _overlap(x[truth], x[~truth])):
        return np.full(len(weight), np.nan)
    x = x - x.mean()
    line = np.array([scipy.special.logit(truth.mean()), 0])
    for _ in range(NEWTON_STEPS):
        terms = _terms(line, x, truth)
        step = _newton_step(terms.sum(axis=1))
        if not np.abs(step).max() > 1e-7:
            break
        line += step
    by_sample = np.stack([np.bincount(scores.sample[kept], t, weight.shape[1]) for t in terms])
    return np.asarray(line[1] + _newton_step(by_sample @ weight.T)[1])


def _overlap(positives: Array, negatives: Array) -> bool:
    """Where a threshold separates them, or all are equal, the regression has no solution."""
    return bool(positives.min() < negatives.max() and negatives.min() < positives.max())


def _terms(line: Array, x: Array, truth: Array) -> Array:
    """Each entry's part of the likelihood's two first and three second derivatives."""
    expected = scipy.special.expit(line[0] + line[1] * x)
    error = truth - expected
    variance = expected * (1 - expected)
    return np.stack([error, error * x, variance, variance * x, variance * x * x])


def _newton_step(sums: Array) -> Array:
    error, error_x, variance, variance_x, variance_xx = sums
    determinant = variance * variance_xx - variance_x**2
    step = [variance_xx * error - variance_x * error_x, variance * error_x - variance_x * error]
    return np.asarray(np.stack(step) / np.where(determinant > 0, determinant, np.nan))


def _mean(scores: Scores, values: Array, weight: Array) -> Array:
    entries = weight @ np.bincount(scores.sample, minlength=scores.samples)
    return np.asarray(weight @ scores.per_sample(values) / np.where(entries > 0, entries, np.nan))
