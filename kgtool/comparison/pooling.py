"""The test scores of one seed's folds as one set. A single run is the one fold of its split."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import Support, resample, support
from kgtool.evaluation.metrics import RANK_SAMPLES, SCORINGS, Metric, Scoring
from kgtool.evaluation.scores import PatientScores, Scores
from kgtool.ragged import Array
from kgtool.runs.run import Run


@dataclass(frozen=True)
class Pooled:
    """A task's test scores over the folds.

    Attributes:
        stored: The scores as they are.
        percentile: Each one's among those of its label in its fold, if there are several folds. A
            fold with more events trains on fewer and scores lower, so that ranking the scores
            themselves would put even a constant model far below chance.
        predicted: Whether each is above its own fold's threshold.
        scoring: The metrics.
        labels: How many there are in all folds.
        classes: Whether they exclude each other.
    """

    stored: PatientScores
    percentile: Array | None
    predicted: Array | None
    scoring: Scoring
    labels: int
    classes: bool

    @classmethod
    def of(cls, folds: list[Run], task: str) -> "Pooled":
        """Those of a ``task``. The ``folds`` may have different labels, which go by their names."""
        records = [run.manifest["tasks"][task] for run in folds]
        if len({record["scoring"] for record in records}) > 1:
            raise KgtoolError(f"The folds differ in the kind of {task}'s labels. Ask for fewer.")
        parts = [PatientScores.load(run.path / f"{task}.scores.safetensors") for run in folds]
        names = dict.fromkeys(name for record in records for name in record["labels"])
        column = {name: number for number, name in enumerate(names)}
        scores = []
        samples = 0
        for part, record in zip(parts, records, strict=True):
            label = np.array([column[name] for name in record["labels"]])[part.scores.label]
            scores.append(replace(part.scores, sample=part.scores.sample + samples, label=label))
            samples += len(part.patient)
        thresholds = [record["thresholds"]["model"] for record in records]
        predicted = None
        if None not in thresholds:
            predicted = np.concatenate(
                [s.score > t for s, t in zip(scores, thresholds, strict=True)]
            )
        patient = np.concatenate([part.patient for part in parts])
        subgroups = {
            name: np.concatenate([part.subgroups[name] for part in parts])
            for name in parts[0].subgroups
        }
        scoring = records[0]["scoring"]
        stored = PatientScores(Scores.join(scores), patient, subgroups)
        percentile = None
        if len(folds) > 1 and not SCORINGS[scoring].ranks_labels:
            percentile = np.concatenate([_percentiles(each) for each in scores])
        return cls(
            stored, percentile, predicted, SCORINGS[scoring], len(names), scoring == "classes"
        )

    def resampled(self) -> dict[str, Array]:
        """Each metric of each subgroup on the samples as they are, and then on every resample."""
        views = {"stored": self.stored.scores}
        metrics: dict[str, dict[str, Metric]] = {"stored": self.scoring.metrics(None)}
        if self.percentile is not None:
            views["ranked"] = replace(self.stored.scores, score=self.percentile)
            ranking = RANK_SAMPLES & metrics["stored"].keys()
            metrics["ranked"] = {name: metrics["stored"].pop(name) for name in ranking}
        if self.predicted is not None:
            views["decided"] = replace(self.stored.scores, score=self.predicted)
            at_half = self.scoring.metrics(0.5)
            metrics["decided"] = {name: at_half[name] for name in self.scoring.thresholded}
        found: dict[str, Array] = {}
        for (suffix, members), view in product(self._groups().items(), views):
            scores = views[view].of_samples(members)
            values = resample(metrics[view], scores, self.stored.patient[members])
            found |= {name + suffix: each for name, each in values.items()}
        return found

    def support(self, metric: str) -> Support:
        """What a ``metric``, with any subgroup after its name, rests on."""
        _, comma, subgroup = metric.partition(", ")
        members = self._groups()[comma + subgroup]
        scores = self.stored.scores.of_samples(members)
        return support(scores, self.stored.patient[members], self.labels, classes=self.classes)

    def _groups(self) -> dict[str, Array]:
        groups = {f", {name}": members for name, members in self.stored.subgroups.items()}
        return {"": np.ones(len(self.stored.patient), bool), **groups}


def _percentiles(scores: Scores) -> Array:
    by_label = pd.Series(scores.score).groupby(scores.label)
    return np.asarray((by_label.rank() - 0.5) / by_label.transform("size"))
