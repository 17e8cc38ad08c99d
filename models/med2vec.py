"""Med2Vec (Choi et al., 2016): visit vectors learned without labels, and then kept fixed."""

import torch.nn.functional as F
from torch import Tensor

from kgtool.models.batch import Visits
from kgtool.models.capabilities import Pretext
from kgtool.models.kernels.dense import Dense
from kgtool.models.knowledge import Knowledge, Vocabulary
from kgtool.models.options import PretrainedOptions, Schedule
from kgtool.models.recurrent import (
    FlatVisits,
    RawVisits,
    Recurrent,
    RecurrentOptions,
    VisitVectors,
    sum_of_codes,
)
from kgtool.models.target import Target


class Med2VecOptions(RecurrentOptions, PretrainedOptions):
    backbone: VisitVectors = VisitVectors(width=200)
    pretraining: Schedule = Schedule(
        epochs=10, batch_size=256, learning_rate=5e-3, weight_decay=0, patience=12
    )


class Med2VecObjective(Pretext):
    """A visit predicts the codes of its neighbours in time, and a code those of its own visit.

    The codes are those of the ``vocabulary``, and a visit's vector has this ``width``.
    """

    neighbours = (-1, 1)

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.backbone = FlatVisits(vocabulary, width, "relu", layers=2)
        self.hot = RawVisits(vocabulary)
        self.decoder = Dense(width, vocabulary.known)

    def forward(self, visits: Visits, before: Visits, after: Visits) -> Tensor:
        """The mean loss of the ``visits``, given those just ``before`` and ``after`` them."""
        predicted = self.decoder(self.backbone(visits)).float().softmax(1).clamp(1e-7, 1 - 1e-7)
        loss = self._skip_gram(visits)
        for truth in (self.hot(before), self.hot(after)):
            errors = F.binary_cross_entropy_with_logits(predicted.logit(), truth, reduction="none")
            loss = loss + (errors.sum(1) * truth.amax(1)).mean()  # an absent neighbour is empty
        return loss

    def _skip_gram(self, visits: Visits) -> Tensor:
        """The mean of -log softmax_j(e_i · e_j) over a visit's pairs, without listing the pairs."""
        table = self.backbone.table.relu()
        hot: Tensor = self.hot(visits)
        count = hot.sum(1)
        normalisers = hot @ (table @ table.T).float().logsumexp(1)
        products = sum_of_codes(table, visits).square().sum(1) - hot @ table.square().sum(1)
        return (((count - 1) * normalisers - products) / (count * (count - 1)).clamp(min=1)).mean()


class Med2Vec(Recurrent):
    Options = Med2VecOptions
    supports_cuda_graph = True

    def __init__(self, knowledge: Knowledge, target: Target, options: Med2VecOptions) -> None:
        width = options.backbone.width
        visits = FlatVisits(knowledge.vocabulary, width, "relu", layers=2)
        super().__init__(visits, width, knowledge.vocabulary, target, options.head)
        self.vocabulary = knowledge.vocabulary

    def pretraining_objective(self, frequencies: Tensor) -> Pretext:
        """A new one, which has no use for the ``frequencies``."""
        return Med2VecObjective(self.vocabulary, self.gru.input_size)

    def prepare(self) -> None:
        self.backbone.requires_grad_(False)
