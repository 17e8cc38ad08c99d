"""Everything that shapes a run. The defaults are the paper's, and the presets build on them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from kgtool.errors import KgtoolError
from kgtool.stored import file_fingerprint

# A number's type carries its range, as (lowest, highest).
Count = Annotated[int, (0, 10**9)]
Size = Annotated[int, (1, 10**9)]
Width = Annotated[int, (1, 16_384)]
Amount = Annotated[float, (0, 10**9)]
Probability = Annotated[float, (0, 0.99)]
Precision = Literal["auto", "fp32", "bf16"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How a stage is fitted with AdamW.

    A small dataset gets smaller batches, so that an epoch has ``min_batches``. ``patience`` counts
    validations. With ``decay`` the rate warms up, and then falls to zero at the last epoch.
    ``weight_decay`` is the rate at which weights shrink per epoch, so it suits any size of dataset.
    """

    epochs: Count = 1000
    batch_size: Size
    min_batches: Size = 1
    learning_rate: Amount
    decay: bool = False
    weight_decay: Amount = 0.0
    validate_every: Size = 2
    patience: Size


@dataclass(frozen=True, kw_only=True)
class Pretraining(Schedule):
    """Batches are of visits. The four ``_to_`` settings are the weights of equation 6."""

    batch_size: Size = 64
    learning_rate: Amount = 5e-4
    patience: Size = 12
    masking: Probability = 0.15
    decoder: tuple[Width, ...] = (128, 128)
    start_from_prior: bool = False
    diagnoses_to_diagnoses: Amount = 1.0
    drugs_to_diagnoses: Amount = 1.0
    drugs_to_drugs: Amount = 1.0
    diagnoses_to_drugs: Amount = 1.0
    sum_loss: Amount = 0.25


@dataclass(frozen=True, kw_only=True)
class FineTuning(Schedule):
    """Batches are of patients. Validation watches the loss or the task's headline ``metric``."""

    batch_size: Size = 32
    learning_rate: Amount = 1e-4
    patience: Size = 25
    select: Literal["loss", "metric"] = "loss"
    freeze_graph: bool = True


@dataclass(frozen=True, kw_only=True)
class BackboneSettings:
    """``width`` includes the polarity channel. Depth 0 without ``names`` is a plain table.

    ``vectors``, which is ``node2vec`` or a file, gives the table its start.
    """

    width: Annotated[int, (2, 4096)] = 256
    depth: Annotated[int, (0, 8)] = 2
    stacks: Annotated[int, (1, 8)] = 2
    names: bool = True
    standardise_names: bool = False
    convolution: Literal["sage", "gcn", "gat", "gin"] = "sage"
    vectors: str = ""
    keep_nodes: Annotated[float, (0, 1)] = 1.0
    heads: Size = 2
    feed_forward: Width = 512
    dropout: Probability = 0.1


@dataclass(frozen=True, kw_only=True)
class HeadSettings:
    """``pooled_width`` 0 leaves out the pools, with their names, residuals and label vectors."""

    kind: Literal["gru", "average", "gated", "gbert"] = "gru"
    hidden: tuple[Width, ...] = (128, 128)
    queries: Annotated[int, (1, 1024)] = 1
    dropout: Probability = 0.0
    token_dropout: Probability = 0.0
    pooled_width: Annotated[int, (0, 16_384)] = 0
    names: bool = True
    residuals: bool = True
    label_vectors: bool = True
    history_path: bool = True

    @property
    def width(self) -> int:
        """The one hidden layer of the heads that have just one."""
        if len(self.hidden) != 1:
            raise KgtoolError("This model's head has one hidden layer. Give head.hidden one width.")
        return self.hidden[0]


@dataclass(frozen=True, kw_only=True)
class BaselineSettings:
    """The visit vectors of ``gru``, and the weight of MiME's auxiliary losses."""

    activation: Literal["raw", "linear", "sigmoid", "tanh", "relu"] = "tanh"
    layers: Annotated[int, (1, 2)] = 1
    auxiliary_loss: Amount = 0.015


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One model's settings on one task."""

    architecture: str = "mmugl"
    notes: bool = True
    every_visit: bool = False
    first_day_drugs: bool = False
    horizon_days: Amount = 30.0
    observation_days: Amount = 0.0
    slices: bool = False
    precision: Precision = "auto"
    checkpoint_seconds: Amount = 30.0
    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    pretraining: Pretraining = field(default_factory=Pretraining)
    head: HeadSettings = field(default_factory=HeadSettings)
    fine_tuning: FineTuning = field(default_factory=FineTuning)
    baseline: BaselineSettings = field(default_factory=BaselineSettings)

    def record(self) -> dict[str, Any]:
        """All that a result depends on, with a file's content in place of its name."""
        record = asdict(self)
        del record["checkpoint_seconds"]
        if (vectors := self.backbone.vectors) not in ("", "node2vec"):
            if not Path(vectors).is_file():
                raise KgtoolError(
                    f"backbone.vectors is {vectors}, which is not a file or node2vec."
                )
            record["backbone"]["vectors"] = file_fingerprint(Path(vectors))
        return record
