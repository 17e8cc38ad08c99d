"""Metrics over resamples of the test patients."""

from dataclasses import dataclass

import numpy as np

from kgtool.ragged import Array
from kgtool.training.metrics import SCORING
from kgtool.training.run import Run
from kgtool.training.scores import PatientScores

RESAMPLES = 1000
_AT_ONCE = 200


@dataclass(frozen=True)
class Estimate:
    """A metric of each seed, and its mean over seeds in each resample."""

    seeds: Array
    resampled: Array


def draw_patients(splits: Array) -> Array:
    """``[1 + resamples, patients]``: how often each is drawn. The first row is the split as it is.

    All models share the draws, so that their differences are paired.
    """
    test = np.flatnonzero(splits == "test")
    draws = np.zeros((1 + RESAMPLES, len(splits)), np.uint8)
    draws[0, test], rng = 1, np.random.default_rng(0)
    for row in draws[1:]:
        row[test] = np.bincount(rng.choice(len(test), len(test)), minlength=len(test))
    return draws


def estimates(runs: list[Run], task: str, draws: Array) -> dict[str, Estimate]:
    """Every metric of a task, over one run per seed."""
    found = [_resample(run, task, draws) for run in runs]
    values = {name: np.stack([each[name] for each in found]) for name in found[0]}
    return {name: Estimate(v[:, 0], v[:, 1:].mean(0)) for name, v in values.items()}


def interval(resampled: Array) -> tuple[float | None, float | None]:
    """The central 95% of the resamples that define the metric, if most do."""
    defined = resampled[~np.isnan(resampled)]
    if 2 * len(defined) < len(resampled):
        return None, None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


def _resample(run: Run, task: str, draws: Array) -> dict[str, Array]:
    stored = PatientScores.load(run.path / f"{task}.scores.safetensors")
    rows = [row for row in run.manifest["metrics"] if row["task"] == task]
    metrics = SCORING[task].metrics(next((r["threshold"] for r in rows if "threshold" in r), None))
    groups = {f", {name}": members for name, members in stored.subgroups.items()}
    found = {}
    for suffix, members in {"": np.ones(len(stored.patient), bool), **groups}.items():
        scores, patient = stored.scores.of_samples(members), stored.patient[members]
        weights = np.array_split(draws[:, patient], len(draws) // _AT_ONCE)
        for name, metric in metrics.items():
            values = [metric(scores, weight.astype(np.float64)) for weight in weights]
            found[name + suffix] = np.concatenate(values)
    return found
