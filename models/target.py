"""What a model predicts, and how its logits are read."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgtool.errors import KgtoolError


@dataclass(frozen=True)
class Target:
    """A task, as far as a model has to know it.

    Attributes:
        output: ``binary``, ``multilabel`` or ``multiclass``.
        prior: Each label's frequency in training.
        label_of_code: The label that each code stands for, or the number of labels if none. It is
            absent where labels are not codes.
        current: The modalities of the sample's own visit that are visible.
        ordered: Whether visits are in the order of time.
    """

    output: str
    prior: Tensor
    label_of_code: Tensor | None
    current: tuple[str, ...]
    ordered: bool

    @property
    def labels(self) -> int:
        return len(self.prior)

    @property
    def exclusive(self) -> bool:
        """Whether each sample has exactly one of the labels."""
        return self.output == "multiclass"

    @property
    def prior_logits(self) -> Tensor:
        prior = self.prior.clamp(1e-6, 1 - 1e-6)
        return prior.log() if self.exclusive else prior.logit()

    def require_logits(self, logits: Tensor, samples: int) -> None:
        """Refuse ``logits`` that do not have a row for each of so many ``samples``."""
        if logits.shape != (samples, self.labels):
            raise KgtoolError(
                f"The model gives logits of the shape {list(logits.shape)}, for {samples:,} "
                f"samples and {self.labels:,} labels. Make it give [samples, labels]."
            )

    def probabilities(self, logits: Tensor) -> Tensor:
        """From ``logits`` whose last dimension is the labels."""
        return logits.softmax(-1) if self.exclusive else logits.sigmoid()

    def log_odds(self, logits: Tensor) -> Tensor:
        """Of each label against its absence, from ``[samples, labels]`` ``logits``."""
        if not self.exclusive:
            return logits
        itself = torch.eye(self.labels, dtype=torch.bool, device=logits.device)
        return logits - logits[:, None].masked_fill(itself, -torch.inf).logsumexp(2)
