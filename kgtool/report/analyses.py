"""What a report says of one task beyond its metrics: from the test split, and in aggregate only."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from kgtool.explanation.attribution import token_table
from kgtool.explanation.context import named
from kgtool.models.batch import Batch
from kgtool.models.model import Supervised
from kgtool.models.occlusion import copy_visits
from kgtool.ragged import Array
from kgtool.report import charts
from kgtool.report.charts import Chart
from kgtool.training.metrics import SCORING, measure
from kgtool.training.problem import Problem
from kgtool.training.scores import Scores

SMALLEST_GROUP = 10  # patients; a smaller one might be recognised
MOST_SAMPLES = 512
HORIZONS = (7, 15, 30, 60, 90, 180, 365, 730)
REMOVED = (0, 25, 50, 75, 100)  # percent


class Analysis:
    """Where the model has to run again, it runs on ``MOST_SAMPLES`` random test samples."""

    def __init__(self, problem: Problem, objective: Supervised, scores: Scores) -> None:
        self.problem, self.objective, self.scores = problem, objective, scores
        self.samples, self.headline = problem.samples["test"], SCORING[problem.name].headline
        rows = np.sort(np.random.default_rng(0).permutation(len(self.samples))[:MOST_SAMPLES])
        self.batch, self.truth = self.samples.batch(rows), self.samples.truth(rows)
        self.tokens = token_table(objective.model, self.batch.visits)
        ids = np.asarray(problem.cohort.export.visits["visit"])
        self.visit_ids: Array = ids[self.samples.visits_read(rows)]

    def curves(self) -> list[Chart]:
        """ROC, precision-recall and calibration, over all the scores of those samples."""
        score, truth = self._scored(self.batch).flatten().numpy(), self.truth.flatten().numpy()
        if truth.min() == truth.max():
            return []
        false, true, _ = roc_curve(truth, score)
        precision, recall, _ = precision_recall_curve(truth, score)
        binary = self.problem.task.output == "binary"
        bins = min(10, max(len(score) // SMALLEST_GROUP, 1))
        observed, predicted = calibration_curve(
            truth, score, n_bins=bins, strategy="quantile" if binary else "uniform"
        )
        return [
            charts.lines(
                "ROC",
                "false positive rate",
                "true positive rate",
                {"": (false, true)},
                diagonal=True,
            ),
            charts.lines("Precision and recall", "recall", "precision", {"": (recall, precision)}),
            charts.lines(
                "Calibration",
                "predicted",
                "observed",
                {"": (predicted, observed)},
                diagonal=True,
                marker="o",
            ),
        ]

    def by_horizon(self) -> list[Chart]:
        """How well the one trained score ranks readmissions within other horizons."""
        if self.problem.name != "readmission":
            return []
        values = []
        for days in HORIZONS:
            other = replace(
                self.problem, settings=replace(self.problem.settings, horizon_days=days)
            )
            truth = other.task.truth[self.samples.visit].toarray()[:, 0]
            values.append(self._measure(replace(self.scores, truth=truth)))
        return [
            charts.lines(
                "Readmission by horizon",
                "days",
                self.headline,
                {"": (HORIZONS, values)},
                marker="o",
            )
        ]

    def subgroups(self) -> list[dict[str, Any]]:
        visits, task = self.problem.cohort.export.visits.take(self.samples.visit), self.problem.task
        age, sex = np.asarray(visits["age"], float), np.asarray(visits["sex"])
        groups = {name: members[self.samples.visit] for name, members in task.subgroups.items()}
        if "new onset" in groups:
            groups["known disease"] = ~groups["new onset"]
        groups |= {
            "age under 50": age < 50,
            "age 50 to 69": (age >= 50) & (age < 70),
            "age 70 and over": age >= 70,
        }
        groups |= {"female": sex == "F", "male": sex == "M"}
        rows = []
        for name, members in groups.items():
            patients = len(set(self.problem.cohort.patient[self.samples.visit[members]]))
            if patients:
                value = self._measure(self.scores.of_samples(members))
                rows.append(
                    {
                        "name": name,
                        "shown": patients >= SMALLEST_GROUP,
                        "patients": patients,
                        "samples": int(members.sum()),
                        "value": value,
                    }
                )
        return rows

    def decay(self) -> list[Chart]:
        """The headline metric as tokens are taken out, at random or the most attended first."""
        tokens, draw = self.tokens, np.random.default_rng(0).random(len(self.tokens))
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
        """Each category's share of attention beside its share of tokens. A token that is in notes
        of several categories counts for each in equal parts."""
        tokens = self.tokens.query("modality == 'notes'").dropna(subset="attention")
        tokens = (
            named(tokens, self.problem.cohort.export.graph)
            .drop(columns="category")
            .reset_index(names="token")
        )
        keys = ["visit", "key", "negated"]
        found = tokens.assign(visit=self.visit_ids[tokens["visit"]]).merge(
            mentions[[*keys, "category"]].drop_duplicates(), on=keys
        )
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
        return self._measure(
            Scores.of(self._scored(replace(self.batch, visits=visits)), self.truth)
        )

    @torch.no_grad()
    def _scored(self, batch: Batch) -> torch.Tensor:
        return self.objective.probabilities(batch)

    def _measure(self, scores: Scores) -> float | None:
        return measure(SCORING[self.problem.name].plain[self.headline], scores)
