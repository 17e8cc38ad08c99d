"""MMUGL from settings. G-BERT is the same design with another embedding, encoder and head."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from kgtool.data.cohort import Cohort
from kgtool.errors import KgtoolError
from kgtool.models.batch import Target
from kgtool.models.gbert import GbertEncoder, GbertHead
from kgtool.models.graph.concepts import ConceptEmbedding, NameInputs, TableInputs
from kgtool.models.graph.convolutions import CONVOLUTIONS
from kgtool.models.layers.ontology import TwoStageAttention
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.encoder import VisitEncoder
from kgtool.models.mmugl.heads import AverageHead, GatedHead, GruHead
from kgtool.models.mmugl.model import Mmugl
from kgtool.models.mmugl.pooling import SetPooling
from kgtool.models.model import Model
from kgtool.training.settings import BackboneSettings, HeadSettings, Settings


def build_mmugl(cohort: Cohort, target: Target, settings: Settings) -> Model:
    vocabulary, chosen = cohort.vocabulary, settings.head
    backbone, pooling = build_backbone(cohort, settings), None
    if chosen.pooled_width:
        residuals = vocabulary.known * chosen.residuals
        names = cohort.names(standardised=True) if chosen.names else None
        pooling = SetPooling(
            backbone.concepts.width, chosen.pooled_width, names, residuals, chosen.token_dropout
        )
    part = settings.backbone.width + 2 * chosen.pooled_width
    current = part * sum(name != "notes" or vocabulary.notes for name in target.current)
    head = _head(part * (2 + vocabulary.notes), current, backbone.concepts.width, target, chosen)
    return Mmugl(backbone, pooling, head, target, freeze_graph=settings.fine_tuning.freeze_graph)


def build_backbone(cohort: Cohort, settings: Settings) -> Backbone:
    chosen = settings.backbone
    if settings.architecture != "gbert":
        concepts = _graph_embedding(cohort, chosen)
        encoder = VisitEncoder(chosen.width, chosen.heads, chosen.feed_forward, chosen.dropout)
        return Backbone(concepts, encoder, cohort.vocabulary)
    if settings.notes or settings.pretraining.sum_loss or settings.head.pooled_width:
        raise KgtoolError('G-BERT has no notes, sum loss or pools. Start from base = "gbert".')
    codes = len(cohort.vocabulary.keys)
    vocabulary = replace(cohort.vocabulary, node=torch.arange(codes))  # it has its own trees
    inputs = TwoStageAttention(vocabulary, chosen.width, chosen.heads)
    concepts = ConceptEmbedding(inputs, nodes=codes, known=vocabulary.known, width=chosen.width)
    return Backbone(
        concepts,
        GbertEncoder(chosen.width, chosen.heads, chosen.feed_forward, chosen.dropout),
        vocabulary,
    )


def _graph_embedding(cohort: Cohort, settings: BackboneSettings) -> ConceptEmbedding:
    nodes, convolution = cohort.export.graph.nodes, CONVOLUTIONS[settings.convolution]
    known, width = int(nodes["known"].sum()), settings.width - cohort.vocabulary.notes
    names = cohort.names(standardised=settings.standardise_names) if settings.names else None
    return ConceptEmbedding(
        TableInputs(known, width) if names is None else NameInputs(names, width),
        nodes=len(nodes),
        known=known,
        width=width,
        relations=[
            convolution.relation(
                edges.edge_index, edges.edge_weight, np.asarray(nodes["kind"] == kind)
            )
            for (_, _, kind), edges in cohort.edges.items()
        ],
        convolution=convolution,
        depth=settings.depth,
        stacks=settings.stacks,
    )


def _head(width: int, current: int, attended: int, target: Target, head: HeadSettings) -> nn.Module:
    if head.kind == "gru":
        return GruHead(width, attended, head.queries, head.hidden, target.labels)
    if head.kind != "gated":
        kind = GbertHead if head.kind == "gbert" else AverageHead
        return kind(width, current, head.hidden, target.labels)
    return GatedHead(
        width,
        current,
        head.width,
        target,
        dropout=head.dropout,
        label_width=head.pooled_width * (head.label_vectors and target.label_of_code is not None),
        history_path=head.history_path,
    )
