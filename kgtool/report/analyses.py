"""What a report says of one task beyond its metrics: from the test split, and in aggregate only."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from kgtool.evaluation.bootstrap import estimate
from kgtool.evaluation.metrics import measure
from kgtool.evaluation.predictor import Predictor
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.scores import Scores
from kgtool.explanation.attribution import token_table
from kgtool.explanation.context import named
from kgtool.models.occlusion import copy_visits
from kgtool.ragged import Array
from kgtool.report import charts
from kgtool.report.charts import Chart
from kgtool.report.curves import SMALLEST_GROUP, curves

MOST_SAMPLES = 512
HORIZONS = (7, 15, 30, 60, 90, 180, 365, 730)
REMOVED = (0, 25, 50, 75, 100)  # percent


class Analysis:
    """Where the model has to run again, it runs on ``MOST_SAMPLES`` random test samples.

    Args:
        problem: The task on the run's export.
        predictor: Its trained model.
        scores: Those of the whole test split.
    """

    def __init__(self, problem: Problem, predictor: Predictor, scores: Scores) -> None:
        self.problem = problem
        self.predictor = predictor
        self.scores = scores
        self.samples = problem.samples["test"]
        self.headline = problem.scoring.headline
        self.patient = self.samples.patient
        rows = np.sort(np.random.default_rng(0).permutation(len(self.samples))[:MOST_SAMPLES])
        self.batch = self.samples.batch(rows)
        self.truth = self.samples.truth(rows)
        self.batch_patient: Array = self.patient[rows]
        self.tokens = token_table(predictor.estimator, self.batch.visits)
        ids = np.asarray(problem.cohort.visits["visit"])
        self.visit_ids: Array = ids[self.samples.visits_read(rows)]

    @property
    def too_few(self) -> bool:
        """Whether the test split has too few events for a score."""
        return self.problem.support(self.scores, self.patient).too_few

    def curves(self) -> list[Chart]:
        """ROC, precision-recall and calibration, over all the scores of those samples."""
        labels = self.truth.size(1)
        return curves(
            self.predictor.probabilities(self.batch).flatten().numpy(),
            self.truth.flatten().numpy(),
            np.repeat(self.batch_patient, labels),
            binary=labels == 1,
        )

    def by_horizon(self) -> list[Chart]:
        """How well the one trained score ranks the outcome within other horizons."""
        task = self.problem.task
        if task.horizon is None or self.truth.size(1) > 1:
            return []
        values = []
        for days in HORIZONS:
            other = task.model_copy(update={"horizon_days": days}).labels(self.problem.cohort)
            scores = replace(self.scores, truth=other.truth[self.samples.point].toarray()[:, 0])
            too_few = self.problem.support(scores, self.patient).too_few
            values.append(None if too_few else self._measure(scores))
        title = f"{task.name.capitalize()} by horizon"
        return [charts.lines(title, "days", self.headline, {"": (HORIZONS, values)}, marker="o")]

    def subgroups(self) -> list[dict[str, Any]]:
        visits = self.problem.cohort.visits.select(["age", "sex"]).take(self.samples.visit)
        age = np.asarray(visits["age"], float)
        sex = np.asarray(visits["sex"])
        own = self.problem.subgroups | self.problem.labels.strata
        groups = {name: members[self.samples.point] for name, members in own.items()}
        groups |= {
            "age under 50": age < 50,
            "age 50 to 69": (age >= 50) & (age < 70),
            "age 70 and over": age >= 70,
        }
        groups |= {"female": sex == "F", "male": sex == "M"}
        rows = []
        for name, members in groups.items():
            if members.any():
                scores = self.scores.of_samples(members)
                patient = self.patient[members]
                size = self.problem.support(scores, patient)
                metric = {name: self.problem.scoring.plain[self.headline]}
                rows.append(
                    {"name": name, **asdict(size), **estimate(metric, scores, patient, size)[name]}
                )
        return rows

    def decay(self) -> list[Chart]:
        """The headline metric as tokens are taken out, at random or the most attended first."""
        tokens = self.tokens
        if tokens.empty:
            return []
        draw = np.random.default_rng(0).random(len(tokens))
        ranks = {
            f"{name}, at random": np.where(tokens["modality"] == name, draw, 2)
            for name in tokens["modality"].unique()
        }
        if tokens["attention"].notna().any():
            ranks["all, at random"] = draw
            ranks["all, most attended first"] = (
                tokens["attention"].rank(ascending=False, pct=True).to_numpy()
            )
        series = {
            name: (REMOVED, [self._without(rank <= share / 100) for share in REMOVED])
            for name, rank in ranks.items()
        }
        return [
            charts.lines(
                "Decay as tokens are removed", "percent removed", self.headline, series, marker="o"
            )
        ]

    def entropy(self) -> list[Chart]:
        """How evenly CLS spreads its attention over a visit's tokens, beside a uniform spread."""
        tokens = self.tokens.dropna(subset="attention")
        if tokens.empty:
            return []
        bags = [tokens["modality"], tokens["visit"]]
        share = tokens["attention"] / tokens["attention"].groupby(bags).transform("sum")
        entropy = (
            (-share * np.log(share.clip(lower=1e-30)))
            .groupby(bags)
            .sum()
            .groupby("modality")
            .mean()
        )
        uniform = share.groupby(bags).size().map(np.log).groupby("modality").mean()
        return [
            charts.bars(
                "Attention entropy",
                "nats",
                entropy.index.tolist(),
                {"model": entropy.tolist(), "uniform": uniform.tolist()},
            )
        ]

    def by_note_category(self, mentions: pd.DataFrame) -> list[Chart]:
        """Each note category's share of attention beside its share of tokens, by ``mentions``.

        A token that is in notes of several categories counts for each in equal parts.
        """
        tokens = self.tokens.query("modality == 'notes'").dropna(subset="attention")
        tokens = (
            named(tokens, self.problem.inputs.model_graph.graph)
            .drop(columns="category")
            .reset_index(names="token")
        )
        keys = ["visit", "key", "negated"]
        found = tokens.assign(visit=self.visit_ids[tokens["visit"]]).merge(
            mentions[[*keys, "category"]].drop_duplicates(), on=keys
        )
        visits = self.problem.cohort.visits.select(["visit", "patient"]).to_pandas()
        patients = found.merge(visits, on="visit").groupby("category")["patient"].nunique()
        found = found[found["category"].map(patients) >= SMALLEST_GROUP]
        if found.empty:
            return []
        part = 1 / found.groupby("token")["token"].transform("size")
        totals = (
            pd.DataFrame({"attention": found["attention"] * part, "tokens": part})
            .groupby(found["category"])
            .sum()
        )
        shares = (100 * totals / totals.sum()).nlargest(10, "tokens")
        return [
            charts.bars(
                "Attention by note category",
                "percent",
                shares.index.tolist(),
                {name: shares[name].tolist() for name in shares.columns},
            )
        ]

    def _without(self, removed: Array) -> float | None:
        pairs = np.stack([self.tokens["visit"][removed], np.flatnonzero(removed)], 1)
        visits = copy_visits(self.batch.visits, np.arange(len(self.batch.visits)), pairs)
        score = self.predictor.probabilities(replace(self.batch, visits=visits))
        return self._measure(Scores.of(score, self.truth, prune=self.problem.scoring.ranks_labels))

    def _measure(self, scores: Scores) -> float | None:
        return measure(self.problem.scoring.plain[self.headline], scores)
