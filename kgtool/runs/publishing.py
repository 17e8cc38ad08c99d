"""A run into the graph: its metrics, and a prediction on each held-out visit."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database, connect, has_database, stored_loads
from kgtool.database.browsing import BrowserLink, link_to
from kgtool.errors import KgtoolError
from kgtool.evaluation import SLOPE
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.score_text import TOO_FEW, figure
from kgtool.ragged import as_lists, ranges
from kgtool.runs.run import PREDICTIONS, VECTORS, Run, open_run
from kgtool.stored import fingerprint, reading
from kgtool.workspace import File, Home, Workspace

TOP_LABELS = 20
LINKED_CODES = 3
_OF_A_SAMPLE = ("patient", "visit", "split", "prediction_time")  # no time before format 4
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    run: str
    predictions: int
    visits_not_in_graph: int
    link: BrowserLink

    def __str__(self) -> str:
        lacking = self.visits_not_in_graph
        missed = f" {lacking:,} more are of visits that the graph lacks." if lacking else ""
        return (
            f"Published {self.predictions:,} predictions.{missed}\n"
            f"See a patient in Neo4j Browser:\n{self.link}"
        )


def publish(run: File | None = None, *, home: Home = None) -> Published:
    """Write a run into the graph. Doing it again changes nothing.

    Args:
        run: Its folder or name. By default, the latest.
        home: The workspace.
    """
    opened = open_run(run, home=home)
    dataset = opened.manifest["export"]["dataset"]
    with connect(home) as db, db.exclusive():
        if dataset not in stored_loads(db):
            raise KgtoolError(f"This run is on {dataset}, which is not loaded here. Load it first.")
        return write_run(db, opened)


def publish_if_database_matches(
    run: Run, workspace: Workspace, write: Callable[[Database], Result]
) -> Result | None:
    """Write, if the workspace's database holds the very data that the run used.

    The run is saved by now, so a failure here is only a warning.
    """
    export = run.manifest["export"]
    try:
        if has_database(workspace):
            with connect(workspace) as db, db.exclusive():
                load = stored_loads(db).get(export["dataset"], {})
                if load.get("fingerprint") == export["loads"][export["dataset"]]:
                    return write(db)
    except KgtoolError as error:
        logger.warning("The results are saved, but could not be published. %s", error)
    return None


def write_metrics(db: Database, *runs: Run, state: str | None = None) -> None:
    """The node and metrics of each of the ``runs``. Without ``state``, each keeps its own."""
    for run in runs:
        about = run.manifest
        export = about["export"]
        facts = {
            "name": about["model"],
            "model": about["model"],
            "seed": about["seed"],
            "created": about["created"],
            "fingerprint": about["fingerprint"],
            "dataset": export["dataset"],
            "graph": export["graph"],
            "protocol": export["protocol"],
            "order": export["order"],
            "tasks": list(about["tasks"]),
            "settings": json.dumps(about["settings"]),
        }
        metrics = [{**row, "name": _metric_caption(row)} for row in about["metrics"]]
        id_ = about["id"]
        db.run(statement("publish/forget_retrained"), run=id_, created=about["created"])
        db.write(statement("publish/run"), run=id_, facts=facts, metrics=metrics, state=state)


def write_scores(
    db: Database, run: Run, dataset: str, path: Path, tasks: Iterable[str]
) -> tuple[dict[str, int], int]:
    """Write the predictions of ``tasks`` that the Parquet file ``path`` holds for the ``run``.

    Returns how many it holds by task, and how many of all those had their visit in the graph,
    among those of the ``dataset``.
    """
    text = statement("publish/predictions")
    own: dict[str, object] = {"run": run.manifest["id"], "dataset": dataset}
    counts: dict[str, int] = {}
    written = 0
    for task in tasks:
        with reading(path):
            table = _top_labels(pq.read_table(path, filters=[("task", "=", task)]))
        linked = LINKED_CODES if run.manifest["tasks"][task]["labels_are_codes"] else 0
        own |= {"task": task, "linked": linked, "anytime": run.is_label_file(task)}
        for rows in _batches(table, task, 2000):
            written += db.write(text, rows=rows, **own)[0]["written"]
        counts[task] = len(table)
    return counts, written


def patient_link(db: Database, run: Run, dataset: str, patient: str) -> BrowserLink:
    """A link that draws the ``run``'s predictions for a ``patient`` of the ``dataset``."""
    own = {"run": run.manifest["id"], "dataset": dataset, "patient": patient}
    return link_to(db, statement("publish/show_patient"), **own)


def vector_label(run: str) -> str:
    """Each run's vectors have a label and so an index of their own."""
    return f"Vector_{fingerprint(run)[:8]}"


def write_run(db: Database, run: Run) -> Published:
    """Write the ``run``'s metrics, predictions and concept vectors to the graph."""
    id_ = run.manifest["id"]
    write_metrics(db, run, state="writing")
    counts: dict[str, int] = {}
    written = 0
    if (run.path / PREDICTIONS).exists():  # a run may travel without them
        db.run(statement("publish/orphans"), run=id_)
        dataset = run.manifest["export"]["dataset"]
        counts, written = write_scores(
            db, run, dataset, run.path / PREDICTIONS, run.manifest["tasks"]
        )
    index = _write_vectors(db, run) if (run.path / VECTORS).exists() else None
    db.run(statement("publish/name_index"))
    db.write(statement("publish/finish"), run=id_, index=index)
    link = link_to(db, statement("publish/show_test_visit"), run=id_)
    return Published(id_, written, sum(counts.values()) - written, link)


def _write_vectors(db: Database, run: Run) -> str:
    """Returns the name of their index."""
    label = vector_label(run.manifest["id"])
    with reading(run.path / VECTORS) as path:
        table = pq.read_table(path)
    table = pa.table({"key": table["key"], "vector": table["vector"].cast(pa.list_(pa.float32()))})
    table = table.filter(~table["key"].to_pandas().duplicated().to_numpy())  # in two code trees
    text = statement("publish/vectors", label=label)
    for rows in _batches(table, "vectors", 1000):
        db.write(text, rows=rows, run=run.manifest["id"])
    db.run(statement("publish/vector_index", label=label))
    return f"kgtool_{label}"


def _top_labels(table: pa.Table) -> pa.Table:
    """A row per sample, with lists of its first labels, which are its likeliest."""
    sample = [name for name in _OF_A_SAMPLE if name in table.column_names]
    keys = np.stack([pc.index_in(table[name], table[name].unique()) for name in sample])
    starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    sizes = np.minimum(np.diff(starts, append=len(table)), TOP_LABELS)
    top = table.take(ranges(starts, sizes)).drop_columns(["task", *sample])
    lists = {name: as_lists(sizes, top[name].combine_chunks()) for name in top.column_names}
    return pa.table({name: table[name].take(starts) for name in sample} | lists)


def _batches(table: pa.Table, what: str, size: int) -> Iterator[list[dict[str, Any]]]:
    for batch in tqdm(table.to_batches(size), f"Publishing {what}", leave=False, disable=None):
        yield batch.to_pylist()


def _metric_caption(row: MetricRow) -> str:
    is_share = row["value"] is not None and not row["metric"].startswith(SLOPE)
    value = f"{row['value']:.1%}" if is_share else figure(row["value"], row["metric"])
    return f"{row['task']} {row['metric']} {TOO_FEW if row['too_few'] else value}"
