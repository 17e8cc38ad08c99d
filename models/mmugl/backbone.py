"""The pretrained part of MMUGL: the concept embedding with the visit encoder."""

import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Vocabulary
from kgtool.models.gbert import GbertEncoder
from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.mmugl.encoder import VisitEncoder


class Backbone(nn.Module):
    """With notes, the encoder is one channel wider than the concepts, for the polarity.

    That channel is +1 for a code or an affirmed concept, -1 for a negated one and 0 for CLS.
    """

    node_of_code: Tensor

    def __init__(
        self,
        concepts: ConceptEmbedding,
        encoder: VisitEncoder | GbertEncoder,
        vocabulary: Vocabulary,
    ) -> None:
        super().__init__()
        self.concepts, self.encoder, self.vocabulary = concepts, encoder, vocabulary
        self.register_buffer("node_of_code", vocabulary.node, persistent=False)

    @property
    def cls(self) -> Tensor:
        return self.signed(self.concepts.cls, 0)

    def signed(self, vectors: Tensor, polarity: int = 1) -> Tensor:
        return F.pad(vectors, (0, 1), value=polarity) if self.vocabulary.notes else vectors
