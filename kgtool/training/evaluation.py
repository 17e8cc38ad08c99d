"""A model on the held-out splits: its metrics beside the baseline's, and its predictions."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch

from kgtool.models.counting import Frequency
from kgtool.models.model import Supervised
from kgtool.training.metrics import SCORING, Metric, measure
from kgtool.training.problem import Problem, predict
from kgtool.training.samples import Samples
from kgtool.training.scores import ALL_LABELS_UP_TO, TOP, PatientScores, Scores

HELD_OUT = ("validation", "test")


def held_out_scores(
    objective: Supervised, problem: Problem, device: torch.device
) -> dict[str, Scores]:
    return {split: predict(objective, problem.samples[split], device) for split in HELD_OUT}


def metric_rows(problem: Problem, scores: dict[str, Scores]) -> list[dict[str, Any]]:
    """One row per split and metric. Model and baseline each take a threshold from validation."""
    scoring, task = SCORING[problem.name], problem.task
    baseline = Supervised(Frequency(problem.target), task.output)
    both = scores, held_out_scores(baseline, problem, torch.device("cpu"))
    thresholds = [scoring.choose_threshold(each["validation"]) for each in both]
    rows = []
    for split in HELD_OUT:
        visit = problem.samples[split].visit
        groups = {f", {name}": members[visit] for name, members in task.subgroups.items()}
        for suffix, members in {"": np.ones(len(visit), bool), **groups}.items():
            ours, floor = (
                _measure_all(scoring.metrics(threshold), each[split].of_samples(members))
                for each, threshold in zip(both, thresholds, strict=True)
            )
            counts = {
                "samples": int(members.sum()),
                "prevalence": _prevalence(problem, visit[members]),
            }
            rows += [
                {"task": problem.name, "split": split, "metric": name + suffix, "value": value}
                | {"frequency": floor[name], **counts}
                | ({"threshold": thresholds[0]} if name in scoring.thresholded else {})
                for name, value in ours.items()
            ]
    return rows


def _measure_all(metrics: dict[str, Metric], scores: Scores) -> dict[str, float | None]:
    return {name: measure(metric, scores) for name, metric in metrics.items()}


def _prevalence(problem: Problem, visit: np.ndarray) -> float | None:
    """The share of true labels or, among classes, of the commonest."""
    if not len(visit):
        return None
    shares = problem.task.truth[visit].sum(axis=0) / len(visit)
    return float(shares.max() if problem.task.output == "multiclass" else shares.mean())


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
