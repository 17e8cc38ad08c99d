"""The test scores of one seed's folds as one set. A single run is the one fold of its split."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import Support, resample, support
from kgtool.evaluation.metrics import SCORINGS, Scoring
from kgtool.evaluation.scores import PatientScores, Scores
from kgtool.ragged import Array
from kgtool.runs.run import Run


@dataclass(frozen=True)
class Pooled:
    """The ``stored`` scores, with whether each is ``predicted`` by its own fold's threshold."""

    stored: PatientScores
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
        return cls(stored, predicted, SCORINGS[scoring], len(names), classes=scoring == "classes")

    def resampled(self) -> dict[str, Array]:
        """Each metric of each subgroup on the samples as they are, and then on every resample."""
        scores = self.stored.scores
        metrics = self.scoring.metrics(None)
        found: dict[str, Array] = {}
        for suffix, members in self._groups().items():
            patient = self.stored.patient[members]
            values = resample(metrics, scores.of_samples(members), patient)
            if self.predicted is not None and self.scoring.thresholded:
                decided = replace(scores, score=self.predicted).of_samples(members)
                own = {n: partial(m, threshold=0.5) for n, m in self.scoring.thresholded.items()}
                values |= resample(dict(own), decided, patient)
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
