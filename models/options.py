"""The options that models share. A model's own file adds the rest, and has its defaults."""

from typing import Any, ClassVar, Literal

from pydantic import field_validator

from kgtool.modalities import CODED, FEATURES, INPUTS
from kgtool.options import Amount, Count, Options, Size

Precision = Literal["auto", "fp32", "bf16"]
STRUCTURED = (*(modality.name for modality in CODED.values()), *FEATURES)  # all but the notes


class ModelOptions(Options):
    """What every estimator has. ``readable`` are the inputs that it can be given."""

    readable: ClassVar[tuple[str, ...]] = INPUTS

    inputs: tuple[str, ...] = INPUTS
    calibrate: bool = True
    slices: bool = False

    @field_validator("inputs")
    @classmethod
    def _in_table_order(cls, inputs: tuple[str, ...]) -> tuple[str, ...]:
        if not set(inputs) <= set(cls.readable):
            choices = ", ".join(cls.readable) or "none"
            raise ValueError(f"should be among those that this model reads ({choices})")
        return tuple(name for name in INPUTS if name in inputs)

    @property
    def node_share(self) -> float:
        """The share of the graph's nodes that the model keeps."""
        return 1

    @classmethod
    def implied(cls, path: str, value: object) -> dict[str, Any]:
        """What else is set where a user gives the setting at a dotted ``path`` this ``value``."""
        return {}

    def unread(self) -> set[str]:
        """The settings that the values of the others leave without effect, as dotted paths."""
        return set()

    def record(self) -> dict[str, Any]:
        """All that a result depends on."""
        return self.model_dump(mode="json", exclude={"checkpoint_seconds"})


class LearnerOptions(ModelOptions):
    """For an estimator that learns from samples."""

    every_visit: bool = True


class Schedule(Options):
    """How a stage is fitted with AdamW.

    A small dataset gets smaller batches, so that an epoch has ``min_batches``. ``patience`` counts
    validations. With ``decay`` the rate warms up, and then falls to zero at the last epoch.
    ``weight_decay`` is the rate at which weights shrink per epoch, so it suits any size of dataset.
    """

    epochs: Count = 12
    batch_size: Size = 56
    min_batches: Size = 16
    learning_rate: Amount = 3e-3
    decay: bool = True
    weight_decay: Amount = 0.04
    validate_every: Size = 1
    patience: Size = 25


class FineTuning(Schedule):
    """Batches are of patients. Validation watches the loss or the task's headline ``metric``.

    With ``root_batches``, a batch has at most the square root of the number of patients. Adam's ε
    is raised by ``damping / (samples √labels)``, so that weights with little evidence move little.
    Unless ``max_steps`` is 0, the last epoch is the one that reaches so many steps.
    """

    select: Literal["loss", "metric"] = "metric"
    root_batches: bool = False
    damping: Amount = 0.0
    max_steps: Count = 0


class NetworkOptions(LearnerOptions):
    """For a model that kgtool's trainer fits."""

    precision: Precision = "auto"
    checkpoint_seconds: Amount = 30.0
    fine_tuning: FineTuning = FineTuning()


class PretrainedOptions(NetworkOptions):
    """For a model with a pretraining stage, whose batches are of visits."""

    pretraining: Schedule = Schedule()

    @property
    def pretrains(self) -> bool:
        return self.pretraining.epochs > 0
