"""One task on one cohort, ready for any model."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import torch

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.samples import Samples, split_samples
from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import Support, support
from kgtool.evaluation.metrics import RECALL_AT, SCORING, Scoring, measure
from kgtool.evaluation.scores import Scores
from kgtool.export import SPLITS
from kgtool.models.batch import Target
from kgtool.models.model import Supervised
from kgtool.ragged import Array, in_parts
from kgtool.tasks.code_labels import OUTSIDE
from kgtool.tasks.task import (
    Task,
    UnsupportedTask,
    define,
    history_slices,
    with_first_visits,
)
from kgtool.training.architectures import architecture_of, cohort_options
from kgtool.training.hardware import Hardware
from kgtool.training.settings import Settings
from kgtool.training.trainer import Stage

EVALUATION_SAMPLES = 512


@dataclass(frozen=True)
class Problem:
    name: str
    cohort: Cohort
    settings: Settings

    @cached_property
    def _as_scored(self) -> Task:
        return define(self.name, self.cohort, self.settings)

    @cached_property
    def task(self) -> Task:
        task = self._as_scored
        if self.settings.every_visit:
            task = with_first_visits(self.cohort, task)
        slices = history_slices(self.cohort, task) if self.settings.slices else {}
        return replace(task, subgroups=task.subgroups | slices)

    @property
    def scoring_name(self) -> str:
        return self.task.scoring or self.name

    @property
    def scoring(self) -> Scoring:
        """The task's metrics, less any recall at so many labels that every model has them all."""
        scoring = SCORING[self.scoring_name]
        trivial = {f"recall@{k}" for k in RECALL_AT if k >= len(self.task.labels)}
        return replace(scoring, plain={n: m for n, m in scoring.plain.items() if n not in trivial})

    def support(self, scores: Scores, patient: Array) -> Support:
        """What these ``scores`` of the task rest on, given each sample's ``patient``."""
        task = self.task
        return support(scores, patient, len(task.labels), classes=task.output == "multiclass")

    @property
    def caveats(self) -> list[str]:
        """What a reader of this task's test scores has to be told."""
        visit = self.samples["test"].visit
        outside = self.task.noted[OUTSIDE][visit].sum() if OUTSIDE in self.task.noted else 0
        if not outside:
            return list(self.task.caveats)
        share = outside / (outside + self.task.truth[visit].sum())
        partial_truth = (
            f"In {self.name}, {share:.1%} of the scored test visits' codes are not among the "
            "labels, and take no part in the scores."
        )
        return [*self.task.caveats, partial_truth]

    @property
    def fingerprint(self) -> str:
        """Equal where the same test visits are asked the same question, with the same answers."""
        task, visit = self.task, self.samples["test"].visit
        ids = self.cohort.export.visits["visit"].take(visit).to_pylist()
        total = hashlib.sha256(repr([self.scoring_name, task.labels, task.current, ids]).encode())
        for array in (task.time[visit], *task.truth[visit].sorted_indices().nonzero()):
            total.update(array.astype(np.int64).tobytes())
        return total.hexdigest()[:16]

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
            rules = task.left_out | task.unscorable
            reasons = ", ".join(reason for reason, applies in rules.items() if applies.any())
            raise UnsupportedTask(f"no training visit gives a sample ({reasons})")
        if task.label_of_code is None and architecture_of(self.settings).needs_code_labels:
            raise UnsupportedTask(
                "this model repeats a visit's codes, and the labels are not codes"
            )
        prior = truth.sum(axis=0) / truth.shape[0]
        if (task.output != "multilabel" or task.scoring) and not (prior % 1).any():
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
        samples, scoring = self.samples["validation"], self.scoring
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
        if not probabilities.isfinite().all():
            raise KgtoolError(
                "The model's scores are not numbers (NaN), so its training has diverged. "
                "Lower its learning_rate."
            )
        parts.append(Scores.of(probabilities, samples.truth(rows).to(device), int(rows[0])))
    return Scores.join(parts)


def _parts(samples: Samples) -> list[Array]:
    return in_parts(np.arange(len(samples)), EVALUATION_SAMPLES)
