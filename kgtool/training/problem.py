"""One task on one cohort, ready for any model."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import torch

from kgtool.export import SPLITS
from kgtool.export.folder import Export
from kgtool.models.batch import Target
from kgtool.models.model import Supervised
from kgtool.ragged import Array, in_parts
from kgtool.training.architectures import architecture_of, cohort_options
from kgtool.training.cohort import Cohort
from kgtool.training.hardware import Hardware
from kgtool.training.metrics import SCORING, measure
from kgtool.training.samples import Samples, split_samples
from kgtool.training.scores import Scores
from kgtool.training.settings import Settings
from kgtool.training.tasks import (
    DEFINITIONS,
    Task,
    UnsupportedTask,
    history_slices,
    with_first_visits,
)
from kgtool.training.trainer import Stage

EVALUATION_SAMPLES = 512


@dataclass(frozen=True)
class Problem:
    name: str
    cohort: Cohort
    settings: Settings

    @cached_property
    def _as_scored(self) -> Task:
        return DEFINITIONS[self.name](self.cohort, self.settings)

    @cached_property
    def task(self) -> Task:
        task = self._as_scored
        if self.settings.every_visit:
            task = with_first_visits(self.cohort, task)
        slices = history_slices(self.cohort, task) if self.settings.slices else {}
        return replace(task, subgroups=task.subgroups | slices)

    @cached_property
    def samples(self) -> dict[str, Samples]:
        every_visit = self.settings.every_visit
        return {
            split: split_samples(
                self.cohort, self.task, split, every_visit=every_visit and split == "train"
            )
            for split in SPLITS
        }

    @cached_property
    def target(self) -> Target:
        """Raises ``UnsupportedTask`` where there is nothing to learn from."""
        task = self._as_scored  # so that the prior is the same for every model
        truth = task.truth[task.eligible & (self.cohort.split == "train")]
        if not truth.shape[0]:
            reasons = ", ".join(
                reason for reason, applies in task.left_out.items() if applies.any()
            )
            raise UnsupportedTask(f"no training visit gives a sample ({reasons})")
        if task.label_of_code is None and architecture_of(self.settings).needs_code_labels:
            raise UnsupportedTask(
                "this model repeats a visit's codes, and the labels are not codes"
            )
        prior = truth.sum(axis=0) / truth.shape[0]
        if task.output != "multilabel" and not prior.max() % 1:
            raise UnsupportedTask(f"all {truth.shape[0]:,} training samples have the same label")
        label_of_code = None if task.label_of_code is None else torch.tensor(task.label_of_code)
        return Target(
            task.output,
            torch.tensor(prior).float(),
            label_of_code,
            task.current,
            self.cohort.ordered,
        )

    def stage(self, objective: Supervised, hardware: Hardware) -> Stage:
        train = self.samples["train"]
        return Stage(
            self.name,
            objective,
            train.by_patient(),
            lambda rows: (train.batch(rows), train.truth(rows)),
            lambda: self._validation_cost(objective, hardware.device),
            replays=architecture_of(self.settings).replays,
        )

    def _validation_cost(self, objective: Supervised, device: torch.device) -> float | None:
        """The loss, or minus the headline metric where that is chosen and defined."""
        samples, scoring = self.samples["validation"], SCORING[self.name]
        if self.settings.fine_tuning.select == "metric":
            value = measure(scoring.plain[scoring.headline], predict(objective, samples, device))
            if value is not None:
                return -value
        total = 0.0
        for rows in _parts(samples):
            loss = objective(samples.batch(rows).to(device), samples.truth(rows).to(device))
            total += len(rows) * loss.item()
        return total / len(samples) if len(samples) else None


def make_problems(export: Export, settings: dict[str, Settings]) -> list[Problem]:
    """One per task. Those that ask the same of the cohort share it."""
    cohort = cache(partial(Cohort, export))
    return [
        Problem(task, cohort(**cohort_options(chosen)), chosen) for task, chosen in settings.items()
    ]


@torch.no_grad()
def predict(objective: Supervised, samples: Samples, device: torch.device) -> Scores:
    """Score in float32, whatever precision the model was trained in."""
    objective.eval()
    parts = []
    for rows in _parts(samples):
        probabilities = objective.probabilities(samples.batch(rows).to(device))
        parts.append(Scores.of(probabilities, samples.truth(rows).to(device), int(rows[0])))
    return Scores.join(parts)


def _parts(samples: Samples) -> list[Array]:
    return in_parts(np.arange(len(samples)), EVALUATION_SAMPLES)
