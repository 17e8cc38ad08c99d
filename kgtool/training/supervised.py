"""A network on its task."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.evaluation.metrics import measure
from kgtool.evaluation.predictor import Predictor, parts_of
from kgtool.evaluation.problem import Problem
from kgtool.models.batch import Batch
from kgtool.models.model import Model
from kgtool.models.options import FineTuning
from kgtool.models.target import Target
from kgtool.training.hardware import Hardware
from kgtool.training.trainer import Stage


class Supervised(nn.Module):
    """A ``model`` with the cross-entropy of its ``target``, on so many training ``samples``."""

    def __init__(self, model: Model, target: Target, samples: int) -> None:
        super().__init__()
        self.samples = samples
        self.terms = samples * (1 if target.exclusive else target.labels)
        self.model = model
        self.target = target

    def forward(self, batch: Batch, truth: Tensor, weight: Tensor | None = None) -> Tensor:
        """The mean loss on a ``batch`` with this ``truth``. A padded one has a ``weight`` a row."""
        model = self.model
        logits, more = model.with_auxiliary_loss(batch) if self.training else (model(batch), 0)
        if self.training:
            more = more + model.penalty(self.samples) / self.terms
        self.target.require_logits(logits, len(batch))
        if self.target.exclusive:
            weighted = truth if weight is None else truth * weight
            return F.cross_entropy(logits.float(), weighted) + more
        return F.binary_cross_entropy_with_logits(logits.float(), truth, weight) + more


def fine_tuning_stage(
    model: Model, problem: Problem, schedule: FineTuning, hardware: Hardware
) -> Stage:
    """Move a model to its device, and prepare it to be fitted.

    Args:
        model: With any pretrained weights.
        problem: Its samples.
        schedule: Validation watches the loss where its headline ``metric`` is not defined.
        hardware: Where it trains.
    """
    train = problem.samples["train"]
    objective = Supervised(model, problem.target, len(train)).to(hardware.device)
    model.prepare()
    validation = problem.samples["validation"]
    scoring = problem.scoring

    def cost() -> float | None:
        if schedule.select == "metric":
            scores = Predictor(model, problem.target).scores(validation, prune=scoring.ranks_labels)
            if (value := measure(scoring.plain[scoring.headline], scores)) is not None:
                return -value
        total = 0.0
        for rows in parts_of(validation):
            batch = validation.batch(rows).to(hardware.device)
            total += len(rows) * objective(batch, validation.truth(rows).to(hardware.device)).item()
        return total / len(validation) if len(validation) else None

    patients = train.by_patient()
    return Stage(
        problem.name,
        objective,
        patients,
        lambda rows: (train.batch(rows), train.truth(rows)),
        cost,
        supports_cuda_graph=model.supports_cuda_graph,
        largest_batch=math.isqrt(len(patients)) if schedule.root_batches else None,
        max_steps=schedule.max_steps,
        damping=schedule.damping / math.sqrt(len(train) * objective.terms),
    )
