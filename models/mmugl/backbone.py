"""The pretrained part of MMUGL: the concept embedding with the visit encoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.knowledge import Vocabulary


class Backbone(nn.Module):
    """With notes, the encoder is one channel wider than the concepts, for the polarity.

    That channel is +1 for a code or an affirmed concept, -1 for a negated one and 0 for CLS.

    Args:
        concepts: The nodes' vectors.
        encoder: Gives each bag's CLS state, from a table, the CLS vector and bags of its rows.
        vocabulary: The codes and their nodes.
    """

    node_of_code: Tensor

    def __init__(
        self, concepts: ConceptEmbedding, encoder: nn.Module, vocabulary: Vocabulary
    ) -> None:
        super().__init__()
        self.concepts = concepts
        self.encoder = encoder
        self.vocabulary = vocabulary
        self.register_buffer("node_of_code", vocabulary.node, persistent=False)

    @property
    def cls(self) -> Tensor:
        return self.signed(self.concepts.cls, 0)

    def signed(self, vectors: Tensor, polarity: int = 1) -> Tensor:
        """The ``vectors`` with this ``polarity`` as their last channel, if there is one."""
        return F.pad(vectors, (0, 1), value=polarity) if self.vocabulary.notes else vectors

    def code_states(self, codes: Tensor, mask: Tensor, bags: Bags) -> Tensor:
        """The CLS states of ``bags`` of the vectors ``codes``. An empty one holds the ``mask``."""
        ptr = torch.arange(2, device=codes.device)
        lone_mask = Bags(ptr[:1] + len(codes), ptr, ptr[:1], 1)
        states = self.encoder(self.signed(torch.cat([codes, mask])), self.cls, bags + lone_mask)
        return torch.where(bags.sizes[:, None] > 0, states[:-1], states[-1])
