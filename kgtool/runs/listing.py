"""Listing and removing runs."""

import logging
from dataclasses import dataclass

from kgtool.cypher import statement
from kgtool.database import connect, has_database
from kgtool.errors import KgtoolError
from kgtool.runs.publishing import vector_label
from kgtool.runs.run import Run, finished_runs
from kgtool.stored import scratch_in
from kgtool.text_table import text_table
from kgtool.workspace import Home, Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListedRun:
    """``in_graph`` is the run's state there, if it is there."""

    id: str
    dataset: str
    tasks: list[str]
    created: str
    on_disk: bool
    in_graph: str | None


class Runs(list[ListedRun]):
    def __str__(self) -> str:
        rows = [
            [
                r.id,
                r.dataset,
                r.created[:16],
                "yes" if r.on_disk else "no",
                r.in_graph or "no",
                ", ".join(r.tasks),
            ]
            for r in self
        ]
        return text_table(["run", "dataset", "created", "on disk", "in the graph", "tasks"], rows)


def list_runs(home: Home = None) -> Runs:
    """The runs in a workspace and in its graph, oldest first.

    Args:
        home: The workspace.
    """
    workspace = Workspace.at(home)
    published = {}
    if has_database(workspace):
        with connect(workspace) as db:
            published = {row["id"]: row for row in db.read(statement("runs/list"))}
    runs = {
        id_: ListedRun(id_, row["dataset"], row["tasks"], row["created"], False, row["state"])
        for id_, row in published.items()
    }
    for run in finished_runs(workspace):
        about = run.manifest
        runs[about["id"]] = ListedRun(
            about["id"],
            about["export"]["dataset"],
            list(about["tasks"]),
            about["created"],
            on_disk=True,
            in_graph=published.get(about["id"], {}).get("state"),
        )
    return Runs(sorted(runs.values(), key=lambda run: run.created))


def remove_run(run: str, *, files: bool = False, home: Home = None) -> Runs:
    """Take a run out of the graph, with all that it made.

    Args:
        run: Its name.
        files: Delete its folder too.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    found = next((each for each in list_runs(workspace) if each.id == run), None)
    if found is None:
        raise KgtoolError(f"There is no run {run}. `kgtool runs list` shows them.")
    if found.in_graph:
        with connect(workspace) as db, db.exclusive():
            db.run(statement("runs/drop_index", label=vector_label(run)))
            db.write(statement("runs/mark_removing"), run=run)
            db.run(statement("runs/remove"), run=run)
            db.run(statement("load/drop_placeholders"))
    if files:
        for stored in finished_runs(workspace):
            if stored.path.name == stored.manifest["id"] == run:
                _delete(stored)
            elif stored.manifest["id"] == run:
                logger.warning("%s is a copy that kgtool did not make, so it stays.", stored.path)
    return list_runs(workspace)


def _delete(run: Run) -> None:
    """The folder goes in one step, so that no half is left, unless it holds other files."""
    if set(run.path.iterdir()) <= set(run.files):
        with scratch_in(run.path.parent) as doomed:
            run.path.rename(doomed / "run")
        return
    for file in run.files:
        file.unlink(missing_ok=True)
    logger.warning("%s stays, with the files that kgtool did not make.", run.path)
