"""MMUGL on a task: the backbone encodes each visit, and a head reads the patient's visits."""

import torch
from torch import Tensor, nn

from kgtool.models.batch import MODALITIES, Bags, Batch, Target, Visits
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.encoder import VisitEncoder
from kgtool.models.mmugl.heads import GatedHead
from kgtool.models.mmugl.pooling import EMBEDDING_GAIN, SetPooling
from kgtool.models.model import Model
from kgtool.models.occlusion import modalities


class Mmugl(Model):
    """A visit is the concatenation of one vector per modality: its CLS state, then its pools."""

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
        self.backbone, self.pooling, self.head = backbone, pooling, head
        self.target, self.freeze_graph = target, freeze_graph
        self.register_buffer("label_of_code", target.label_of_code, persistent=False)

    def prepare(self) -> None:
        if self.freeze_graph:
            self.backbone.concepts.freeze()

    def forward(self, batch: Batch) -> Tensor:
        parts, codes = self.encode(batch.visits)
        x = torch.cat(list(parts.values()), 1)
        current = x.new_zeros(len(batch), 0)
        if batch.current is not None:
            visible = [
                current,
                *(parts[m][batch.current] for m in self.target.current if m in parts),
            ]
            current = torch.cat(visible, 1)
        labels = [self._label_vectors(codes)] if isinstance(self.head, GatedHead) else []
        logits: Tensor = self.head(x, current, batch, *labels)
        return logits

    def encode(self, visits: Visits) -> tuple[dict[str, Tensor], Tensor | None]:
        """``[visits, width]`` for each modality, and the pooling's vector of each code."""
        backbone, pooling, known = self.backbone, self.pooling, self.backbone.vocabulary.known
        # Training meets no other codes, and even unused rows would change its rounding.
        tokens = [backbone.node_of_code[: known if self.training else None]]
        table, nodes, rows = backbone.concepts.lookup(
            tokens + ([visits.notes.index] if visits.notes else [])
        )
        codes, bags = table.index_select(0, rows[0]), visits.diagnoses + visits.drugs
        notes = visits.notes.over(rows[1]) if visits.notes else None
        states = self._code_states(codes, table[-1:], bags)
        if notes:
            states = torch.cat(
                [states, backbone.encoder(backbone.signed(table), backbone.cls, notes)]
            )
        code_vectors = None
        if pooling:
            vectors = pooling.vectors(table[:-1], nodes, codes[:known].detach())
            code_vectors = pooling.with_residuals(vectors.index_select(0, rows[0]))
            pools = torch.cat(
                [pooling(code_vectors, bags), *([pooling(vectors, notes)] if notes else [])]
            )
            states = torch.cat([states * EMBEDDING_GAIN, pools], 1)
        return dict(zip(MODALITIES, states.split(len(visits)), strict=False)), code_vectors

    def attention(self, visits: Visits) -> dict[str, Tensor]:
        """For each modality, the share of its visit's CLS attention that each token gets."""
        backbone, found = self.backbone, {}
        if not isinstance(backbone.encoder, VisitEncoder):
            return {}
        for name, bags in modalities(visits).items():
            nodes = bags.index if name == "notes" else backbone.node_of_code[bags.index]
            table, _, (rows,) = backbone.concepts.lookup([nodes])
            tokens = backbone.signed(table), backbone.cls, bags.over(rows)
            found[name] = backbone.encoder.attention(*tokens)[0].mean(1)
        return found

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
        known, labels = self.backbone.vocabulary.known, self.target.labels
        label = self.label_of_code[:known]
        total = codes.new_zeros(labels + 1, codes.size(1)).index_add(0, label, codes[:known])
        count = codes.new_zeros(labels + 1).index_add(0, label, codes.new_ones(known))
        return (total / count.clamp(min=1)[:, None])[:labels]
