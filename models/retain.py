"""RETAIN (Choi et al., 2016)."""

import torch
from torch import Tensor, nn

from kgtool.models.batch import Batch, Target, Vocabulary
from kgtool.models.kernels.dense import Dense, Dropout, Gru
from kgtool.models.model import Model
from kgtool.models.recurrent import FlatVisits


class Retain(Model):
    """c = Σ_t α_t β_t ⊙ v_t, where two GRUs read the visits newest first and give α and β."""

    def __init__(self, vocabulary: Vocabulary, target: Target, width: int, dropout: float) -> None:
        super().__init__()
        self.visits, self.drop = FlatVisits(vocabulary, width, "linear"), Dropout(dropout)
        self.grus = nn.ModuleList(Gru(width, width) for _ in range(2))
        self.alpha, self.beta = nn.Linear(width, 1), Dense(width, width)
        self.out = Dense(width, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        steps = torch.arange(batch.sequences.size(1), device=batch.length.device)
        rows = batch.sequences[batch.sequence].gather(
            1, (batch.length[:, None] - 1 - steps).clamp(min=0)
        )
        mask = batch.mask
        if batch.current is not None:
            rows = torch.cat([batch.current[:, None], rows], 1)
            mask = nn.functional.pad(mask, (1, 0), value=True)
        v = nn.functional.embedding(rows, self.drop(self.visits(batch.visits)))
        g, h = (gru(v)[0] / 2 for gru in self.grus)
        alpha = (
            self.alpha(g).float().masked_fill(~mask[:, :, None], -1e30).softmax(1)
            * mask[:, :, None]
        )
        logits: Tensor = self.out(self.drop((alpha * self.beta(h).tanh() * v).sum(1)))
        return logits
