"""Scores on the held-out splits as a run stores them: metrics beside the baselines', and rows."""

from dataclasses import asdict
from itertools import product
from typing import cast

import numpy as np
import pyarrow as pa

from kgtool.data.samples import Samples
from kgtool.evaluation.bootstrap import baseline_columns, estimate
from kgtool.evaluation.metrics import measure
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.scores import ALL_LABELS_UP_TO, TOP, PatientScores, Scores
from kgtool.evaluation.trivial import trivial_scores
from kgtool.ragged import Array

HELD_OUT = ("validation", "test")


def metric_rows(problem: Problem, scores: dict[str, Scores]) -> list[MetricRow]:
    """One row per split and metric of the ``problem``, from a model's ``scores`` by split.

    The model and the baselines each take a threshold from validation.
    """
    cohort = problem.cohort
    scoring = problem.scoring
    trivial = {split: trivial_scores(problem, split) for split in HELD_OUT}
    threshold = scoring.choose_threshold(scores["validation"])
    metrics = scoring.metrics(threshold)
    trivial_metrics = {
        baseline: scoring.metrics(scoring.choose_threshold(validation))
        for baseline, validation in trivial["validation"].items()
    }
    groups = {"": np.ones(len(cohort), bool)}
    groups |= {f", {name}": members for name, members in problem.subgroups.items()}
    is_unscored = problem.question.asked & ~problem.question.eligible
    rows = []
    for split, (suffix, group) in product(HELD_OUT, groups.items()):
        samples = problem.samples[split]
        members = group[samples.visit]
        own = scores[split].of_samples(members)
        patient = samples.patient[members]
        size = problem.support(own, patient)
        unscored = int(np.sum(is_unscored & group & (cohort.split == split)))
        others = {baseline: each.of_samples(members) for baseline, each in trivial[split].items()}
        for name, found in estimate(metrics, own, patient, size).items():
            baselines = {
                baseline: measure(trivial_metrics[baseline][name], each)
                for baseline, each in others.items()
            }
            row = {"task": problem.name, "split": split, "metric": name + suffix, **found}
            row |= baseline_columns(baselines) | asdict(size) | {"unscored": unscored}
            if name in scoring.thresholded:
                row["threshold"] = threshold
            rows.append(cast(MetricRow, row))
    return rows


def for_resampling(problem: Problem, scores: Scores) -> PatientScores:
    """The ``problem``'s test ``scores`` with what ``compare`` needs to resample them."""
    samples = problem.samples["test"]
    subgroups = {name: members[samples.visit] for name, members in problem.subgroups.items()}
    return PatientScores(scores, samples.patient, subgroups)


def prediction_table(problem: Problem, scores: dict[str, Scores]) -> pa.Table:
    """The rows of ``predictions.parquet`` for the ``problem``'s ``scores`` by split."""
    tables = []
    for split, each in scores.items():
        samples = problem.samples[split]
        splits = np.full(len(samples), split)
        tables.append(score_table(problem.name, problem.labels.names, samples, each, splits))
    return pa.concat_tables(tables)


def score_table(
    task: str, labels: list[str], samples: Samples, scores: Scores, splits: Array
) -> pa.Table:
    """Each visit's labels from the likeliest down. Past 1,000: the top 100 and the true ones.

    Args:
        task: Its name.
        labels: Their names.
        samples: What was scored.
        scores: Theirs.
        splits: Each sample's.
    """
    visits = samples.inputs.cohort.visits
    if len(labels) > ALL_LABELS_UP_TO:
        scores = scores.where(scores.truth | (scores.rank < TOP))
    visit = samples.visit[scores.sample]
    columns = {
        "task": pa.repeat(task, len(visit)),
        "split": pa.array(splits, pa.string()).take(scores.sample),
        "patient": visits["patient"].take(visit),
        "visit": visits["visit"].take(visit),
        "label": pa.array(labels, pa.string()).take(scores.label),
        "score": scores.score,
        "truth": scores.truth,
    }
    return pa.table(columns)
