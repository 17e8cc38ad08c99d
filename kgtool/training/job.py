"""One estimator's fitting on one task."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kgtool.data.samples import Samples
from kgtool.errors import KgtoolError
from kgtool.evaluation.problem import Problem
from kgtool.models.capabilities import Pretrainable
from kgtool.models.model import Model
from kgtool.models.options import NetworkOptions
from kgtool.training.callback import Callback
from kgtool.training.checkpoint import Epoch
from kgtool.training.hardware import Hardware
from kgtool.training.pretraining import pretrain
from kgtool.training.settings import Settings
from kgtool.training.supervised import fine_tuning_stage
from kgtool.training.trainer import Trainer


@dataclass
class TrainingJob:
    """What ``Estimator.fit`` is given, and what the trainer records meanwhile.

    Attributes:
        problem: The samples.
        settings: The model's and the task's.
        seed: For every random draw.
        hardware: Where networks train.
        checkpoint: The file that fine-tuning resumes from.
        cache: The folder of all pretrainings.
        callback: Called after each epoch.
        started: When the work began that is this task's alone.
    """

    problem: Problem
    settings: Settings
    seed: int
    hardware: Hardware
    checkpoint: Path
    cache: Path
    callback: Callback | None = None
    started: float = field(default_factory=time.monotonic)
    pretraining: dict[str, Any] | None = None
    epochs: list[Epoch] = field(default_factory=list)

    @property
    def train(self) -> Samples:
        return self.problem.samples["train"]

    @property
    def validation(self) -> Samples:
        return self.problem.samples["validation"]

    def train_network(self, model: Model) -> None:
        """Pretrain the ``model`` if it can be, and fine-tune it."""
        options = self.settings.options
        if not isinstance(options, NetworkOptions):
            raise KgtoolError(
                f"The Options of {self.settings.architecture.name} must be a subclass of "
                "kgtool.models.options.NetworkOptions, which has the trainer's."
            )
        if isinstance(model, Pretrainable):
            inputs = self.problem.inputs
            self.pretraining = pretrain(
                model, inputs, self.settings, self.seed, self.hardware, self.cache, self.callback
            )
            self.started = time.monotonic()
        stage = fine_tuning_stage(model, self.problem, options.fine_tuning, self.hardware)
        if any(weight.requires_grad for weight in model.parameters()):
            trainer = Trainer(stage, options.fine_tuning, self.hardware, options.precision)
            self.epochs = trainer.fit(
                self.seed, self.checkpoint, options.checkpoint_seconds, self.callback
            )
