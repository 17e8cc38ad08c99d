"""The one way from a fitted estimator to scores: in validation, tests, predictions and reports."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kgtool.data.samples import Samples
from kgtool.errors import KgtoolError
from kgtool.evaluation import FEWEST_PATIENTS
from kgtool.evaluation.calibration import Calibration, Logits
from kgtool.evaluation.scores import LOWEST_THRESHOLD, Scores
from kgtool.models.batch import Batch
from kgtool.models.model import Estimator
from kgtool.models.target import Target
from kgtool.ragged import Array, in_parts

SAMPLES_AT_ONCE = 512
# Of each split, for a calibration.
MOST_SAMPLES = 20_000
MOST_LOGITS = 2_000_000


@dataclass(frozen=True)
class Predictor:
    """An ``estimator`` with its ``target`` and any ``calibration``. It scores in float32."""

    estimator: Estimator
    target: Target
    calibration: Calibration | None = None

    def calibrated(self, validation: Samples, training: Samples, *, shared: bool) -> "Predictor":
        """With a calibration, unless there are too few patients for one.

        Args:
            validation: What it is fitted on.
            training: What gives the labels' rates.
            shared: All labels get the same map, which keeps their order within a sample. It is
                fitted where decisions are made: on the scores above the lowest threshold.
        """
        if len(np.unique(validation.patient)) < FEWEST_PATIENTS:
            return self
        logits, truth = own = self._some_logits(validation)
        if shared:
            counts = logits.sigmoid() > LOWEST_THRESHOLD
            own = Logits(logits[counts][:, None], truth[counts][:, None])
        rates = None if shared else self._some_logits(training)
        if not len(own.truth):
            return self
        return replace(
            self, calibration=Calibration.fit(own, rates, exclusive=self.target.exclusive)
        )

    def probabilities(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for the ``batch``."""
        # In float32, equal logits round differently by their place, which would break ties.
        return self.target.probabilities(self._logits(batch).double()).float()

    def log_odds(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for the ``batch``: of each label against its absence."""
        return self.target.log_odds(self._logits(batch))

    def scores(self, samples: Samples, *, prune: bool) -> Scores:
        """Those of all the ``samples``. ``prune`` is as in ``Scores.of``."""
        parts = []
        for rows in parts_of(samples):
            score = self.probabilities(samples.batch(rows))
            truth = samples.truth(rows).to(score.device)
            parts.append(Scores.of(score, truth, int(rows[0]), prune=prune))
        return Scores.join(parts)

    def _some_logits(self, samples: Samples) -> Logits:
        """Those of evenly spaced samples, on the CPU."""
        count = min(len(samples), MOST_SAMPLES, max(MOST_LOGITS // self.target.labels, 1))
        rows = np.arange(count) * len(samples) // count
        parts = [self._logits(samples.batch(part)) for part in in_parts(rows, SAMPLES_AT_ONCE)]
        logits = torch.cat(parts).float().cpu()
        if self.target.exclusive:
            logits = logits.log_softmax(1)
        return Logits(logits.clamp(-50, 50), samples.truth(rows))

    def _logits(self, batch: Batch) -> Tensor:
        logits = self.estimator.predict_logits(batch)
        self.target.require_logits(logits, len(batch))
        if logits.isnan().any() or (self.target.exclusive and logits.isposinf().any()):
            raise KgtoolError(
                "The model's scores are not numbers (NaN), so its training has diverged. "
                "Lower its learning_rate."
            )
        return self.calibration(logits) if self.calibration else logits


def parts_of(samples: Samples) -> Iterator[Array]:
    """The rows of the ``samples``, as many at a time as are scored together."""
    return iter(in_parts(np.arange(len(samples)), SAMPLES_AT_ONCE))
