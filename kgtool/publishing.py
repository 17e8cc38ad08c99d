"""A run into the graph: its metrics, and a prediction on each held-out visit."""

import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database, connect, has_database, stored_loads
from kgtool.database.browsing import BrowserLink, link_to
from kgtool.errors import KgtoolError
from kgtool.ragged import as_lists, ranges
from kgtool.training.run import Run, open_run
from kgtool.workspace import Home, Workspace

TOP_LABELS = 20
LINKED_CODES = 3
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


def publish(run: str | os.PathLike[str] | None = None, *, home: Home = None) -> Published:
    """Write a run into the graph; by default the latest. Doing it again changes nothing."""
    opened = open_run(run, home=home)
    dataset = opened.manifest["export"]["dataset"]
    with connect(home) as db, db.exclusive():
        if dataset not in stored_loads(db):
            raise KgtoolError(f"This run is on {dataset}, which is not loaded here. Load it first.")
        return _write(db, opened)


def publish_if_at_hand(
    runs: list[Run], workspace: Workspace, *, predictions: bool
) -> list[Published]:
    """Publish runs of one dataset, if the workspace's database holds the very data that they used.

    The runs are saved by now, so a failure here is only a warning.
    """
    export = runs[0].manifest["export"]
    try:
        if not has_database(workspace):
            return []
        with connect(workspace) as db, db.exclusive():
            load = stored_loads(db).get(export["dataset"], {})
            if load.get("fingerprint") != export["loads"][export["dataset"]]:
                return []
            if predictions:
                return [_write(db, run) for run in runs]
            for run in runs:
                _write_metrics(db, run, state=None)
    except KgtoolError as error:
        logger.warning("The results are saved, but could not be published. %s", error)
    return []


def _write_metrics(db: Database, run: Run, state: str | None) -> None:
    about, export = run.manifest, run.manifest["export"]
    facts = {name: about[name] for name in ("model", "seed", "created", "fingerprint")}
    facts |= {name: export[name] for name in ("dataset", "graph", "protocol", "order")}
    facts |= {"name": about["model"], "tasks": list(about["tasks"])}
    facts["settings"] = json.dumps(about["settings"])
    metrics = [row | {"name": _metric_caption(row)} for row in about["metrics"]]
    db.run(statement("publish/forget_retrained"), run=about["id"], created=about["created"])
    db.write(statement("publish/run"), run=about["id"], facts=facts, metrics=metrics, state=state)


def _write(db: Database, run: Run) -> Published:
    _write_metrics(db, run, state="writing")
    id_, dataset, total = run.manifest["id"], run.manifest["export"]["dataset"], 0
    for task, record in run.manifest["tasks"].items():
        count = record["samples"]["validation"] + record["samples"]["test"]
        rows = tqdm(_predictions(run, task), f"Publishing {task}", count, leave=False, disable=None)
        linked = LINKED_CODES if task in ("medication", "diagnosis") else 0
        text = statement("publish/predictions")
        db.write_batches(text, rows, size=2000, run=id_, task=task, dataset=dataset, linked=linked)
        total += count
    written = db.write(statement("publish/finish"), run=id_)[0]["predictions"]
    query = statement("publish/show_patient").replace("$run", json.dumps(id_))
    return Published(id_, written, total - written, link_to(db, query))


def _predictions(run: Run, task: str) -> Iterator[dict[str, Any]]:
    """Each visit's first rows, which are its likeliest labels."""
    table = pq.read_table(run.path / "predictions.parquet", filters=[("task", "=", task)])
    visit = np.asarray(pc.index_in(table["visit"], table["visit"].unique()))
    starts = np.flatnonzero(np.diff(visit, prepend=-1))
    sizes = np.minimum(np.diff(starts, append=len(table)), TOP_LABELS)
    top = table.take(ranges(starts, sizes))
    lists = {
        name: as_lists(sizes, top[name].combine_chunks()) for name in ("label", "score", "truth")
    }
    rows = pa.table({name: table[name].take(starts) for name in ("visit", "split")} | lists)
    for batch in rows.to_batches(2000):
        yield from batch.to_pylist()


def _metric_caption(row: dict[str, Any]) -> str:
    value = "undefined" if row["value"] is None else f"{row['value']:.1%}"
    return f"{row['task']} {row['metric']} {value}"
