"""One task on one cohort, as one model reads it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from kgtool.data import SPLITS
from kgtool.data.cohort import Cohort
from kgtool.data.inputs import Inputs
from kgtool.data.links import Links, fit_lift
from kgtool.data.model_graph import ModelGraph
from kgtool.data.samples import Samples, samples_of
from kgtool.errors import require_choice
from kgtool.evaluation.bootstrap import Support, support
from kgtool.evaluation.metrics import SCORINGS, Scoring
from kgtool.evaluation.scores import Scores
from kgtool.models.target import Target
from kgtool.ragged import Array, offsets
from kgtool.tasks.code_labels import OUTSIDE
from kgtool.tasks.labels import Labels
from kgtool.tasks.question import Question
from kgtool.tasks.task import FIRST_VISIT, Task, UnsupportedTask, any_of


@dataclass(frozen=True)
class Problem:
    """The samples, target and metrics of a training.

    Attributes:
        task: What is asked.
        inputs: The cohort, as the model reads it.
        every_visit: Training also takes first visits, and any order of visits that have none.
        slices: MiME's slices are scored too.
        trained: That of a finished model, which then stands in for the training split.
    """

    task: Task
    inputs: Inputs
    every_visit: bool = False
    slices: bool = False
    trained: Target | None = None

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def cohort(self) -> Cohort:
        return self.inputs.cohort

    @cached_property
    def question(self) -> Question:
        return Question(self.task, self.cohort, self.trained.current if self.trained else None)

    @property
    def labels(self) -> Labels:
        return self.question.labels

    @cached_property
    def scoring(self) -> Scoring:
        scoring = SCORINGS[require_choice("scoring", self.labels.scoring, SCORINGS)]
        return scoring.for_labels(len(self.labels.names))

    @cached_property
    def subgroups(self) -> dict[str, Array]:
        """The points that are also scored apart."""
        return self.question.subgroups | (self._history_slices() if self.slices else {})

    @cached_property
    def samples(self) -> dict[str, Samples]:
        eligible = ~any_of(self._left_out, len(self.question))
        return {
            split: samples_of(
                self.inputs,
                self.question.timing,
                self.labels.truth,
                np.flatnonzero(eligible & (self.question.split == split)),
                any_order=self._any_order and split == "train",
            )
            for split in SPLITS
        }

    @cached_property
    def target(self) -> Target:
        """Raises ``UnsupportedTask`` where there is nothing to learn from."""
        if self.trained:
            return self.trained
        # Without the visits of every_visit, so that the prior is the same for every model.
        truth = self.labels.truth[self.question.eligible & (self.question.split == "train")]
        count = truth.shape[0]
        if not count:
            raise self.without_samples("training visit")
        prior = truth.sum(axis=0) / count
        if not (prior % 1).any() and not self.scoring.ranks_labels:
            raise UnsupportedTask(f"all {count:,} training samples have the same label")
        return target_of(
            self.task,
            self.inputs.model_graph,
            output=self.labels.output,
            prior=torch.tensor(prior).float(),
            current=self.question.timing.current,
            ordered=self.cohort.ordered,
        )

    def without_samples(self, what: str) -> UnsupportedTask:
        """The error that no ``what`` gives a sample, with the reasons."""
        left_out, _ = self.counts()
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items() if count)
        return UnsupportedTask(f"no {what} gives a sample ({reasons or 'none is asked about'})")

    @property
    def caveats(self) -> list[str]:
        """What a reader of this task's test scores has to be told."""
        labels = self.labels
        point = self.samples["test"].point
        outside = labels.noted[OUTSIDE][point].sum() if OUTSIDE in labels.noted else 0
        if not outside:
            return list(labels.caveats)
        share = outside / (outside + labels.truth[point].sum())
        partial_truth = (
            f"In {self.name}, {share:.1%} of the scored test visits' codes are not among the "
            "labels, and take no part in the scores."
        )
        return [*labels.caveats, partial_truth]

    @property
    def fingerprint(self) -> str:
        """Equal where the same test visits are asked the same question, with the same answers."""
        labels = self.labels
        timing = self.question.timing
        samples = self.samples["test"]
        ids = self.cohort.visits["visit"].take(samples.visit).to_pylist()
        total = hashlib.sha256(repr([labels.scoring, labels.names, timing.current, ids]).encode())
        for array in (samples.time, *labels.truth[samples.point].sorted_indices().nonzero()):
            total.update(array.astype(np.int64).tobytes())
        return total.hexdigest()[:16]

    def support(self, scores: Scores, patient: Array) -> Support:
        """What these ``scores`` of the task rest on, given each sample's ``patient``."""
        return support(scores, patient, self.target.labels, classes=self.target.exclusive)

    def counts(self) -> tuple[dict[str, int], dict[str, int]]:
        """The points that give no sample, by their first reason; and what is noted of the rest."""
        kept = np.ones(len(self.question), bool)
        left_out = dict(self.labels.dropped)
        for reason, applies in self._left_out.items():
            left_out[reason] = int((kept & applies).sum())
            kept &= ~applies
        return left_out, {name: int(each[kept].sum()) for name, each in self.labels.noted.items()}

    @property
    def _any_order(self) -> bool:
        return self.every_visit and not (self.cohort.ordered or self.task.needs_order)

    @cached_property
    def _left_out(self) -> dict[str, Array]:
        """A first visit may train where there is an input: itself, or others that have no order."""
        cohort = self.cohort
        rules = dict(self.question.left_out)
        for reason, applies in self.question.unscorable.items():
            rules[reason] = applies | rules.get(reason, False)
        if self.every_visit and FIRST_VISIT in rules:
            has_others = (cohort.end - cohort.first > 1) & self._any_order
            has_input = has_others | bool(self.question.timing.current)
            rules[FIRST_VISIT] = rules[FIRST_VISIT] & ~(has_input & (cohort.split == "train"))
        return rules

    def _history_slices(self) -> dict[str, Array]:
        """By the number of visits that a sample sees, and the share of those that are complex."""
        cohort = self.cohort
        stop = np.arange(len(cohort)) + (1 if "drugs" in self.question.timing.current else 0)
        complex_so_far = offsets(Links.of(cohort, fit_lift(cohort)).complex_visits(cohort))
        visits = stop - cohort.first
        share = 100 * (complex_so_far[stop] - complex_so_far[cohort.first]) / visits.clip(min=1)
        band = np.digitize(share, [15, 30])
        slices = {f"up to {most} visits": visits <= most for most in (10, 20, 30)}
        for number, name in enumerate(["0-15", "15-30", "30-100"]):
            slices[f"complexity {name}%"] = band == number
        return {name: visits[self.question.visit] for name, visits in slices.items()}


def target_of(
    task: Task,
    model_graph: ModelGraph,
    *,
    output: str,
    prior: torch.Tensor,
    current: tuple[str, ...],
    ordered: bool,
) -> Target:
    """The ``task`` for a model on ``model_graph``.

    ``output``, ``prior``, ``current`` and ``ordered`` are as in ``Target``.
    """
    label_of_code = task.label_of_code(model_graph.whole)
    own = None if label_of_code is None else torch.tensor(label_of_code[model_graph.kept_codes])
    visible = tuple(name for name in model_graph.vocabulary.modalities if name in current)
    return Target(output, prior, own, visible, ordered)
