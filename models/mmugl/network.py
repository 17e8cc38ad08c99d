"""The design that MMUGL and G-BERT share: each visit is encoded, and a head reads the visits."""

import torch
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits
from kgtool.models.knowledge import Vocabulary
from kgtool.models.layers.sparse_rows import used_rows
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.heads import GatedHead
from kgtool.models.mmugl.pooling import EMBEDDING_GAIN, SetPooling, standardised
from kgtool.models.model import Model
from kgtool.models.target import Target


def pooled_modalities(vocabulary: Vocabulary) -> list[str]:
    """Those of the ``vocabulary`` that pools alone read: not the drugs, where no visit has any."""
    return [name for name in vocabulary.modalities if name in ("diagnoses", *vocabulary.inputs)]


class VisitNetwork(Model):
    """A visit is the concatenation of one vector per modality: its CLS state, then its pools.

    Args:
        vocabulary: The codes.
        backbone: The concept embedding and the encoder, which give the CLS states.
        pooling: The pools. There is one of the two, or both.
        head: From the visits' vectors to logits.
        target: What is predicted.
        freeze_graph: Whether the concept embedding stays as it was pretrained.
    """

    supports_cuda_graph = True
    label_of_code: Tensor | None

    def __init__(
        self,
        vocabulary: Vocabulary,
        backbone: Backbone | None,
        pooling: SetPooling | None,
        head: nn.Module,
        target: Target,
        *,
        freeze_graph: bool,
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.backbone = backbone
        self.pooling = pooling
        self.head = head
        self.target = target
        self.freeze_graph = freeze_graph
        label_of_code = None
        if isinstance(head, GatedHead) and head.to_label and target.label_of_code is not None:
            label_of_code = target.label_of_code[: vocabulary.known]
        self.register_buffer("label_of_code", label_of_code, persistent=False)

    def prepare(self) -> None:
        if self.backbone and self.freeze_graph:
            self.backbone.concepts.freeze()

    def forward(self, batch: Batch) -> Tensor:
        x, labels = self.encode(batch.visits)
        logits: Tensor = self.head(x, batch) if labels is None else self.head(x, batch, labels)
        return logits

    def encode(self, visits: Visits) -> tuple[Tensor, Tensor | None]:
        """``[visits, width]`` for the ``visits``, and any vectors that the labels have."""
        if self.backbone:
            states, labels = self._encode_with(self.backbone, visits)
        else:
            states, labels = self._pool(visits)
        return torch.cat(states.split(len(visits)), 1), labels

    def _pool(self, visits: Visits) -> tuple[Tensor, Tensor | None]:
        pooling = self.pooling
        assert pooling
        is_label = None if self.label_of_code is None else self.label_of_code < self.target.labels
        read = pooled_modalities(self.vocabulary)
        coded = Bags.cat(bags for name, bags in visits.codes.items() if name in read)
        codes, bags = used_rows(self._codes, coded, is_label)
        vectors = pooling.code_vectors(codes)
        pools = [pooling(vectors, bags)]
        knowledge = pooling.sharing.knowledge
        for mentions in visits.concepts.values():
            count = knowledge.known_nodes if self.training else knowledge.nodes
            nodes, bags = used_rows(count, mentions)
            pools.append(pooling(pooling.concept_vectors(nodes), bags))
        return torch.cat(pools), self._label_vectors(codes, vectors)

    def _encode_with(self, backbone: Backbone, visits: Visits) -> tuple[Tensor, Tensor | None]:
        mentions = list(visits.concepts.values())
        table, nodes, (code_rows, *rows) = backbone.concepts.lookup(
            [backbone.node_of_code[: self._codes], *(bags.index for bags in mentions)]
        )
        mentions = [bags.with_index(own) for bags, own in zip(mentions, rows, strict=True)]
        embedded = table.index_select(0, code_rows)
        coded = Bags.cat(visits.codes.values())

        parts = [backbone.code_states(embedded, table[-1:], coded)]
        parts += [backbone.encoder(backbone.signed(table), backbone.cls, bags) for bags in mentions]
        states = torch.cat(parts)
        if not (pooling := self.pooling):
            return states, None
        reference = embedded[: self.vocabulary.known].detach()
        codes = torch.arange(len(embedded), device=embedded.device)
        vectors = pooling.code_vectors(codes, standardised(embedded, reference))
        pools = [pooling(vectors, coded)]
        for bags in mentions:
            concepts = pooling.concept_vectors(nodes, standardised(table[:-1], reference))
            pools.append(pooling(concepts, bags))
        states = torch.cat([states * EMBEDDING_GAIN, torch.cat(pools)], 1)
        return states, self._label_vectors(codes, vectors)

    @property
    def _codes(self) -> int:
        """Training meets only known codes, and even unused rows would change its rounding."""
        return self.vocabulary.known if self.training else len(self.vocabulary.keys)

    def _label_vectors(self, codes: Tensor, vectors: Tensor) -> Tensor | None:
        """The mean vector of the known codes that each label stands for."""
        if self.label_of_code is None:
            return None
        known = self.vocabulary.known
        labels = self.target.labels
        label = self.label_of_code[codes.clamp(max=known - 1)].masked_fill(codes >= known, labels)
        total = vectors.new_zeros(labels + 1, vectors.size(1)).index_add(0, label, vectors)
        count = vectors.new_zeros(labels + 1).index_add(0, label, vectors.new_ones(len(codes)))
        return (total / count.clamp(min=1)[:, None])[:labels]
