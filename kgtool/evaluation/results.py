"""A model on the held-out splits: its metrics beside the baselines', and its predictions."""

from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from kgtool.data.samples import Samples
from kgtool.evaluation.bootstrap import baseline_columns, estimate
from kgtool.evaluation.metrics import measure
from kgtool.evaluation.problem import Problem, predict
from kgtool.evaluation.scores import ALL_LABELS_UP_TO, TOP, PatientScores, Scores
from kgtool.evaluation.trivial import trivial_scores
from kgtool.models.model import Supervised

HELD_OUT = ("validation", "test")


def held_out_scores(
    objective: Supervised, problem: Problem, device: torch.device
) -> dict[str, Scores]:
    return {split: predict(objective, problem.samples[split], device) for split in HELD_OUT}


def metric_rows(problem: Problem, scores: dict[str, Scores]) -> list[dict[str, Any]]:
    """One row per split and metric. Model and baselines each take a threshold from validation."""
    task, cohort, scoring = problem.task, problem.cohort, problem.scoring
    trivial = {split: trivial_scores(problem, split) for split in HELD_OUT}
    threshold = scoring.choose_threshold(scores["validation"])
    metrics = scoring.metrics(threshold)
    trivial_metrics = {
        baseline: scoring.metrics(scoring.choose_threshold(validation))
        for baseline, validation in trivial["validation"].items()
    }
    groups = {"": np.ones(len(cohort), bool)}
    groups |= {f", {name}": members for name, members in task.subgroups.items()}
    rows = []
    for split, (suffix, group) in product(HELD_OUT, groups.items()):
        visit = problem.samples[split].visit
        members = group[visit]
        own = scores[split].of_samples(members)
        patient = cohort.patient[visit[members]]
        size = problem.support(own, patient)
        unscored = task.asked & ~task.eligible & group & (cohort.split == split)
        others = {baseline: each.of_samples(members) for baseline, each in trivial[split].items()}
        for name, found in estimate(metrics, own, patient, size).items():
            baselines = {
                baseline: measure(trivial_metrics[baseline][name], each)
                for baseline, each in others.items()
            }
            row = {"task": problem.name, "split": split, "metric": name + suffix, **found}
            row |= baseline_columns(baselines) | asdict(size) | {"unscored": int(unscored.sum())}
            if name in scoring.thresholded:
                row["threshold"] = threshold
            rows.append(row)
    return rows


def for_resampling(problem: Problem, scores: Scores) -> PatientScores:
    visit = problem.samples["test"].visit
    subgroups = {name: members[visit] for name, members in problem.task.subgroups.items()}
    return PatientScores(scores, problem.cohort.patient[visit], subgroups)


def prediction_table(problem: Problem, scores: dict[str, Scores]) -> pa.Table:
    tables = []
    for split, each in scores.items():
        samples = problem.samples[split]
        tables.append(score_table(problem, samples, each, np.full(len(samples), split)))
    return pa.concat_tables(tables)


def score_table(problem: Problem, samples: Samples, scores: Scores, splits: np.ndarray) -> pa.Table:
    """Each visit's labels from the likeliest down. Past 1,000: the top 100 and the true ones."""
    visits, labels = problem.cohort.export.visits, problem.task.labels
    if len(labels) > ALL_LABELS_UP_TO:
        scores = scores.where(scores.truth | (scores.rank < TOP))
    visit = samples.visit[scores.sample]
    columns = {
        "task": pa.repeat(problem.name, len(visit)),
        "split": pa.array(splits, pa.string()).take(scores.sample),
        "patient": visits["patient"].take(visit),
        "visit": visits["visit"].take(visit),
        "label": pa.array(labels).take(scores.label),
        "score": scores.score,
        "truth": scores.truth,
    }
    return pa.table(columns)
