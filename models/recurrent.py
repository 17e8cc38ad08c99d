"""Baselines that make a vector of each visit and read the vectors with a GRU."""

import torch
from torch import Tensor, nn

from kgtool.models.batch import Bags, Batch, Target, Visits, Vocabulary
from kgtool.models.graph.neighbours import aggregate
from kgtool.models.kernels.dense import Dense, Dropout, Gru
from kgtool.models.layers.ontology import AncestorAttention
from kgtool.models.mmugl.heads import final_state, recurrent_states
from kgtool.models.model import Model

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "linear": nn.Identity,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
}


def sum_of_codes(table: Tensor, visits: Visits) -> Tensor:
    """``[visits, width]``, over diagnoses and drugs. Codes past the table's end add nothing."""

    def total(bags: Bags) -> Tensor:
        weight = (bags.index < len(table)).float()
        return aggregate(table, bags.index.clamp(max=len(table) - 1), bags.ptr, weight)

    return total(visits.diagnoses) + total(visits.drugs)


class RawVisits(nn.Module):
    """The multi-hot vector x of a visit's known codes."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.width = vocabulary.known

    def forward(self, visits: Visits) -> Tensor:
        return visits.diagnoses.multi_hot(self.width) + visits.drugs.multi_hot(self.width)


class FlatVisits(nn.Module):
    """σ(W x + b), once or twice over."""

    def __init__(
        self, vocabulary: Vocabulary, width: int, activation: str, layers: int = 1
    ) -> None:
        super().__init__()
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(vocabulary.known, width)))
        self.bias = nn.Parameter(torch.zeros(width))
        self.layers = nn.Sequential(ACTIVATIONS[activation]())
        for _ in range(layers - 1):
            self.layers.extend([Dense(width, width), ACTIVATIONS[activation]()])

    def forward(self, visits: Visits) -> Tensor:
        vectors: Tensor = self.layers(sum_of_codes(self.table, visits) + self.bias)
        return vectors


class GramVisits(nn.Module):
    """tanh(Σ g_i), where each code attends to its ancestors (Choi et al., 2017)."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.codes, self.vocabulary = AncestorAttention(vocabulary, width), vocabulary

    def forward(self, visits: Visits) -> Tensor:
        count = self.vocabulary.known if self.training else len(self.vocabulary.keys)
        return sum_of_codes(
            self.codes(torch.arange(count, device=visits.drugs.ptr.device)), visits
        ).tanh()


class Recurrent(Model):
    """A linear layer on the GRU's last state. ``backbone`` gives ``[visits, width]``."""

    def __init__(
        self, backbone: nn.Module, width: int, hidden: int, target: Target, dropout: float
    ) -> None:
        super().__init__()
        self.backbone, self.drop = backbone, Dropout(dropout)
        self.gru = Gru(width, hidden)
        self.out = Dense(hidden, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        return self.read(self.backbone(batch.visits), batch)

    def read(self, visits: Tensor, batch: Batch) -> Tensor:
        """The logits, from the backbone's vectors."""
        x = self.drop(visits.float())
        state = final_state(self.gru, x, recurrent_states(self.gru, x, batch), batch)
        logits: Tensor = self.out(self.drop(state))
        return logits
