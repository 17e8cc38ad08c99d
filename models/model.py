"""The interface between every model and the trainer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Batch, Output


class Model(nn.Module):
    """``forward`` gives ``[samples, labels]`` logits, each row from its own sample alone."""

    def forward(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def auxiliary_loss(self, batch: Batch) -> Tensor | float:
        """What is added to the task's loss in training."""
        return 0

    def with_auxiliary_loss(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """The logits and that loss. A model overrides this instead where the two share work."""
        return self(batch), self.auxiliary_loss(batch)

    def prepare(self) -> None:
        """Called once the weights are loaded and on their device, before any batch."""


class Supervised(nn.Module):
    """A model with the cross-entropy of its task."""

    def __init__(self, model: Model, output: Output) -> None:
        super().__init__()
        self.model, self.output = model, output

    def forward(self, batch: Batch, truth: Tensor, weight: Tensor | None = None) -> Tensor:
        """``weight``, ``[samples, 1]``, is given where the batch is padded."""
        model = self.model
        logits, more = model.with_auxiliary_loss(batch) if self.training else (model(batch), 0)
        if self.output == "multiclass":
            return (
                F.cross_entropy(logits.float(), truth if weight is None else truth * weight) + more
            )
        return F.binary_cross_entropy_with_logits(logits.float(), truth, weight) + more

    def log_odds(self, batch: Batch) -> Tensor:
        """Of each label against its absence."""
        logits: Tensor = self.model(batch)
        if self.output != "multiclass":
            return logits
        others = logits[:, None].masked_fill(
            torch.eye(logits.size(1), dtype=torch.bool), -torch.inf
        )
        return logits - others.logsumexp(2)

    def probabilities(self, batch: Batch) -> Tensor:
        logits: Tensor = self.model(batch)
        return logits.softmax(1) if self.output == "multiclass" else logits.sigmoid()
