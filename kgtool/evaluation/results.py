"""Scores on the held-out splits as a run stores them: metrics beside the baselines', and rows."""

from dataclasses import asdict
from typing import cast

import numpy as np
import pyarrow as pa

from kgtool.data.samples import Samples
from kgtool.data.visits import FAR_FUTURE
from kgtool.evaluation import BRIER, MEAN_PREDICTION, SLOPE
from kgtool.evaluation.bootstrap import baseline_columns, estimate
from kgtool.evaluation.metrics import measure
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.scores import ALL_LABELS_UP_TO, TOP, PatientScores, Scores
from kgtool.evaluation.trivial import trivial_scores
from kgtool.ragged import Array

HELD_OUT = ("validation", "test")
MODEL = "model"
Thresholds = dict[str, float | None]


def choose_thresholds(problem: Problem, validation: Scores) -> Thresholds:
    """That of the ``problem``'s model, from its ``validation`` scores, and of each baseline."""
    scores = {MODEL: validation} | trivial_scores(problem, "validation")
    return {name: problem.scoring.choose_threshold(each) for name, each in scores.items()}


def metric_rows(
    problem: Problem, split: str, scores: Scores, thresholds: Thresholds
) -> list[MetricRow]:
    """One row per metric and subgroup.

    Args:
        problem: The task.
        split: That of the samples.
        scores: The model's.
        thresholds: As ``choose_thresholds`` gave them in training.
    """
    question = problem.question
    scoring = problem.scoring
    samples = problem.samples[split]
    trivial = trivial_scores(problem, split)
    metrics = {name: scoring.metrics(thresholds.get(name)) for name in (MODEL, *trivial)}
    groups = {"": np.ones(len(question), bool)}
    groups |= {f", {name}": members for name, members in problem.subgroups.items()}
    is_unscored = question.asked & ~question.eligible & (question.split == split)
    rows = []
    for suffix, group in groups.items():
        members = group[samples.point]
        own = scores.of_samples(members)
        patient = samples.patient[members]
        size = problem.support(own, patient)
        counts = asdict(size) | {"unscored": int(np.sum(is_unscored & group))}
        others = {baseline: each.of_samples(members) for baseline, each in trivial.items()}
        for name, found in estimate(metrics[MODEL], own, patient, size).items():
            baselines: dict[str, float | None] = dict.fromkeys(others)
            if name not in (SLOPE, MEAN_PREDICTION):  # those have an ideal value, and no rival
                baselines = {key: measure(metrics[key][name], each) for key, each in others.items()}
            row = {"task": problem.name, "split": split, "metric": name + suffix, **found}
            row |= baseline_columns(baselines, loss=name == BRIER) | counts
            if name in scoring.thresholded:
                row["threshold"] = thresholds[MODEL]
            rows.append(cast(MetricRow, row))
    return rows


def for_resampling(problem: Problem, scores: Scores) -> PatientScores:
    """The ``problem``'s test ``scores`` with what ``compare`` needs to resample them."""
    samples = problem.samples["test"]
    subgroups = {name: members[samples.point] for name, members in problem.subgroups.items()}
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
    cohort = samples.inputs.cohort
    visits = cohort.visits
    if len(labels) > ALL_LABELS_UP_TO:
        scores = scores.where(scores.truth | (scores.rank < TOP))
    visit = samples.visit[scores.sample]
    time = samples.time[scores.sample]
    is_made_up = (time >= FAR_FUTURE) | np.asarray(visits["admitted"].is_null())[visit]
    columns = {
        "task": pa.repeat(task, len(visit)),
        "split": pa.array(splits, pa.string()).take(scores.sample),
        "patient": visits["patient"].take(visit),
        "visit": visits["visit"].take(visit),
        "label": pa.array(labels, pa.string()).take(scores.label),
        "score": scores.score,
        "truth": scores.truth,
        "prediction_time": pa.array(time, pa.timestamp("s"), mask=is_made_up),
    }
    return pa.table(columns)
