"""Baselines without training."""

import torch
from torch import Tensor

from kgtool.models.batch import Batch, Target
from kgtool.models.layers.history import LabelRecord
from kgtool.models.model import Model


class Frequency(Model):
    """Each label's frequency in training, whoever the patient is."""

    logits: Tensor

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.register_buffer("logits", target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits.expand(len(batch), -1)


class LastVisit(Frequency):
    """The last visit's labels score above 0.9 and the others under 0.01, in order of frequency."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.record = LabelRecord(target)

    def forward(self, batch: Batch) -> Tensor:
        repeated = batch.history_last(self.record(batch)).clamp(max=1)
        return torch.logit(0.95 * repeated + 0.01 * self.logits.sigmoid())
