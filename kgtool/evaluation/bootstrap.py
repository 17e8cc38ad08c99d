"""What a score rests on: its events, its baselines, and its spread over resamples of patients."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from kgtool.evaluation import FEWEST_EVENTS, FEWEST_PATIENTS
from kgtool.evaluation.metrics import Metric
from kgtool.evaluation.scores import Scores
from kgtool.ragged import Array, in_parts

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Support:
    """The size of a set of samples.

    ``events`` are the true labels or, among classes, the samples outside the commonest one. There
    are ``too_few`` for a score if they or their opposites are under 10, or from under 5 patients.
    ``prevalence`` is the share of true labels or of the commonest class.
    """

    samples: int
    patients: int
    events: int
    prevalence: float | None
    too_few: bool


def support(scores: Scores, patient: Array, labels: int, *, classes: bool = False) -> Support:
    """Count the ``scores``, given each sample's ``patient`` and the number of ``labels``.

    With ``classes``, each sample has exactly one of those.
    """
    samples = len(patient)
    if not samples:
        return Support(0, 0, 0, None, too_few=True)
    if classes:
        commonest = np.bincount(scores.label[scores.truth]).argmax()
        events = scores.per_sample(scores.truth & (scores.label != commonest))
        others = 1 - events
        prevalence = others.mean()
    else:
        events = scores.per_sample(scores.truth)
        others = labels - events
        prevalence = events.mean() / labels
    too_few = any(
        counts.sum() < FEWEST_EVENTS or len(np.unique(patient[counts > 0])) < FEWEST_PATIENTS
        for counts in ([events] if classes else [events, others])
    )
    return Support(samples, len(np.unique(patient)), int(events.sum()), float(prevalence), too_few)


def resample(metrics: dict[str, Metric], scores: Scores, patient: Array) -> dict[str, Array]:
    """Each of the ``metrics`` on the ``scores`` as they are, and then on every resample.

    ``patient`` is each sample's. Equal samples get equal draws, so differences are paired.
    """
    patients, column = np.unique(patient, return_inverse=True)
    values: dict[str, list[Array]] = {name: [] for name in metrics}
    for draws in in_parts(_draws(len(patients)), max(_WEIGHTS_AT_ONCE // max(len(patient), 1), 1)):
        weight = draws[:, column].astype(np.float64, order="F")  # as sparse products read it
        for name, metric in metrics.items():
            values[name].append(metric(scores, weight))
    return {name: np.concatenate(parts) for name, parts in values.items()}


def interval(resampled: Array) -> tuple[float | None, float | None]:
    """The central 95% of the ``resampled`` values that are defined, if most are."""
    numbers = resampled[~np.isnan(resampled)]
    if 2 * len(numbers) < len(resampled):
        return None, None
    low, high = np.percentile(numbers, [2.5, 97.5])
    return float(low), float(high)


def estimate(
    metrics: dict[str, Metric], scores: Scores, patient: Array, size: Support
) -> dict[str, dict[str, float | None]]:
    """Each metric's ``value`` and, unless the ``size`` is too small, its ``low`` and ``high``.

    Args:
        metrics: By name.
        scores: Those of the samples.
        patient: Each sample's, since patients are what is resampled.
        size: How many events and samples there are.
    """
    found = {}
    for name, values in resample(metrics, scores, patient).items():
        low, high = (None, None) if size.too_few else interval(values[1:])
        found[name] = {"value": defined(values[0]), "low": low, "high": high}
    return found


def baseline_columns(values: dict[str, float | None], *, loss: bool = False) -> dict[str, Any]:
    """The ``values`` of the trivial baselines, and the highest; of a ``loss``, the lowest."""
    strongest = (min if loss else max)(values, key=lambda name: round(values[name] or 0, 9))
    each = {name.replace("-", "_"): value for name, value in values.items()}
    return {"baseline": values[strongest], "baseline_name": strongest, **each}


def defined(value: float) -> float | None:
    """The ``value``, with ``None`` for NaN."""
    return None if np.isnan(value) else float(value)


@lru_cache(maxsize=4)
def _draws(patients: int) -> Array:
    """``[1 + resamples, patients]``: how often each is drawn. The first row has each once."""
    draws = np.ones((1 + RESAMPLES, patients), np.uint8)
    rng = np.random.default_rng(0)
    for row in draws[1:] if patients else ():
        row[:] = np.bincount(rng.integers(patients, size=patients), minlength=patients)
    return draws
