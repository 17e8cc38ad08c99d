"""`kgtool predict`: score patients with a finished run, and write the scores into the graph."""

from collections.abc import Iterable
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
from kgtool.errors import KgtoolError
from kgtool.evaluation.results import score_table
from kgtool.export.extension import current_cohort
from kgtool.export.records import all_patients, changed_patients
from kgtool.ragged import Array
from kgtool.runs.publishing import patient_link, write_metrics, write_scores
from kgtool.runs.reloading import LoadedRun, TaskModel
from kgtool.runs.run import open_run
from kgtool.stored import fingerprint, replacing
from kgtool.tasks.question import Question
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
        """task, split, patient, visit, label and score.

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
    tasks: str | Iterable[str] = (),
    export: File | None = None,
    home: Home = None,
) -> Predicted:
    """Score patients as the graph has them now, and write the scores into it.

    Diagnosis and heart failure are also predicted for each living patient's upcoming visit.

    Args:
        patients: Their ids. By default, all who have a visit that the run's export lacks.
        run: Its folder or name. By default, the latest.
        tasks: By default, all of the run's.
        export: The run's export, if it has been moved. Without any, every patient counts as new.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    opened = open_run(run, home=workspace)
    loaded = LoadedRun(opened, workspace, export)
    contents = loaded.contents
    chosen = _listed(tasks) or list(opened.manifest["tasks"])
    inputs = {name for task in chosen for name in loaded.settings(task).options.inputs}
    dataset = contents.about["dataset"]
    with connect(workspace) as db, db.exclusive():
        ids = _listed(patients) or _new_patients(db, dataset, loaded.export)
        cohort, notices = current_cohort(
            db, contents.about, contents.graph, ids, inputs, loaded.export
        )
        splits = np.where(cohort.is_upcoming, UPCOMING, _own_splits(cohort, loaded.export))
        tables = [_scored(loaded.model(task, cohort.graph), cohort, splits) for task in chosen]
        table = pa.concat_tables(tables).drop_columns("truth")
        id_ = opened.manifest["id"]
        path = workspace.folder("predictions") / f"{id_}-{fingerprint([ids, chosen])[:8]}.parquet"
        with replacing(path) as scratch:
            pq.write_table(table, scratch)
        write_metrics(db, opened)
        own = {"run": id_, "dataset": dataset, "tasks": chosen}
        db.write_batches(statement("publish/drop_upcoming"), ids, size=2000, **own)
        counts, _ = write_scores(db, opened, path, chosen)
        scored = set(table["patient"].unique().to_pylist())
        if unscored := len(ids) - len(scored):
            notices.append(f"{unscored:,} more have no visit that these tasks can predict.")
        if loaded.export is None:
            notices.append(WITHOUT_EXPORT)
        shown = next((patient for patient in ids if patient in scored), ids[0])
        return Predicted(path, len(scored), counts, patient_link(db, opened, shown), notices)


def _scored(model: TaskModel, cohort: Cohort, splits: Array) -> pa.Table:
    task = model.settings.task
    samples = model.samples(cohort, np.flatnonzero(Question(task, cohort).predictable))
    scores = model.predictor.scores(samples, prune=True)
    return score_table(task.name, model.labels, samples, scores, splits[samples.visit])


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


def _new_patients(db: Database, dataset: str, export: Export | None) -> list[str]:
    patients = all_patients(db, dataset)
    if not patients:
        raise KgtoolError(f"This run needs {dataset} to be loaded here.")
    if export is None:
        return sorted(patients)
    if new := changed_patients(db, dataset, patients, export.visits):
        return new
    raise KgtoolError(
        "The run's export holds every loaded patient and visit. Name some, or load more with --add."
    )
