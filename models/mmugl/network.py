"""The design that MMUGL and G-BERT share: a backbone encodes each visit, and a head reads them."""

import torch
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.heads import GatedHead
from kgtool.models.mmugl.pooling import EMBEDDING_GAIN, SetPooling
from kgtool.models.model import Model
from kgtool.models.target import Target


class VisitNetwork(Model):
    """A visit is the concatenation of one vector per modality: its CLS state, then its pools.

    Args:
        backbone: The concept embedding and the encoder.
        pooling: The pools, if there are any.
        head: From the visits' vectors to logits.
        target: What is predicted.
        freeze_graph: Whether the concept embedding stays as it was pretrained.
    """

    supports_cuda_graph = True
    label_of_code: Tensor | None

    def __init__(
        self,
        backbone: Backbone,
        pooling: SetPooling | None,
        head: nn.Module,
        target: Target,
        *,
        freeze_graph: bool,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.pooling = pooling
        self.head = head
        self.target = target
        self.freeze_graph = freeze_graph
        self.register_buffer("label_of_code", target.label_of_code, persistent=False)

    def prepare(self) -> None:
        if self.freeze_graph:
            self.backbone.concepts.freeze()

    def forward(self, batch: Batch) -> Tensor:
        x, codes = self.encode(batch.visits)
        labels = [self._label_vectors(codes)] if isinstance(self.head, GatedHead) else []
        logits: Tensor = self.head(x, batch, *labels)
        return logits

    def encode(self, visits: Visits) -> tuple[Tensor, Tensor | None]:
        """``[visits, width]`` for the ``visits``, and the pooling's vector of each code."""
        backbone = self.backbone
        known = backbone.vocabulary.known
        # Training meets no other codes, and even unused rows would change its rounding.
        code_nodes = backbone.node_of_code[: known if self.training else None]
        mentions = list(visits.concepts.values())
        table, nodes, (code_rows, *rows) = backbone.concepts.lookup(
            [code_nodes, *(bags.index for bags in mentions)]
        )
        mentions = [bags.with_index(own) for bags, own in zip(mentions, rows, strict=True)]
        codes = table.index_select(0, code_rows)
        coded = Bags.cat(visits.codes.values())

        parts = [self._code_states(codes, table[-1:], coded)]
        parts += [backbone.encoder(backbone.signed(table), backbone.cls, bags) for bags in mentions]
        states = torch.cat(parts)
        code_vectors = None
        if self.pooling:
            vectors = self.pooling.vectors(table[:-1], nodes, codes[:known].detach())
            code_vectors = self.pooling.with_residuals(vectors.index_select(0, code_rows))
            pools = [self.pooling(code_vectors, coded)]
            pools += [self.pooling(vectors, bags) for bags in mentions]
            states = torch.cat([states * EMBEDDING_GAIN, torch.cat(pools)], 1)
        return torch.cat(states.split(len(visits)), 1), code_vectors

    def _code_states(self, codes: Tensor, mask: Tensor, bags: Bags) -> Tensor:
        """An empty bag is read as one masked token."""
        ptr = torch.arange(2, device=codes.device)
        lone_mask = Bags(ptr[:1] + len(codes), ptr, ptr[:1], 1)
        table = self.backbone.signed(torch.cat([codes, mask]))
        states = self.backbone.encoder(table, self.backbone.cls, bags + lone_mask)
        return torch.where(bags.sizes[:, None] > 0, states[:-1], states[-1])

    def _label_vectors(self, codes: Tensor | None) -> Tensor | None:
        """The mean vector of the known codes that each label stands for."""
        if codes is None or self.label_of_code is None:
            return None
        known = self.backbone.vocabulary.known
        labels = self.target.labels
        label = self.label_of_code[:known]
        total = codes.new_zeros(labels + 1, codes.size(1)).index_add(0, label, codes[:known])
        count = codes.new_zeros(labels + 1).index_add(0, label, codes.new_ones(known))
        return (total / count.clamp(min=1)[:, None])[:labels]
