"""`kgtool predict`: score patients with a finished run, and write the scores into the graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgtool.caller_state import preserved_state
from kgtool.cypher import statement
from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.visits import UPCOMING
from kgtool.database import Database, connect
from kgtool.database.browsing import BrowserLink
from kgtool.database.loads import loaded_datasets
from kgtool.errors import KgtoolError
from kgtool.evaluation.results import score_table
from kgtool.export.extension import Reader
from kgtool.export.records import all_patients, changed_patients
from kgtool.ragged import Array
from kgtool.runs.publishing import patient_link, write_metrics, write_scores
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.run import open_run
from kgtool.runs.task_files import fingerprint_of, tasks_of_run
from kgtool.runs.task_model import TaskModel
from kgtool.stored import fingerprint, replacing
from kgtool.tasks import Task
from kgtool.tasks.label_file import LabelFile, LabelTable
from kgtool.text_table import text_table
from kgtool.workspace import File, Home, Workspace

WITHOUT_EXPORT = (
    "The run's export is not here, so every patient counts as new, even one that it was trained on."
)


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
        """task, split, patient, visit, label, score and prediction_time.

        The split is the patient's in the run's export, ``new`` if it lacks them, or ``upcoming``.
        """
        return pd.read_parquet(self.path)

    def __str__(self) -> str:
        table = text_table(["task", "predictions"], self.visits.items())
        summary = "\n".join([f"Scored {self.patients:,} patients.", *self.notices])
        return f"{summary}\n\n{table}\n\nScores: {self.path}\n{self.link}"


@preserved_state()
def predict(
    patients: str | Iterable[str] = (),
    *,
    run: File | None = None,
    tasks: File | Iterable[File] = (),
    dataset: str | None = None,
    export: File | None = None,
    home: Home = None,
) -> Predicted:
    """Score patients as the graph has them now, and write the scores into it.

    Diagnosis and heart failure are also predicted for each living patient's upcoming visit. A label
    file's task is predicted at that file's times, and at the end of a record with later visits.

    Args:
        patients: Their ids. By default, all who have a visit that the run's export lacks.
        run: Its folder or name. By default, the latest.
        tasks: By default, all of the run's. A file gives the patients and times for a label file's.
        dataset: Whose patients. By default, the one that the run was trained on.
        export: The run's export, if it has been moved. Without any, every patient counts as new.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    opened = open_run(run, home=workspace)
    loaded = LoadedRun(opened, workspace, export)
    chosen = tasks_of_run(opened, tasks, needs_labels=False)
    reader = loaded.reader(chosen)
    with connect(workspace) as db, db.exclusive():
        dataset = reader.dataset(db, dataset)
        is_own = dataset == loaded.contents.about["dataset"]
        own_export = loaded.export if is_own else None
        ids = _listed(patients) or _default_patients(db, dataset, reader, chosen, own_export)
        cohort, notices = reader.to_predict(db, dataset, ids)
        splits = np.where(cohort.is_upcoming, UPCOMING, _own_splits(cohort, own_export))
        tables = []
        for task, given in chosen.items():
            model = loaded.model(task, cohort.graph).to_predict(given, is_own=is_own)
            tables.append(_scored(model, cohort, splits))
            if given:
                notices += _dropped_rows(model.settings.task, cohort)
        table = pa.concat_tables(tables).drop_columns("truth")
        id_ = opened.manifest["id"]
        asked = dataset, ids, fingerprint_of(chosen)
        path = workspace.folder("predictions") / f"{id_}-{fingerprint(asked)[:8]}.parquet"
        with replacing(path) as scratch:
            pq.write_table(table, scratch)
        write_metrics(db, opened)
        own = {"run": id_, "dataset": dataset, "tasks": list(chosen)}
        db.write_batches(statement("publish/drop_upcoming"), ids, size=2000, **own)
        counts, _ = write_scores(db, opened, dataset, path, chosen)
        scored = set(table["patient"].unique().to_pylist())
        if unscored := len(ids) - len(scored):
            notices.append(f"{unscored:,} more have no visit that these tasks can predict.")
        if is_own and loaded.export is None:
            notices.append(WITHOUT_EXPORT)
        shown = next((patient for patient in ids if patient in scored), ids[0])
        link = patient_link(db, opened, dataset, shown)
        return Predicted(path, len(scored), counts, link, notices)


def _scored(model: TaskModel, cohort: Cohort, splits: Array) -> pa.Table:
    question = model.question(cohort)
    samples = model.samples(question, np.flatnonzero(question.predictable))
    scores = model.predictor.scores(samples, prune=True)
    return score_table(question.task.name, model.labels, samples, scores, splits[samples.visit])


def _dropped_rows(task: Task, cohort: Cohort) -> Iterator[str]:
    if isinstance(task, LabelFile) and (dropped := task.placed(cohort).dropped):
        counts = ", ".join(f"{reason} {count:,}" for reason, count in dropped.items())
        yield f"Rows that give no prediction of {task.name}: {counts}."


def _listed(values: str | Iterable[str]) -> list[str]:
    if isinstance(values, str | Integral):
        return [str(values)]
    return list(dict.fromkeys(map(str, values)))


def _own_splits(cohort: Cohort, export: Export | None) -> Array:
    """For each visit of ``cohort``, the split that its patient has in the run's ``export``."""
    if export is None:
        return np.full(len(cohort), "new")
    rows = pc.index_in(cohort.visits["patient"], export.visits["patient"].combine_chunks())
    return np.asarray(export.visits["split"].take(rows).fill_null("new"))


def _default_patients(
    db: Database,
    dataset: str,
    reader: Reader,
    tasks: dict[str, LabelTable | None],
    export: Export | None,
) -> list[str]:
    """Those that the files name; or else the cohort's with a visit that ``export`` lacks."""
    if tables := [table for table in tasks.values() if table]:
        patients = set(all_patients(db, dataset))
        named = pd.concat(table.rows["patient"] for table in tables)
        if not (ids := sorted(patients if named.isna().all() else patients.intersection(named))):
            raise KgtoolError(f"The file names no patient of {dataset}. Check --dataset.")
        return ids
    ids = list(reader.members(db, dataset))
    if export is None or (ids := changed_patients(db, dataset, ids, export.visits)):
        return ids
    others = " or ".join(name for name in loaded_datasets(db) if name != dataset)
    raise KgtoolError(
        f"The run's export holds every loaded patient and visit of {dataset}. Name some, "
        + (f"or give --dataset {others}." if others else "or load more with --add.")
    )
