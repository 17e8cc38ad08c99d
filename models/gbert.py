"""G-BERT (Shang et al., 2019), at its published sizes. MMUGL builds on it, and shares its design.

It pretrains and fine-tunes once, where the authors alternate.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.modalities import CORE
from kgtool.models.bags import Bags
from kgtool.models.capabilities import Pretext
from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.graph.convolutions import Gat
from kgtool.models.graph.ontology import Ontology
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.kernels.sparse import Neighbours
from kgtool.models.knowledge import Knowledge, Vocabulary
from kgtool.models.layers.self_attention import Packing, packed_tokens
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.heads import VisitLayout, build_head
from kgtool.models.mmugl.network import VisitNetwork
from kgtool.models.mmugl.options import (
    EncoderOptions,
    GraphFineTuning,
    HeadOptions,
    ReconstructionOptions,
)
from kgtool.models.mmugl.reconstruction import Reconstruction
from kgtool.models.options import PretrainedOptions
from kgtool.models.target import Target

ATTENTION_DROPOUT = 0.1
_SCHEDULE: dict[str, Any] = {"learning_rate": 1e-3, "weight_decay": 0}


class GbertOptions(PretrainedOptions):
    readable = CORE

    inputs: tuple[str, ...] = CORE
    every_visit: bool = False
    backbone: EncoderOptions = EncoderOptions(width=300, heads=4, feed_forward=300, dropout=0.4)
    pretraining: ReconstructionOptions = ReconstructionOptions(
        **_SCHEDULE, epochs=8, batch_size=64, patience=12, decoder=(300,), start_from_prior=True
    )
    head: HeadOptions = HeadOptions(kind="gbert", hidden=(600,))
    fine_tuning: GraphFineTuning = GraphFineTuning(
        **_SCHEDULE, epochs=10, batch_size=32, freeze_graph=False
    )

    def unread(self) -> set[str]:
        return self.head.unread()


class TwoStageAttention(Ontology):
    """One GAT per tree, from children to parents and then from ancestors to codes.

    A type vector for diagnoses or drugs is added to the result. The trees are those of the
    ``vocabulary``, and the ``heads`` share the ``width``.
    """

    source: Tensor
    ptr: Tensor
    is_drug: Tensor

    def __init__(self, vocabulary: Vocabulary, width: int, heads: int) -> None:
        super().__init__(vocabulary, width)
        self.gats = nn.ModuleList(Gat(width, heads) for _ in range(2))
        self.types = nn.Parameter(0.02 * torch.randn(2, width))
        upward = torch.tensor(self.child_parent, dtype=torch.long).view(-1, 2).T
        (source, target), _ = Gat.weigh(upward, None, self.size + 1)
        buffers = {
            "source": source[target.argsort(stable=True)],
            "ptr": F.pad(target.bincount().cumsum(0), (1, 0)),
            "is_drug": torch.tensor([kind == "drug" for kind in vocabulary.kinds]),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        """``[codes, width]``."""
        rows = self.ancestry[codes]
        ptr = torch.arange(len(codes) + 1, device=codes.device) * rows.size(1)
        up = Neighbours(None, self.source, self.ptr, torch.ones_like(self.source).float())
        down = Neighbours(rows[:, 0], rows.flatten(), ptr, (rows < self.size).flatten().float())
        diagnoses, drugs = (
            gat(gat(self.weight, up), down) + kind
            for gat, kind in zip(self.gats, self.types, strict=True)
        )
        return torch.where(self.is_drug[codes, None], drugs, diagnoses)


class PreNormLayer(nn.Module):
    """A pre-norm Transformer layer, of the size in ``options``."""

    def __init__(self, options: EncoderOptions) -> None:
        super().__init__()
        width = options.width
        self.heads = options.heads
        self.drop = Dropout(options.dropout)
        self.drop_attention = Dropout(min(options.dropout, ATTENTION_DROPOUT))
        self.qkv = Dense(width, 3 * width)
        self.out = Dense(width, width)
        self.widen = Dense(width, options.feed_forward)
        self.narrow = Dense(options.feed_forward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor, packing: Packing, wanted: int) -> Tensor:
        """The new states of the first ``wanted`` tokens of ``x``, which has this ``packing``."""
        attended = packing.attend(self.qkv(self.norms[0](x)), self.heads, self.drop_attention)
        x = x[:wanted] + self.drop(self.out(attended[:wanted]))
        result: Tensor = x + self.drop(self.narrow(F.gelu(self.widen(self.norms[1](x)))))
        return result


class GbertEncoder(nn.Module):
    """Two pre-norm Transformer layers without positions, of the size in ``options``."""

    def __init__(self, options: EncoderOptions) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(options.width)
        self.drop = Dropout(options.dropout)
        self.first = PreNormLayer(options)
        self.last = PreNormLayer(options)

    def forward(self, table: Tensor, cls: Tensor, bags: Bags) -> Tensor:
        """The CLS state of each of the ``bags``, whose tokens are rows of ``table``."""
        x = self.drop(self.norm(packed_tokens(table, cls, bags)))
        packing = Packing.of(bags)
        states: Tensor = self.last(self.first(x, packing, len(x)), packing, len(bags))
        return states


class Gbert(VisitNetwork):
    Options = GbertOptions

    def __init__(self, knowledge: Knowledge, target: Target, options: GbertOptions) -> None:
        width = options.backbone.width
        backbone = _backbone(knowledge.vocabulary, options.backbone)
        layout = VisitLayout(width, knowledge.vocabulary.modalities, knowledge.vocabulary, target)
        head = build_head(layout, options.head, concept_width=width)
        freeze_graph = options.fine_tuning.freeze_graph
        super().__init__(
            knowledge.vocabulary, backbone, None, head, target, freeze_graph=freeze_graph
        )
        self.options = options

    def pretraining_objective(self, frequencies: Tensor) -> Pretext:
        """Recover masked codes, starting from their ``frequencies``."""
        vocabulary = self.vocabulary
        encoder = self.options.backbone
        backbone = _backbone(vocabulary, encoder)
        return Reconstruction(backbone, encoder.width, self.options.pretraining, frequencies)


def _backbone(vocabulary: Vocabulary, options: EncoderOptions) -> Backbone:
    """It has its own trees, so each code is a node."""
    codes = len(vocabulary.keys)
    vocabulary = replace(vocabulary, node=torch.arange(codes))
    inputs = TwoStageAttention(vocabulary, options.width, options.heads)
    concepts = ConceptEmbedding(inputs, nodes=codes, known=vocabulary.known, width=options.width)
    return Backbone(concepts, GbertEncoder(options), vocabulary)
