"""Platt scaling on the validation split, so that a score can be read as a probability.

A validation split has few events: 40 give their rate only to within 16%. So the fit also draws the
mean prediction towards the rate in training, which rests on far more. That pull has the heavy tails
of Student's t, and lets go where validation shows that the rates truly differ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# Of the normal priors around "change nothing", so that a small split moves the scores little.
LOG_SLOPE_DEVIATION = 0.5
SHIFT_DEVIATION = 1.0
OPTIMISM = 0.1  # the share by which the mean prediction may differ on the samples that trained
DEGREES_OF_FREEDOM = 4


class Logits(NamedTuple):
    """A model's ``logits`` on some samples and their ``truth``, both ``[samples, labels]``."""

    logits: Tensor
    truth: Tensor


@dataclass(frozen=True)
class Calibration:
    """``slope * logits + intercept``. Each has one entry for all labels, or one for each."""

    slope: Tensor
    intercept: Tensor

    @classmethod
    def fit(cls, validation: Logits, training: Logits | None, *, exclusive: bool) -> "Calibration":
        """The likeliest under the priors. Slopes are positive, so no label's ranking is reversed.

        Args:
            validation: What it is fitted on.
            training: What gives the labels' rates.
            exclusive: The labels are classes, which share a slope.
        """
        validation = Logits(_rounded(validation.logits.double(), 6), validation.truth.double())
        labels = validation.truth.size(1)
        slopes = 1 if exclusive else labels

        def probabilities(logits: Tensor) -> Tensor:
            return logits.softmax(1) if exclusive else logits.sigmoid()

        # Turned about this centre, the slope leaves the mean prediction nearly as it is.
        raw = probabilities(validation.logits)
        weight = raw * (1 - raw) + 1e-12
        centre = (weight * validation.logits).sum(0) / weight.sum(0)
        deviation = np.repeat([LOG_SLOPE_DEVIATION, SHIFT_DEVIATION], [slopes, labels])

        def of(parameters: Tensor) -> Calibration:
            slope = parameters[:slopes].exp()
            return cls(slope, (1 - slope) * centre + parameters[slopes:])

        def cost(parameters: Tensor) -> Tensor:
            calibrated = of(parameters)
            logits = calibrated(validation.logits)
            loss = F.cross_entropy if exclusive else F.binary_cross_entropy_with_logits
            total = loss(logits, validation.truth, reduction="sum")
            total = total + (parameters / torch.from_numpy(deviation)).square().sum() / 2
            if training is None:
                return total
            count = len(training.truth)
            rate = (training.truth.double().sum(0) + 0.5) / (count + 1)
            noise = rate * (1 - rate) / count
            new = probabilities(logits).mean(0) - rate
            seen = probabilities(calibrated(training.logits.double())).mean(0) - rate
            total = total + _student(new, noise + raw.var(0) / len(raw))
            return total + _student(seen, noise + (OPTIMISM * rate * (1 - rate)) ** 2)

        best = of(_minimum(cost, 5 * deviation))
        return cls(_rounded(best.slope, 10).float(), _rounded(best.intercept, 10).float())

    def __call__(self, logits: Tensor) -> Tensor:
        """The calibrated ``logits``."""
        return logits * self.slope.to(logits.device) + self.intercept.to(logits.device)


def _rounded(values: Tensor, bits: int) -> Tensor:
    """A new code's vector is computed beside those of test patients, who can move its last bit."""
    return values.mul(2**bits).round().div(2**bits)


def _student(error: Tensor, variance: Tensor) -> Tensor:
    """The negative log-likelihood of the errors, less a constant."""
    spread = DEGREES_OF_FREEDOM * variance
    return (DEGREES_OF_FREEDOM + 1) / 2 * (error.square() / spread).log1p().sum()


@torch.enable_grad()
def _minimum(cost: Callable[[Tensor], Tensor], limits: np.ndarray) -> Tensor:
    """From zero, and no further from it than the limits."""
    import scipy.optimize  # it takes half a second, and only training needs it

    def with_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = torch.tensor(values, requires_grad=True)
        value = cost(parameters)
        return value.item(), torch.autograd.grad(value, parameters)[0].numpy()

    bounds = scipy.optimize.Bounds(-limits, limits)
    options = {"jac": True, "method": "L-BFGS-B", "bounds": bounds, "options": {"maxiter": 100}}
    return torch.tensor(scipy.optimize.minimize(with_gradient, 0 * limits, **options).x)
