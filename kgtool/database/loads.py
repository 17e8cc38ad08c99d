"""What the graph says has been loaded into it."""

from typing import Any

from kgtool.cypher import statement
from kgtool.database.session import Database
from kgtool.errors import KgtoolError

_COMMANDS = {"mimic3": "load mimic", "mimic4": "load mimic", "drug-map": "load mimic --drug-map"}


def stored_loads(db: Database) -> dict[str, dict[str, Any]]:
    """The properties of every ``Load`` node, by source."""
    return {row["load"]["source"]: row["load"] for row in db.read(statement("database/loads"))}


def loaded_datasets(db: Database) -> list[str]:
    """The sources that brought patients."""
    return [row["dataset"] for row in db.read(statement("database/datasets"))]


def finished_loads(db: Database) -> dict[str, dict[str, Any]]:
    """As ``stored_loads``, but a load that is unfinished or out of date is an error."""
    loads = stored_loads(db)
    if problems := load_problems(loads):
        raise KgtoolError(" ".join(problems))
    return loads


def load_problems(loads: dict[str, dict[str, Any]]) -> list[str]:
    """A sentence and a next step for every load that is not done."""
    return [_problem(source, load) for source, load in loads.items() if load["state"] != "done"]


def _problem(source: str, load: dict[str, Any]) -> str:
    if source == "notes":
        state = "out of date" if load["state"] == "stale" else "unfinished"
        return f"The extraction of notes is {state}. Run `kgtool extract` again."
    command = _COMMANDS.get(source, f"load {source}")
    return f"The load of {source} is unfinished. Run `kgtool {command}` again to finish it."
