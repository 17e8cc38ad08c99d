"""Med2Vec (Choi et al., 2016): visit vectors learned without labels, and then kept fixed."""

import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Visits, Vocabulary
from kgtool.models.kernels.dense import Dense
from kgtool.models.recurrent import FlatVisits, RawVisits, Recurrent, sum_of_codes


class Med2VecObjective(nn.Module):
    """A visit predicts the codes of its neighbours in time, and a code those of its own visit."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.backbone = FlatVisits(vocabulary, width, "relu", layers=2)
        self.hot, self.neighbours = RawVisits(vocabulary), Dense(width, vocabulary.known)

    def forward(self, visits: Visits, before: Visits, after: Visits) -> Tensor:
        predicted = self.neighbours(self.backbone(visits)).float().softmax(1).clamp(1e-7, 1 - 1e-7)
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
    def prepare(self) -> None:
        self.backbone.requires_grad_(False)
