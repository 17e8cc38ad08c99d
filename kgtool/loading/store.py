"""The steps of a load, each of which can be interrupted and run again.

A ``Load`` is ``writing`` from before the first change until linking has ended. It gets its
``fingerprint`` once its tables are in, so that a rerun then only has to link.
"""

from pathlib import Path
from typing import Any

from kgtool.cypher import statement
from kgtool.database import Database, stored_loads
from kgtool.database.connection import is_empty
from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged
from kgtool.loading.bolt import write_tables
from kgtool.loading.importer import import_tables
from kgtool.loading.link import link
from kgtool.loading.planning import Change

METHODS = ("auto", "importer", "bolt")
# Below this many nodes and edges, Bolt is done before the importer and a restart would be.
IMPORTER_FROM = 200_000


def store(db: Database, changes: list[Change], folder: Path, method: str) -> str:
    """Carry out the ``changes``, with ``folder`` for the importer's files.

    Returns the ``method`` that was used: ``importer``, ``bolt`` or ``unchanged``.
    """
    loads = stored_loads(db)
    to_write = [change for change in changes if change.writes]
    unfinished = [
        change.staged
        for change in changes
        if change.writes or loads[change.staged.source]["state"] != "done"
    ]
    if not unfinished:
        return "unchanged"
    if any(load["state"] == "writing" for load in loads.values()):
        method = "bolt"  # even if the load that was cut off began with the importer
    used = _choose(db, to_write[0].staged, method) if to_write else "bolt"
    if used == "importer":
        import_tables(db, to_write[0].staged, folder)
        _finish_tables(db, to_write.pop(0))
    for change in to_write:
        _set(db, change.staged, state="writing", fingerprint=None, **change.while_writing)
    for change in to_write:
        _write(db, change)
        _finish_tables(db, change)
    link(db)
    for staged in unfinished:
        _set(db, staged, state="done")
    return used


def _write(db: Database, change: Change) -> None:
    staged = change.staged
    if change.outdates_extraction:
        db.write(statement("load/outdate_extraction"))
    for part in change.gained:
        db.run(statement("load/flag_visits"), source=staged.source, flag=part.flag)
    if change.adds and "Note" in staged.nodes:
        timed = staged.column("SELECT id FROM newly_timed")
        db.write_batches(statement("load/unread_notes"), timed, source=staged.source)
    write_tables(db, staged, change.stored)
    if change.removal and "Visit" in staged.nodes:
        db.run(statement("load/mark_predictions"), source=staged.source)
    if change.adds:
        drugs = staged.column("SELECT key FROM drugs")
        db.write_batches(statement("load/recount_drugs"), drugs, size=200, source=staged.source)


def _choose(db: Database, part: Staged, method: str) -> str:
    possible = db.server is not None and is_empty(db)
    if method == "importer" and not possible:
        raise KgtoolError("The importer needs an empty private database. Leave out --method.")
    if part.concepts:  # their placeholders are not among its tables
        return "bolt"
    if method != "auto":
        return method
    large = sum(map(part.size, part.tables())) >= IMPORTER_FROM
    return "importer" if possible and large else "bolt"


def _finish_tables(db: Database, change: Change) -> None:
    done = {"fingerprint": change.fingerprint, "pending": None, "pending_parts": None}
    _set(db, change.staged, **done, **change.once_written)


def _set(db: Database, part: Staged, **properties: Any) -> None:
    db.write(statement("load/set_load"), source=part.source, properties=properties)
