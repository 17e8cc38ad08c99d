"""GRAM (Choi et al., 2017): each code attends to its ancestors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Visits
from kgtool.models.graph.ontology import Ontology
from kgtool.models.kernels.dense import Dense
from kgtool.models.knowledge import Knowledge, Vocabulary
from kgtool.models.recurrent import Recurrent, RecurrentHead, RecurrentOptions, sum_of_codes
from kgtool.models.target import Target


class GramOptions(RecurrentOptions):
    head: RecurrentHead = RecurrentHead(hidden=(128,))


class AncestorAttention(Ontology):
    """g_i = Σ_j softmax_j(u · tanh(W [e_i; e_j] + b)) e_j, over i and its ancestors.

    The codes are those of the ``vocabulary``, and each vector has this ``width``.
    """

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__(vocabulary, width)
        self.own = Dense(width, width)
        self.other = Dense(width, width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, codes: Tensor) -> Tensor:
        """g, ``[codes, width]``."""
        rows = self.ancestry[codes]
        own = self.own(self.weight[rows[:, 0]])[:, None]
        hidden = own + F.embedding(rows, self.other(self.weight))
        real = (rows < self.size)[:, :, None]
        weight = self.score(hidden.tanh()).float().masked_fill(~real, -1e30).softmax(1) * real
        vectors: Tensor = (weight * F.embedding(rows, self.weight)).sum(1)
        return vectors


class GramVisits(nn.Module):
    """tanh(Σ g_i), of this ``width``, over a visit's codes in the ``vocabulary``."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.codes = AncestorAttention(vocabulary, width)
        self.vocabulary = vocabulary

    def forward(self, visits: Visits) -> Tensor:
        """``[visits, width]``."""
        count = self.vocabulary.known if self.training else len(self.vocabulary.keys)
        table = self.codes(torch.arange(count, device=visits.elapsed.device))
        return sum_of_codes(table, visits).tanh()


class Gram(Recurrent):
    Options = GramOptions
    supports_cuda_graph = True

    def __init__(self, knowledge: Knowledge, target: Target, options: GramOptions) -> None:
        vocabulary = knowledge.vocabulary
        width = options.backbone.width
        super().__init__(GramVisits(vocabulary, width), width, vocabulary, target, options.head)
