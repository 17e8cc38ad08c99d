"""`kgtool predict`: score patients with a finished run, and write the scores into the graph."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from kgtool.database import Database, connect
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError, require_choice
from kgtool.export.extension import UPCOMING, extend
from kgtool.export.folder import Export
from kgtool.export.records import all_patients
from kgtool.publishing import patient_link, write_metrics, write_scores
from kgtool.ragged import Array
from kgtool.stored import fingerprint, replacing
from kgtool.text_table import text_table
from kgtool.training.evaluation import score_table
from kgtool.training.problem import Problem
from kgtool.training.problem import predict as score
from kgtool.training.reloading import export_of, load_models
from kgtool.training.run import open_run
from kgtool.training.samples import samples_of
from kgtool.workspace import Home, Workspace

NEXT_VISIT_TASKS = ("diagnosis", "heart-failure")


@dataclass(frozen=True)
class Predicted:
    """``visits`` counts the predictions of each task."""

    path: Path
    patients: int
    visits: dict[str, int]
    link: BrowserLink

    @property
    def scores(self) -> pd.DataFrame:
        """task, split, patient, visit, label and score. The split is ``new`` or ``upcoming``."""
        return pd.read_parquet(self.path)

    def __str__(self) -> str:
        table = text_table(["task", "predictions"], self.visits.items())
        return f"Scored {self.patients:,} patients.\n\n{table}\n\nScores: {self.path}\n{self.link}"


def predict(
    patients: str | Iterable[str] = (),
    *,
    run: str | os.PathLike[str] | None = None,
    tasks: str | Iterable[str] = (),
    export: str | os.PathLike[str] | None = None,
    home: Home = None,
) -> Predicted:
    """Score the patients, by default all those that the run's export does not hold.

    Diagnosis and heart failure are also predicted for each living patient's upcoming visit.
    """
    workspace, opened = Workspace.at(home), open_run(run, home=home)
    trained, stored = opened.manifest["tasks"], export_of(opened, export, workspace)
    chosen = [require_choice("trained task", task, trained) for task in _listed(tasks) or trained]
    with connect(workspace) as db, db.exclusive():
        ids = _listed(patients) or _new_patients(db, stored)
        live, tables = extend(db, stored, ids), []
        for problem, objective in load_models(opened, chosen, live):
            samples = samples_of(
                problem.cohort,
                problem.task,
                np.flatnonzero(predictable(problem) & (problem.cohort.split == "test")),
            )
            upcoming = problem.cohort.flagged(UPCOMING)[samples.visit]
            scores = score(objective, samples, torch.device("cpu"))
            tables.append(
                score_table(problem, samples, scores, np.where(upcoming, UPCOMING, "new"))
            )
        table = pa.concat_tables(tables).drop_columns("truth")
        path = (
            workspace.folder("predictions")
            / f"{opened.manifest['id']}-{fingerprint([ids, chosen])[:8]}.parquet"
        )
        with replacing(path) as scratch:
            pq.write_table(table, scratch)
        write_metrics(db, opened)
        counts = write_scores(db, opened, path, chosen)
        return Predicted(path, len(ids), counts, patient_link(db, opened, "new"))


def predictable(problem: Problem) -> Array:
    """Which visits have what the task reads, whether or not their outcome is known."""
    cohort, task = problem.cohort, problem.task
    later, real = np.arange(len(cohort)) > cohort.first, ~cohort.flagged(UPCOMING)
    if problem.name == "medication":
        usable = later & (np.diff(cohort.diagnoses.ptr) > 0)
    elif problem.name in NEXT_VISIT_TASKS:
        usable = ~task.left_out.get("not the last visit of the window", ~later)
    else:
        usable = real & ~(cohort.died & (problem.name == "readmission"))
    return np.asarray(usable)


def _listed(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(dict.fromkeys(map(str, values)))


def _new_patients(db: Database, export: Export) -> list[str]:
    loaded = all_patients(db, export.manifest["dataset"])
    if new := sorted(set(loaded) - set(export.visits["patient"].to_pylist())):
        return new
    raise KgtoolError("The run's export holds every loaded patient. Name some, or load more.")
