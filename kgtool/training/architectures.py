"""From settings to models."""

from collections.abc import Callable

import numpy as np
from torch import nn

from kgtool.errors import KgtoolError, require_choice
from kgtool.models.backbone import Backbone
from kgtool.models.batch import Target
from kgtool.models.concepts import ConceptEmbedding
from kgtool.models.encoder import VisitEncoder
from kgtool.models.frequency import Frequency
from kgtool.models.heads import AverageHead, GatedHead, GruHead
from kgtool.models.mlp import Mlp
from kgtool.models.mmugl import Mmugl
from kgtool.models.model import Model
from kgtool.models.neighbours import Relation
from kgtool.models.pooling import SetPooling
from kgtool.training.cohort import Cohort
from kgtool.training.settings import BackboneSettings, HeadSettings, Settings


def build_model(cohort: Cohort, target: Target, settings: Settings) -> Model:
    name = require_choice("architecture", settings.architecture, ARCHITECTURES)
    return ARCHITECTURES[name](cohort, target, settings)


def build_backbone(cohort: Cohort, settings: BackboneSettings) -> Backbone:
    graph, vocabulary = cohort.export.graph, cohort.vocabulary
    relations = [
        Relation.from_edges(
            edges.edge_index, edges.edge_weight, np.asarray(graph.nodes["kind"] == kind)
        )
        for (_, _, kind), edges in graph.edges.items()
    ]
    concepts = ConceptEmbedding(
        relations,
        cohort.names(standardised=settings.standardise_names) if settings.names else None,
        known=int(graph.nodes["known"].sum()),
        width=settings.width - vocabulary.notes,
        depth=settings.depth,
        stacks=settings.stacks,
    )
    encoder = VisitEncoder(settings.width, settings.heads, settings.feed_forward, settings.dropout)
    return Backbone(concepts, encoder, vocabulary)


def _mmugl(cohort: Cohort, target: Target, settings: Settings) -> Model:
    vocabulary, chosen = cohort.vocabulary, settings.head
    backbone = build_backbone(cohort, settings.backbone)
    pooling = None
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


def _head(width: int, current: int, attended: int, target: Target, head: HeadSettings) -> nn.Module:
    if head.kind == "average":
        return AverageHead(width, current, head.hidden, target.labels)
    if head.kind == "gru":
        return GruHead(width, attended, head.queries, head.hidden, target.labels)
    if len(head.hidden) != 1:
        raise KgtoolError("The gated head has one hidden layer. Give head.hidden one width.")
    return GatedHead(
        width,
        current,
        head.hidden[0],
        target,
        dropout=head.dropout,
        label_width=head.pooled_width * (head.label_vectors and target.label_of_code is not None),
        history_path=head.history_path,
    )


def _mlp(cohort: Cohort, target: Target, settings: Settings) -> Model:
    head = settings.head
    return Mlp(
        cohort.vocabulary,
        target,
        hidden=head.hidden,
        dropout=head.dropout,
        token_dropout=head.token_dropout,
    )


ARCHITECTURES: dict[str, Callable[[Cohort, Target, Settings], Model]] = {
    "frequency": lambda cohort, target, settings: Frequency(target),
    "mlp": _mlp,
    "mmugl": _mmugl,
}
