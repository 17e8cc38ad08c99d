"""The direct path from a patient's own record of a label to that label."""

import torch
from torch import Tensor, nn

from kgtool.models.batch import Batch
from kgtool.models.kernels.dense import Dense
from kgtool.models.target import Target


class LabelRecord(nn.Module):
    """``[visits, labels]``: the ``target``'s labels that each visit's visible codes stand for."""

    label_of_code: Tensor

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.labels = target.labels
        self.register_buffer("label_of_code", target.label_of_code, persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        """That of the visits in the ``batch``."""
        return batch.visits.sum_over_codes(
            lambda bags: bags.map(self.label_of_code).multi_hot(self.labels)
        )


class HistoryPath(nn.Module):
    """A logit for each label of the ``target``, from the share f of the n earlier visits with it.

    It is (a + gate(z)) f + b (f - prior) log n + c [the last visit had it], with a, b and c learned
    per label. The second term lets a long record weigh more than a short one.
    """

    prior: Tensor

    def __init__(self, target: Target, gate: int) -> None:
        super().__init__()
        self.record = LabelRecord(target)
        self.gate = Dense(gate, target.labels)
        self.gate.bias = nn.Parameter(torch.ones(target.labels))
        self.evidence = nn.Parameter(torch.full((target.labels,), 0.5))
        self.recency = nn.Parameter(torch.full((target.labels,), 0.5)) if target.ordered else None
        self.register_buffer("prior", target.prior, persistent=False)

    def forward(self, batch: Batch, z: Tensor) -> Tensor:
        """``[samples, labels]`` for the ``batch``, whose hidden states are ``z``."""
        record = self.record(batch)
        share = batch.history_mean(record)
        visits = batch.length[:, None].clamp(min=1)
        logits: Tensor = self.gate(z) * share + self.evidence * (share - self.prior) * visits.log()
        return (
            logits if self.recency is None else logits + self.recency * batch.history_last(record)
        )
