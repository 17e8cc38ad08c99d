"""MMUGL's options, with the paper's values as defaults. G-BERT has the smaller tables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from kgtool.errors import KgtoolError
from kgtool.models.options import FineTuning, PretrainedOptions, Schedule
from kgtool.options import Amount, Options, Probability, Size, Width
from kgtool.stored import file_fingerprint

# The settings that only some kinds of head read.
_READ_BY = {
    "head.queries": "gru",
    "head.dropout": "gated",
    "head.history_path": "gated",
    "head.visit_dropout": "gated",
    "head.label_vectors": "gated",
}
_NO_POOLS = ("head.pooled_width", 0)


class EncoderOptions(Options):
    width: Annotated[int, Field(ge=2, le=4096)] = 256
    heads: Size = 2
    feed_forward: Width = 512
    dropout: Probability = 0.1

    @model_validator(mode="after")
    def _splits_into_heads(self) -> Self:
        if self.width % self.heads:
            raise KgtoolError("The setting backbone.width must be a multiple of backbone.heads.")
        return self


class BackboneOptions(EncoderOptions):
    """``width`` includes the polarity channel. Depth 0 without ``names`` is a plain table.

    ``vectors``, which is ``node2vec`` or a file, gives the table its start. Unless it is
    ``enabled``, there is no GNN, encoder or pretraining.
    """

    enabled: bool = True
    depth: Annotated[int, Field(ge=0, le=8)] = 2
    stacks: Annotated[int, Field(ge=1, le=8)] = 2
    names: bool = True
    standardise_names: bool = False
    convolution: Literal["sage", "gcn", "gat", "gin"] = "sage"
    vectors: str = ""
    keep_nodes: Annotated[float, Field(ge=0, le=1)] = 1.0


class ReconstructionOptions(Schedule):
    """The four ``_to_`` settings are the weights of equation 6."""

    masking: Probability = 0.15
    decoder: tuple[Width, ...] = (128, 128)
    start_from_prior: bool = False
    diagnoses_to_diagnoses: Amount = 1.0
    drugs_to_diagnoses: Amount = 1.0
    drugs_to_drugs: Amount = 1.0
    diagnoses_to_drugs: Amount = 1.0


class PretrainingOptions(ReconstructionOptions):
    sum_loss: Amount = 0.25


class HeadOptions(Options):
    kind: Literal["gru", "average", "gated", "gbert"] = "gru"
    hidden: tuple[Width, ...] = (128, 128)
    queries: Annotated[int, Field(ge=1, le=1024)] = 1
    dropout: Probability = 0.0
    visit_dropout: Probability = 0.0
    history_path: bool = True

    def unread(self) -> set[str]:
        return {name for name, kind in _READ_BY.items() if kind != self.kind}


class PooledHeadOptions(HeadOptions):
    """``pooled_width`` 0 leaves out the pools, and all that the other settings here are about.

    Free vectors count ``free_gain`` times. ``prior`` times the squared weights of the tokens'
    vectors is added to the summed loss of all samples, so that it matters most where those are few.
    """

    pooled_width: Annotated[int, Field(ge=0, le=16_384)] = 0
    token_dropout: Probability = 0.0
    names: bool = True
    residuals: bool = True
    namesakes: bool = False
    free_gain: Annotated[float, Field(gt=0, le=1000)] = 1.0
    prior: Amount = 0.0
    label_vectors: bool = True

    def unread(self) -> set[str]:
        of_pools = type(self).model_fields.keys() - {"pooled_width", *HeadOptions.model_fields}
        return super().unread() | {f"head.{name}" for name in of_pools if not self.pooled_width}


class EdgeOptions(Options):
    """What the export's typed edges are used for. The first three need the pools."""

    groups: bool = False
    neighbours: bool = False
    stand_ins: bool = False
    label_path: bool = False
    rewired: bool = False

    @property
    def shares(self) -> bool:
        """Whether a token's vector rests on any edge."""
        return self.groups or self.neighbours or self.stand_ins


class GraphFineTuning(FineTuning):
    freeze_graph: bool = True


_PAPER_SCHEDULE: dict[str, Any] = {
    "epochs": 1000,
    "min_batches": 1,
    "decay": False,
    "weight_decay": 0,
    "validate_every": 2,
}


class MmuglOptions(PretrainedOptions):
    inputs: tuple[str, ...] = ("diagnoses", "drugs", "notes")
    every_visit: bool = False
    backbone: BackboneOptions = BackboneOptions()
    pretraining: PretrainingOptions = PretrainingOptions(
        **_PAPER_SCHEDULE, batch_size=64, learning_rate=5e-4, patience=12
    )
    edges: EdgeOptions = EdgeOptions()
    head: PooledHeadOptions = PooledHeadOptions()
    fine_tuning: GraphFineTuning = GraphFineTuning(
        **_PAPER_SCHEDULE, batch_size=32, learning_rate=1e-4, select="loss"
    )

    @property
    def node_share(self) -> float:
        return self.backbone.keep_nodes

    @property
    def pretrains(self) -> bool:
        return self.backbone.enabled and (super().pretrains or bool(self.backbone.vectors))

    @model_validator(mode="after")
    def _has_an_encoder(self) -> Self:
        if not (self.backbone.enabled or self.head.pooled_width):
            raise KgtoolError(
                "Without the pools of head.pooled_width, set backbone.enabled = true."
            )
        return self

    @classmethod
    def implied(cls, path: str, value: object) -> dict[str, Any]:
        """A setting of the backbone, or of its training, brings it in. Given epochs are all run."""
        if path == "fine_tuning.epochs":
            return {"fine_tuning.max_steps": 0}
        is_own = path.startswith(("backbone.", "pretraining.")) or path.endswith(".freeze_graph")
        leaves_it = path in ("backbone.enabled", "backbone.keep_nodes")
        is_needed = is_own and not leaves_it and (path, value) != ("pretraining.epochs", 0)
        return {"backbone.enabled": True} if is_needed or (path, value) == _NO_POOLS else {}

    def unread(self) -> set[str]:
        of_gnn = {"backbone.stacks", "backbone.convolution"}
        return self.head.unread() | (set() if self.backbone.depth else of_gnn)

    def record(self) -> dict[str, Any]:
        """With a file's content in place of its name."""
        record = super().record()
        vectors = self.backbone.vectors
        if vectors in ("", "node2vec"):
            return record
        if not Path(vectors).is_file():
            raise KgtoolError(f"backbone.vectors is {vectors}, which is not a file or node2vec.")
        record["backbone"]["vectors"] = file_fingerprint(Path(vectors))
        return record
