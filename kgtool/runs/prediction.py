"""`kgtool predict`: score patients with a finished run, and write the scores into the graph."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from kgtool.cypher import statement
from kgtool.data.export import Export
from kgtool.data.samples import samples_of
from kgtool.database import Database, connect
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError, require_choice
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.problem import predict as score
from kgtool.evaluation.results import score_table
from kgtool.export.extension import UPCOMING, current_records, extend
from kgtool.export.provenance import missing_inputs
from kgtool.export.records import all_patients, changed_patients
from kgtool.ragged import Array
from kgtool.runs.publishing import patient_link, write_metrics, write_scores
from kgtool.runs.reloading import export_of, load_models, require_same_scores
from kgtool.runs.run import open_run
from kgtool.stored import fingerprint, replacing
from kgtool.text_table import text_table
from kgtool.workspace import Home, Workspace

NEXT_VISIT_TASKS = ("diagnosis", "heart-failure")


@dataclass(frozen=True)
class Predicted:
    """``visits`` counts the predictions of each task, and ``notices`` belong beside them."""

    path: Path
    patients: int
    visits: dict[str, int]
    link: BrowserLink
    notices: list[str]

    @property
    def scores(self) -> pd.DataFrame:
        """task, split, patient, visit, label and score.

        The split is the patient's in the run's export, ``new`` if it lacks them, or ``upcoming``.
        """
        return pd.read_parquet(self.path)

    def __str__(self) -> str:
        table = text_table(["task", "predictions"], self.visits.items())
        summary = "\n".join([f"Scored {self.patients:,} patients.", *self.notices])
        return f"{summary}\n\n{table}\n\nScores: {self.path}\n{self.link}"


def predict(
    patients: str | Iterable[str] = (),
    *,
    run: str | os.PathLike[str] | None = None,
    tasks: str | Iterable[str] = (),
    export: str | os.PathLike[str] | None = None,
    home: Home = None,
) -> Predicted:
    """Score patients as the graph has them now, and write the scores into it.

    Diagnosis and heart failure are also predicted for each living patient's upcoming visit.

    Args:
        patients: Their ids. By default, all who have a visit that the run's export lacks.
        run: Its folder or name. By default, the latest.
        tasks: By default, all of the run's.
        export: The run's export, if it has been moved.
        home: The workspace.
    """
    workspace, opened = Workspace.at(home), open_run(run, home=home)
    trained, stored = opened.manifest["tasks"], export_of(opened, export, workspace)
    chosen = [require_choice("trained task", task, trained) for task in _listed(tasks) or trained]
    require_same_scores(opened, chosen, stored)
    with connect(workspace) as db, db.exclusive():
        ids = _listed(patients) or _new_patients(db, stored)
        with_notes = opened.reads_notes(chosen)
        records = current_records(db, stored, ids, with_notes=with_notes)
        notices = list(missing_inputs(stored, records.visits, with_notes=with_notes))
        live = extend(db, stored, records)
        splits = _own_splits(stored, live)
        tables = []
        for problem, objective in load_models(opened, chosen, live):
            samples = samples_of(
                problem.cohort,
                problem.task,
                np.flatnonzero(predictable(problem) & (problem.cohort.split == "test")),
            )
            upcoming = problem.cohort.flagged(UPCOMING)[samples.visit]
            scores = score(objective, samples, torch.device("cpu"))
            split = np.where(upcoming, UPCOMING, splits[samples.visit])
            tables.append(score_table(problem, samples, scores, split))
        table = pa.concat_tables(tables).drop_columns("truth")
        path = (
            workspace.folder("predictions")
            / f"{opened.manifest['id']}-{fingerprint([ids, chosen])[:8]}.parquet"
        )
        with replacing(path) as scratch:
            pq.write_table(table, scratch)
        write_metrics(db, opened)
        own = {"run": opened.manifest["id"], "dataset": stored.manifest["dataset"], "tasks": chosen}
        db.write_batches(statement("publish/drop_upcoming"), ids, size=2000, **own)
        counts, _ = write_scores(db, opened, path, chosen)
        scored = set(table["patient"].unique().to_pylist())
        shown = next((id_ for id_ in ids if id_ in scored), ids[0])
        if len(scored) < len(ids):
            notices.append(
                f"{len(ids) - len(scored):,} more have no visit that these tasks can predict."
            )
        return Predicted(path, len(scored), counts, patient_link(db, opened, shown), notices)


def predictable(problem: Problem) -> Array:
    """Which visits have what the task reads, whether or not their outcome is known."""
    cohort, task = problem.cohort, problem.task
    later, real = np.arange(len(cohort)) > cohort.first, ~cohort.flagged(UPCOMING)
    if problem.name == "medication":
        usable = later & (np.diff(cohort.diagnoses.ptr) > 0)
    elif problem.name in NEXT_VISIT_TASKS:
        usable = ~task.left_out.get("not the last visit of the window", ~later)
    elif problem.name == "readmission":
        usable = real & ~cohort.died & ~cohort.undischarged
    else:
        usable = real
    return np.asarray(usable)


def _listed(values: str | Iterable[str]) -> list[str]:
    return (
        [str(values)]
        if isinstance(values, str | Integral)
        else list(dict.fromkeys(map(str, values)))
    )


def _own_splits(export: Export, live: Export) -> Array:
    """For each visit of ``live``, the split that its patient has in the run's ``export``."""
    rows = pc.index_in(live.visits["patient"], export.visits["patient"].combine_chunks())
    return np.asarray(export.visits["split"].take(rows).fill_null("new"))


def _new_patients(db: Database, export: Export) -> list[str]:
    dataset = export.manifest["dataset"]
    if new := changed_patients(db, dataset, all_patients(db, dataset), export.visits):
        return new
    raise KgtoolError(
        "The run's export holds every loaded patient and visit. Name some, or load more with --add."
    )
