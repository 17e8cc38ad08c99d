"""The steps of a load, each of which can be interrupted and run again.

A ``Load`` is ``writing`` from before the first change until linking has ended. It gets its
``fingerprint`` once its tables are in, so that a rerun then only has to link.
"""

import json
from dataclasses import asdict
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

METHODS = ("auto", "importer", "bolt")
# Below this many nodes and edges, Bolt is done before the importer and a restart would be.
IMPORTER_FROM = 200_000


def store(db: Database, parts: list[Staged], folder: Path, *, replace: bool, method: str) -> str:
    """Bring the graph in line with the parts. Say how: ``importer``, ``bolt`` or ``unchanged``."""
    loads = stored_loads(db)
    changed = [p for p in parts if loads.get(p.source, {}).get("fingerprint") != p.fingerprint()]
    for part in changed:
        if not replace and loads.get(part.source, {}).get("state") == "done":
            raise KgtoolError(
                f"Other {part.source} data is loaded already. Give --replace to put these files "
                "in its place; runs and your own nodes and edges stay."
            )
    unfinished = [p for p in parts if p in changed or loads[p.source]["state"] != "done"]
    used = _choose(db, changed[0], method) if changed else "bolt" if unfinished else "unchanged"
    if used == "importer":
        import_tables(db, changed[0], folder)
        _finish_tables(db, changed.pop(0))
    for part in changed:
        _set(db, part, state="writing", fingerprint=None)
    for part in changed:
        previous = loads.get(part.source)
        if part.source == "umls" or part.properties.get("notes") != (previous or {}).get("notes"):
            db.write(statement("load/outdate_extraction"))
        write_tables(db, part, update=previous is not None)
        _finish_tables(db, part)
    if unfinished:
        link(db)
    for part in unfinished:
        _set(db, part, state="done")
    return used


def _choose(db: Database, part: Staged, method: str) -> str:
    possible = db.server is not None and is_empty(db)
    if method == "importer" and not possible:
        raise KgtoolError("The importer needs an empty private database. Leave out --method.")
    if method != "auto":
        return method
    large = sum(map(part.size, part.tables())) >= IMPORTER_FROM
    return "importer" if possible and large else "bolt"


def _finish_tables(db: Database, part: Staged) -> None:
    counts = json.dumps([asdict(count) for count in part.counts])
    properties = {"notes": None, **part.properties}
    _set(db, part, fingerprint=part.fingerprint(), report=counts, **properties)


def _set(db: Database, part: Staged, **properties: Any) -> None:
    db.write(statement("load/set_load"), source=part.source, properties=properties)
