"""MiME (Choi et al., 2018): treatments modify the diagnoses that they were given for."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.modalities import CORE, FEATURES
from kgtool.models.batch import Batch, Visits
from kgtool.models.graph.concepts import rows_or_zero
from kgtool.models.kernels.dense import Dense
from kgtool.models.knowledge import Knowledge, Vocabulary
from kgtool.models.recurrent import Recurrent, RecurrentOptions
from kgtool.models.target import Target
from kgtool.options import Amount, Options


class AuxiliaryTasks(Options):
    # The paper's 0.015 costs 4 points of validation AuPRC on medication with inferred links.
    auxiliary_loss: Amount = 0.0005


class MimeOptions(RecurrentOptions):
    readable = (*CORE, *FEATURES)

    inputs: tuple[str, ...] = readable
    baseline: AuxiliaryTasks = AuxiliaryTasks()


class MimeVisits(nn.Module):
    """Equations 1 to 3, with ReLU for σ:

    g(d, m) = σ(W_m r(d)) ⊙ r(m);  G_i = r(d_i) + Σ_j g(d_i, m_ij);  o_i = σ(W_o G_i) + G_i;
    F = Σ_i o_i;  v = σ(W_v F) + F.

    A visit's treatments without a reason make one more object, under a diagnosis of their own.

    The codes are those of the ``vocabulary``, and all vectors have this ``width``.
    """

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.1 * torch.randn(vocabulary.known, width))
        self.no_reason = nn.Parameter(0.1 * torch.randn(1, width))
        self.w_m, self.w_o, self.w_v = (Dense(width, width) for _ in range(3))

    def forward(self, visits: Visits) -> Tensor:
        """v, ``[visits, width]``."""
        return self.combine(self.objects(visits), visits)

    def combine(self, objects: Tensor, visits: Visits) -> Tensor:
        """v for each of the ``visits``, from their ``objects``."""
        count = len(visits.diagnoses.index)
        total = objects[count:].index_add(0, visits.diagnoses.owner, objects[:count])
        vectors: Tensor = self.w_v(total).relu() + total
        return vectors

    def objects(self, visits: Visits) -> Tensor:
        """o for each diagnosis of the ``visits``, then each one's object without a reason."""
        reasons = visits.reasons
        drugs = visits.drugs
        assert reasons is not None
        own = rows_or_zero(self.table, visits.diagnoses.index)
        treatments = rows_or_zero(self.table, drugs.index)
        unlinked = (reasons.sizes == 0)[:, None].float()
        given = torch.zeros_like(own).index_add(
            0, reasons.index, treatments.index_select(0, reasons.owner)
        )
        loose = own.new_zeros(len(visits), own.size(1)).index_add(
            0, drugs.owner, treatments * unlinked
        )
        has_loose = own.new_zeros(len(visits), 1).index_add(0, drugs.owner, unlinked) > 0
        r = torch.cat([own, self.no_reason.expand_as(loose)])
        g = r + self.w_m(r).relu() * torch.cat([given, loose])
        objects: Tensor = (self.w_o(g).relu() + g) * F.pad(
            has_loose, (0, 0, len(own), 0), value=True
        )
        return objects


class Mime(Recurrent):
    """With an auxiliary loss, each object also predicts its diagnosis and its treatments."""

    Options = MimeOptions
    needs_links = True
    backbone: MimeVisits

    def __init__(self, knowledge: Knowledge, target: Target, options: MimeOptions) -> None:
        vocabulary = knowledge.vocabulary
        width = options.backbone.width
        super().__init__(MimeVisits(vocabulary, width), width, vocabulary, target, options.head)
        self.first_drug = vocabulary.rows("drugs").start
        self.auxiliary = options.baseline.auxiliary_loss
        self.recover = Dense(width, vocabulary.known) if self.auxiliary else None

    def with_auxiliary_loss(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        objects = self.backbone.objects(batch.visits)
        logits = self.read(self.backbone.combine(objects, batch.visits), batch)
        return logits, self._recovery_loss(objects, batch)

    def _recovery_loss(self, objects: Tensor, batch: Batch) -> Tensor | float:
        """Equations 4 to 6, per sample and on the scale of the task's loss, which is per label."""
        visits = batch.visits
        reasons = visits.reasons
        if self.recover is None or reasons is None:
            return 0
        codes = visits.diagnoses.index
        logits = self.recover(objects[: len(codes)]).float()
        diagnosis, treatments = logits.tensor_split([self.first_drug], 1)
        drug = visits.drugs.index[reasons.owner] - self.first_drug
        given = reasons.index * treatments.size(1) + drug
        truth = logits.new_zeros(treatments.numel()).index_fill_(0, given, 1).view_as(treatments)
        loss = F.cross_entropy(diagnosis, codes, reduction="sum")
        loss = loss + F.binary_cross_entropy_with_logits(treatments, truth, reduction="sum")
        return self.auxiliary * loss / (len(batch) * self.out.out_features)
