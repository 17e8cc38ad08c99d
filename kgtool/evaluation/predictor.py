"""The one way from a fitted estimator to scores: in validation, tests, predictions and reports."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from kgtool.data.samples import Samples
from kgtool.errors import KgtoolError
from kgtool.evaluation.scores import Scores
from kgtool.models.batch import Batch
from kgtool.models.model import Estimator
from kgtool.models.target import Target
from kgtool.ragged import Array, in_parts

SAMPLES_AT_ONCE = 512


@dataclass(frozen=True)
class Predictor:
    """An ``estimator`` with its ``target``. It scores in float32, however it was trained."""

    estimator: Estimator
    target: Target

    def probabilities(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for the ``batch``."""
        probabilities = self.target.probabilities(self._logits(batch))
        if not probabilities.isfinite().all():
            raise KgtoolError(
                "The model's scores are not numbers (NaN), so its training has diverged. "
                "Lower its learning_rate."
            )
        return probabilities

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
        return logits


def parts_of(samples: Samples) -> Iterator[Array]:
    """The rows of the ``samples``, as many at a time as are scored together."""
    return iter(in_parts(np.arange(len(samples)), SAMPLES_AT_ONCE))
