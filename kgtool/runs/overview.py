"""What a workspace holds, and what to do next."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgtool.cypher import statement
from kgtool.database import connect, has_database, load_problems, stored_loads
from kgtool.database.loads import relates_codes
from kgtool.runs.run import latest_run
from kgtool.stored import finished
from kgtool.workspace import Home, Workspace


@dataclass(frozen=True)
class Status:
    """``loads`` gives each source's state, and ``graph`` the number of nodes of the main kinds."""

    home: Path
    database: str | None
    loads: dict[str, str]
    graph: dict[str, int]
    exports: list[str]
    runs: list[str]
    next: str

    def __str__(self) -> str:
        loads = [name if s == "done" else f"{name} ({s})" for name, s in self.loads.items()]
        lines = {
            "Workspace": str(self.home),
            "Database": self.database,
            "Loaded": ", ".join(loads),
            "Graph": ", ".join(f"{n:,} {name}" for name, n in self.graph.items() if n),
            "Exports": _latest(self.exports),
            "Runs": _latest(self.runs),
            "Next": self.next,
        }
        return "\n".join(f"{title:<10} {text or 'none'}" for title, text in lines.items())


def status(home: Home = None) -> Status:
    """What the workspace holds, and what to do next.

    One without a database is reported as it is: nothing is downloaded or made.

    Args:
        home: The workspace.
    """
    workspace = Workspace.at(home)
    uri = None
    loads = {}
    graph = {}
    if has_database(workspace):
        with connect(workspace) as db:
            uri = db.address.uri
            loads = stored_loads(db)
            (graph,) = db.read(statement("status/sizes"))
    exports = [path.name for path in finished(workspace.path("exports"), "manifest.json")]
    runs = [path.name for path in finished(workspace.path("runs"), "run.json")]
    if default := latest_run(workspace):
        runs.sort(key=default.name.__eq__)
    states = {source: load["state"] for source, load in loads.items()}
    step = " ".join(load_problems(loads)) or _next_step(loads, graph, exports, runs)
    return Status(workspace.root, uri, states, graph, exports, runs, step)


def _next_step(
    loads: dict[str, Any], graph: dict[str, int], exports: list[str], runs: list[str]
) -> str:
    if runs and graph.get("runs"):
        return "Run `kgtool browse` to look at the predictions."
    if runs:
        return f"Run `kgtool publish {runs[-1]}` where the database is."
    if exports:
        return "Run `kgtool train`."
    if not loads:
        return "Load UMLS and your patients, as `kgtool load --help` shows, or try `kgtool demo`."
    if not graph["patients"]:
        return "Run `kgtool load tables PATH`, or `kgtool load --help` for MIMIC and other formats."
    if "umls" not in loads and not relates_codes(loads):
        return "Run `kgtool load umls PATH`, or without UMLS `kgtool export --graph icd-atc-co`."
    if graph["notes"] and "umls" in loads and "notes" not in loads:
        return "Run `kgtool extract` to use the notes, then `kgtool export`."
    return "Run `kgtool export`."


def _latest(names: list[str]) -> str | None:
    return f"{len(names)}, the latest {names[-1]}" if names else None
