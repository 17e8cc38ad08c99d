"""The floor for every score."""

from torch import Tensor

from kgtool.models.batch import Batch, Target
from kgtool.models.model import Model


class Frequency(Model):
    """Each label's frequency in training, whoever the patient is."""

    logits: Tensor

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.register_buffer("logits", target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits.expand(len(batch), -1)
