"""The one way from a fitted estimator to scores: in validation, tests, predictions and reports."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kgtool.data.samples import Samples
from kgtool.errors import KgtoolError
from kgtool.evaluation.calibration import Calibration
from kgtool.evaluation.scores import Scores
from kgtool.models.batch import Batch
from kgtool.models.model import Estimator
from kgtool.models.target import Target
from kgtool.ragged import Array, in_parts

SAMPLES_AT_ONCE = 512
MOST_CALIBRATED = 2_000_000  # logits


@dataclass(frozen=True)
class Predictor:
    """An ``estimator`` with its ``target`` and any ``calibration``. It scores in float32."""

    estimator: Estimator
    target: Target
    calibration: Calibration | None = None

    def calibrated(self, validation: Samples, *, shared: bool) -> "Predictor":
        """With a calibration on the ``validation`` samples. ``shared`` is as in ``Calibration``."""
        if not len(validation):
            return self
        step = -(-len(validation) * self.target.labels // MOST_CALIBRATED)
        rows = np.arange(0, len(validation), step)
        parts = [self._logits(validation.batch(part)) for part in in_parts(rows, SAMPLES_AT_ONCE)]
        logits = torch.cat(parts).float().clamp(-50, 50).cpu().numpy()
        truth = validation.truth(rows).numpy()
        fitted = Calibration.fit(logits, truth, exclusive=self.target.exclusive, shared=shared)
        return replace(self, calibration=fitted)

    def probabilities(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for the ``batch``."""
        return self.target.probabilities(self._logits(batch))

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

    def _logits(self, batch: Batch) -> Tensor:
        logits = self.estimator.predict_logits(batch)
        self.target.require_logits(logits, len(batch))
        if self.target.probabilities(logits).isnan().any():
            raise KgtoolError(
                "The model's scores are not numbers (NaN), so its training has diverged. "
                "Lower its learning_rate."
            )
        return self.calibration(logits) if self.calibration else logits


def parts_of(samples: Samples) -> Iterator[Array]:
    """The rows of the ``samples``, as many at a time as are scored together."""
    return iter(in_parts(np.arange(len(samples)), SAMPLES_AT_ONCE))
