"""Platt scaling on the validation split, so that a score can be read as a probability."""

from dataclasses import dataclass

import numpy as np
import scipy.optimize
import scipy.special
import torch
from torch import Tensor

from kgtool.ragged import Array

# Of the normal priors around "change nothing", so that a small split moves the scores little.
LOG_SLOPE_DEVIATION = 0.5
SHIFT_DEVIATION = 1.0


@dataclass(frozen=True)
class Calibration:
    """``slope * logits + intercept``. Each has one entry for all labels, or one for each."""

    slope: Tensor
    intercept: Tensor

    @classmethod
    def fit(cls, logits: Array, truth: Array, *, exclusive: bool, shared: bool) -> "Calibration":
        """The likeliest under the priors. Slopes are positive, so no label's ranking is reversed.

        Args:
            logits: ``[samples, labels]``, of the validation split.
            truth: Their 0 or 1.
            exclusive: The labels are classes, which share a slope.
            shared: All labels get the same map, which keeps their order within a sample.
        """
        logits = logits.astype(np.float64)
        if shared:
            logits = logits.reshape(-1, 1)
            truth = truth.reshape(-1, 1)
        if exclusive:
            logits = scipy.special.log_softmax(logits, axis=1)
        labels = logits.shape[1]
        slopes = 1 if exclusive else labels
        # Turned about this centre, the slope leaves the mean prediction nearly as it is.
        weight = _probabilities(logits, exclusive)
        weight = weight * (1 - weight) + 1e-12
        centre = (weight * logits).sum(0) / weight.sum(0)
        centred = logits - centre
        deviation = np.repeat([LOG_SLOPE_DEVIATION, SHIFT_DEVIATION], [slopes, labels])

        def cost(parameters: Array) -> tuple[float, Array]:
            scaled = np.exp(parameters[:slopes]) * centred
            mapped = scaled + (centre + parameters[slopes:])
            error = _probabilities(mapped, exclusive) - truth
            by_slope = (error * scaled).sum(0).reshape(slopes, -1).sum(1)
            gradient = np.concatenate([by_slope, error.sum(0)]) + parameters / deviation**2
            prior = np.sum((parameters / deviation) ** 2) / 2
            return _cross_entropy(mapped, truth, exclusive) + prior, gradient

        bounds = [(-5 * each, 5 * each) for each in deviation]
        start = np.zeros(len(deviation))
        best = scipy.optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        slope = np.exp(best[:slopes])
        intercept = (1 - slope) * centre + best[slopes:]
        return cls(torch.tensor(slope).float(), torch.tensor(intercept).float())

    def __call__(self, logits: Tensor) -> Tensor:
        """The calibrated ``logits``."""
        return logits * self.slope.to(logits.device) + self.intercept.to(logits.device)


def _probabilities(logits: Array, exclusive: bool) -> Array:
    return np.asarray(
        scipy.special.softmax(logits, axis=1) if exclusive else scipy.special.expit(logits)
    )


def _cross_entropy(logits: Array, truth: Array, exclusive: bool) -> float:
    normaliser = scipy.special.logsumexp(logits, axis=1) if exclusive else np.logaddexp(0, logits)
    return float(normaliser.sum() - (truth * logits).sum())
