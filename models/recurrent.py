"""What the recurrent baselines share: a vector for each visit, and a GRU that reads them."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.kernels.sparse import aggregate
from kgtool.models.knowledge import Vocabulary
from kgtool.models.layers.sequences import Gru, final_state, recurrent_states
from kgtool.models.model import Model
from kgtool.models.options import STRUCTURED, NetworkOptions
from kgtool.models.target import Target
from kgtool.options import Options, Probability, Width

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "linear": nn.Identity,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
}


class VisitVectors(Options):
    width: Annotated[int, Field(ge=2, le=4096)] = 128


class RecurrentHead(Options):
    hidden: Annotated[tuple[Width, ...], Field(min_length=1, max_length=1)] = (256,)
    dropout: Probability = 0.3


class RecurrentOptions(NetworkOptions):
    readable = STRUCTURED

    inputs: tuple[str, ...] = STRUCTURED
    backbone: VisitVectors = VisitVectors()
    head: RecurrentHead = RecurrentHead()


def sum_of_codes(table: Tensor, visits: Visits) -> Tensor:
    """``[visits, width]``: the sum of each visit's codes' vectors.

    Args:
        table: ``[codes, width]``. Codes past its end add nothing.
        visits: As in ``batch.visits``.
    """

    def total(bags: Bags) -> Tensor:
        weight = (bags.index < len(table)).float()
        return aggregate(table, bags.index.clamp(max=len(table) - 1), bags.ptr, weight)

    return visits.sum_over_codes(total)


class RawVisits(nn.Module):
    """The multi-hot vector x of a visit's codes that the ``vocabulary`` knows."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.width = vocabulary.known

    def forward(self, visits: Visits) -> Tensor:
        """x, ``[visits, codes]``."""
        return visits.sum_over_codes(lambda bags: bags.multi_hot(self.width))


class FlatVisits(nn.Module):
    """σ(W x + b) with σ the ``activation``, in so many ``layers`` of this ``width``.

    x has the known codes of the ``vocabulary``.
    """

    def __init__(
        self, vocabulary: Vocabulary, width: int, activation: str, layers: int = 1
    ) -> None:
        super().__init__()
        self.width = width
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(vocabulary.known, width)))
        self.bias = nn.Parameter(torch.zeros(width))
        self.layers = nn.Sequential(ACTIVATIONS[activation]())
        for _ in range(layers - 1):
            self.layers.extend([Dense(width, width), ACTIVATIONS[activation]()])

    def forward(self, visits: Visits) -> Tensor:
        """``[visits, width]``."""
        vectors: Tensor = self.layers(sum_of_codes(self.table, visits) + self.bias)
        return vectors


class Recurrent(Model):
    """A linear layer on the GRU's last state and on the features.

    Args:
        backbone: Gives ``[visits, width]``.
        width: Of those vectors.
        vocabulary: For the number of features.
        target: What is predicted.
        head: The GRU's width, and the dropout.
    """

    def __init__(
        self,
        backbone: nn.Module,
        width: int,
        vocabulary: Vocabulary,
        target: Target,
        head: RecurrentHead,
    ) -> None:
        super().__init__()
        (hidden,) = head.hidden
        self.backbone = backbone
        self.drop = Dropout(head.dropout)
        self.gru = Gru(width, hidden)
        self.out = Dense(hidden + vocabulary.features, target.labels)
        self.out.bias = nn.Parameter(target.prior_logits)

    def forward(self, batch: Batch) -> Tensor:
        return self.read(self.backbone(batch.visits), batch)

    def read(self, visits: Tensor, batch: Batch) -> Tensor:
        """The logits of the ``batch``, from the backbone's vectors of its ``visits``."""
        x = self.drop(visits.float())
        state = final_state(self.gru, x, recurrent_states(self.gru, x, batch), batch)
        logits: Tensor = self.out(batch.with_features(self.drop(state)))
        return logits
