"""Baselines without training."""

from typing import ClassVar

import torch
from torch import Tensor

from kgtool.modalities import CORE
from kgtool.models.batch import Batch
from kgtool.models.knowledge import Knowledge
from kgtool.models.layers.history import LabelRecord
from kgtool.models.model import Job, Model
from kgtool.models.options import ModelOptions
from kgtool.models.target import Target


class FrequencyOptions(ModelOptions):
    readable = ()

    inputs: tuple[str, ...] = ()
    calibrate: bool = False


class LastVisitOptions(ModelOptions):
    readable = CORE

    inputs: tuple[str, ...] = CORE
    calibrate: bool = False


class Frequency(Model):
    """Each label's frequency in training, whoever the patient is."""

    Options: ClassVar[type[ModelOptions]] = FrequencyOptions
    logits: Tensor

    def __init__(self, knowledge: Knowledge, target: Target, options: ModelOptions) -> None:
        super().__init__()
        self.register_buffer("logits", target.prior_logits)

    def fit(self, job: Job) -> None:
        """The target's prior is all that it needs."""

    def forward(self, batch: Batch) -> Tensor:
        return self.logits.expand(len(batch), -1)


class LastVisit(Frequency):
    """The last visit's labels score above 0.9 and the others under 0.01, in order of frequency."""

    Options = LastVisitOptions
    needs_code_labels = True

    def __init__(self, knowledge: Knowledge, target: Target, options: ModelOptions) -> None:
        super().__init__(knowledge, target, options)
        self.record = LabelRecord(target)

    def forward(self, batch: Batch) -> Tensor:
        repeated = batch.history_last(self.record(batch)).clamp(max=1)
        return torch.logit(0.95 * repeated + 0.01 * self.logits.sigmoid())
