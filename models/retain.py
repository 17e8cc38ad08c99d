"""RETAIN (Choi et al., 2016)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Batch
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.knowledge import Knowledge
from kgtool.models.layers.sequences import Gru
from kgtool.models.model import Model
from kgtool.models.options import STRUCTURED, NetworkOptions
from kgtool.models.recurrent import FlatVisits, VisitVectors
from kgtool.models.target import Target
from kgtool.options import Options, Probability


class RetainHead(Options):
    dropout: Probability = 0.3


class RetainOptions(NetworkOptions):
    readable = STRUCTURED

    inputs: tuple[str, ...] = STRUCTURED
    backbone: VisitVectors = VisitVectors()
    head: RetainHead = RetainHead()


class Retain(Model):
    """c = Σ_t α_t β_t ⊙ v_t, where two GRUs read the visits newest first and give α and β."""

    Options = RetainOptions
    supports_cuda_graph = True

    def __init__(self, knowledge: Knowledge, target: Target, options: RetainOptions) -> None:
        super().__init__()
        width = options.backbone.width
        self.visits = FlatVisits(knowledge.vocabulary, width, "linear")
        self.drop = Dropout(options.head.dropout)
        self.grus = nn.ModuleList(Gru(width, width) for _ in range(2))
        self.alpha = nn.Linear(width, 1)
        self.beta = Dense(width, width)
        self.out = Dense(width + knowledge.vocabulary.features, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        steps = torch.arange(batch.sequences.size(1), device=batch.length.device)
        backwards = (batch.length[:, None] - 1 - steps).clamp(min=0)
        rows = batch.sequences[batch.sequence].gather(1, backwards)
        mask = batch.mask[:, :, None]
        if batch.current is not None:
            rows = torch.cat([batch.current[:, None], rows], 1)
            mask = F.pad(mask, (0, 0, 1, 0), value=True)
        v = F.embedding(rows, self.drop(self.visits(batch.visits)))
        g, h = (gru(v)[0] / 2 for gru in self.grus)
        alpha = self.alpha(g).float().masked_fill(~mask, -1e30).softmax(1) * mask
        context = (alpha * self.beta(h).tanh() * v).sum(1)
        logits: Tensor = self.out(batch.with_features(self.drop(context)))
        return logits
