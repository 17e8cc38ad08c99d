"""MMUGL, from its options."""

from torch import Tensor

from kgtool.errors import KgtoolError
from kgtool.models.batch import Batch, Visits
from kgtool.models.capabilities import Pretext
from kgtool.models.graph.concepts import ConceptEmbedding, NameInputs, TableInputs
from kgtool.models.graph.convolutions import CONVOLUTIONS
from kgtool.models.graph.start_vectors import start_table
from kgtool.models.knowledge import Knowledge
from kgtool.models.mmugl.backbone import Backbone
from kgtool.models.mmugl.encoder import VisitEncoder
from kgtool.models.mmugl.heads import VisitLayout, build_head
from kgtool.models.mmugl.label_path import LabelPath
from kgtool.models.mmugl.network import VisitNetwork, pooled_modalities
from kgtool.models.mmugl.options import BackboneOptions, MmuglOptions
from kgtool.models.mmugl.pooling import SetPooling
from kgtool.models.mmugl.reconstruction import Reconstruction
from kgtool.models.mmugl.sharing import Sharing
from kgtool.models.model import Estimator
from kgtool.models.target import Target

FULL_PRIOR = 10_000  # samples; with few, its full strength would leave nothing of the vectors


class Mmugl(VisitNetwork):
    """The paper's GNN and Transformer layer, pools of the tokens' vectors, or both; and a head."""

    Options = MmuglOptions

    def __init__(self, knowledge: Knowledge, target: Target, options: MmuglOptions) -> None:
        chosen = options.head
        if options.edges.rewired:
            knowledge = knowledge.rewired()
        backbone = None
        if options.backbone.enabled:
            backbone = build_backbone(knowledge, options.backbone)
        embedded = backbone.concepts.width if backbone else 0
        sharing = Sharing(knowledge, options.edges, namesakes=chosen.namesakes and chosen.names)
        pooling = SetPooling(sharing, embedded, chosen) if chosen.pooled_width else None
        part = (options.backbone.width if backbone else 0) + 2 * chosen.pooled_width
        vocabulary = knowledge.vocabulary
        modalities = vocabulary.modalities if backbone else pooled_modalities(vocabulary)
        head = build_head(
            VisitLayout(part, modalities, vocabulary, target),
            chosen,
            concept_width=embedded or chosen.pooled_width,
            label_width=chosen.pooled_width if chosen.label_vectors else 0,
        )
        freeze_graph = options.fine_tuning.freeze_graph
        super().__init__(vocabulary, backbone, pooling, head, target, freeze_graph=freeze_graph)
        self.knowledge = knowledge
        self.options = options
        self.label_path = None
        if options.edges.label_path and target.label_of_code is not None:
            path = LabelPath(sharing, target, chosen.token_dropout)
            self.label_path = path if len(path.weight) else None

    def forward(self, batch: Batch) -> Tensor:
        logits = super().forward(batch)
        return logits + self.label_path(batch) if self.label_path else logits

    def penalty(self, samples: int) -> Tensor | float:
        prior = self.options.head.prior * min(samples / FULL_PRIOR, 1) ** (1 / 3)
        return prior * self.pooling.squared_weights() if self.pooling and prior else 0

    def pretraining_objective(self, frequencies: Tensor) -> Pretext:
        """Recover a visit's codes, starting from their ``frequencies``."""
        options = self.options
        objective = Reconstruction(
            build_backbone(self.knowledge, options.backbone),
            options.backbone.width,
            options.pretraining,
            frequencies,
            sum_loss=options.pretraining.sum_loss,
        )
        if options.backbone.vectors:
            table = objective.backbone.concepts.inputs
            if not isinstance(table, TableInputs):
                raise KgtoolError("backbone.vectors fills a table, so set backbone.names = false.")
            start_table(table.weight, self.knowledge, options.backbone.vectors)
        return objective

    def concept_embedding(self) -> ConceptEmbedding | None:
        return self.backbone.concepts if self.backbone else None

    def token_attention(self, visits: Visits) -> dict[str, Tensor]:
        """For each modality of ``visits``, the share of CLS's attention that a token gets."""
        if not (backbone := self.backbone):
            return {}
        assert isinstance(backbone.encoder, VisitEncoder)
        coded = {name: bags.map(backbone.node_of_code) for name, bags in visits.codes.items()}
        shares = {}
        for name, bags in (coded | visits.concepts).items():
            table, _, (rows,) = backbone.concepts.lookup([bags.index])
            by_head, _ = backbone.encoder.attention(
                backbone.signed(table), backbone.cls, bags.with_index(rows)
            )
            shares[name] = by_head.mean(1)
        return shares


def pooling_of(estimator: Estimator) -> SetPooling | None:
    """What gives the ``estimator``'s tokens their vectors, if it has pools."""
    return estimator.pooling if isinstance(estimator, VisitNetwork) else None


def build_backbone(knowledge: Knowledge, options: BackboneOptions) -> Backbone:
    """A new concept embedding on the graph of ``knowledge``, and an encoder, by the ``options``."""
    width = options.width - 1 if knowledge.vocabulary.notes else options.width
    names = None
    if options.names:
        names = knowledge.standardised_x if options.standardise_names else knowledge.x
    convolution = CONVOLUTIONS[options.convolution]
    concepts = ConceptEmbedding(
        TableInputs(knowledge.known_nodes, width) if names is None else NameInputs(names, width),
        nodes=knowledge.nodes,
        known=knowledge.known_nodes,
        width=width,
        adjacency=convolution.adjacency(knowledge) if options.depth else None,
        convolution=convolution,
        depth=options.depth,
        stacks=options.stacks,
    )
    encoder = VisitEncoder(options.width, options.heads, options.feed_forward, options.dropout)
    return Backbone(concepts, encoder, knowledge.vocabulary)
