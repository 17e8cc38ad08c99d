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
    "head.label_vectors": "gated",
}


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

    ``vectors``, which is ``node2vec`` or a file, gives the table its start.
    """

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
    history_path: bool = True

    def unread(self) -> set[str]:
        return {name for name, kind in _READ_BY.items() if kind != self.kind}


class PooledHeadOptions(HeadOptions):
    """``pooled_width`` 0 leaves out the pools, with their names, residuals and label vectors."""

    pooled_width: Annotated[int, Field(ge=0, le=16_384)] = 0
    token_dropout: Probability = 0.0
    names: bool = True
    residuals: bool = True
    label_vectors: bool = True

    def unread(self) -> set[str]:
        of_pools = {"head.token_dropout", "head.names", "head.residuals", "head.label_vectors"}
        return super().unread() | (set() if self.pooled_width else of_pools)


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
    head: PooledHeadOptions = PooledHeadOptions()
    fine_tuning: GraphFineTuning = GraphFineTuning(
        **_PAPER_SCHEDULE, batch_size=32, learning_rate=1e-4, select="loss"
    )

    @property
    def node_share(self) -> float:
        return self.backbone.keep_nodes

    @property
    def pretrains(self) -> bool:
        return super().pretrains or bool(self.backbone.vectors)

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
