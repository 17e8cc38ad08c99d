"""What a user's function is told after each epoch."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class EpochReport:
    """An epoch that has just ended. Validation gives a score or a loss, if it was due.

    Attributes:
        stage: ``pretraining``, or the task's name.
        epoch: Counted from 1 within the stage.
        loss: The mean over its training batches.
        validation_score: The task's headline metric.
        validation_loss: In pretraining, and where that metric is not watched or not defined.
    """

    stage: str
    epoch: int
    loss: float
    validation_score: float | None
    validation_loss: float | None

    @classmethod
    def of(cls, stage: str, epoch: int, loss: float, cost: float | None) -> "EpochReport":
        """From the ``stage``, ``epoch`` and ``loss``, and a ``cost`` that is minus any score."""
        if cost is not None and cost <= 0:
            return cls(stage, epoch, loss, -cost, None)
        return cls(stage, epoch, loss, None, cost)


Callback = Callable[[EpochReport], object]
