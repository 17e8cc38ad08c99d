"""The private database as one file, and back."""

import os
from dataclasses import dataclass
from pathlib import Path

from kgtool.cypher import statement
from kgtool.database.address import own_address
from kgtool.database.admin import run_admin, scratch
from kgtool.database.connection import connect, is_empty, swap_store
from kgtool.database.server import PrivateServer
from kgtool.database.session import exclusive
from kgtool.errors import KgtoolError
from kgtool.stored import SCRATCH, require_writable
from kgtool.workspace import Home, Workspace


@dataclass(frozen=True)
class Backup:
    action: str
    path: Path
    size: int
    removed: str | None = None

    def __str__(self) -> str:
        replaced = f", in place of {self.removed}" if self.removed else ""
        return f"{self.action.capitalize()} {self.path} ({self.size / 1e6:,.1f} MB){replaced}"


def dump_database(path: str | os.PathLike[str], *, home: Home = None) -> Backup:
    """Write the graph to a new file. The server is down meanwhile.

    Args:
        path: The file, which must not exist yet.
        home: The workspace.
    """
    server = _private_server(home)
    target = Path(path).expanduser().resolve()
    if not server.exists():
        raise KgtoolError(f"{server.workspace.root} has no database to dump.")
    if target.exists():
        raise KgtoolError(f"{target} exists. Name a new file.")
    require_writable(target)
    unfinished = target.with_name(f"{SCRATCH}{target.name}")
    with exclusive(server.workspace):
        unfinished.touch(mode=0o600)
        try:
            server.start()  # a store that was not stopped cleanly cannot be dumped
            with server.stopped(), unfinished.open("wb") as file:
                run_admin(server.home, "database", "dump", "neo4j", "--to-stdout", stdout=file)
                file.flush()
                os.fsync(file.fileno())
            unfinished.rename(target)
        finally:
            unfinished.unlink(missing_ok=True)
    return Backup("wrote", target, target.stat().st_size)


def restore_database(
    path: str | os.PathLike[str], *, replace: bool = False, home: Home = None
) -> Backup:
    """Put a dump in place of the graph. A dump that cannot be used leaves the graph as it was.

    Args:
        path: A file from ``dump_database``.
        replace: Whether a graph that is not empty may be overwritten.
        home: The workspace.
    """
    server = _private_server(home)
    source = Path(path).expanduser().resolve()
    if not source.is_file():
        raise KgtoolError(f"{source} is not a file. Give one that `kgtool db dump` wrote.")
    with connect(home) as db, db.exclusive(), scratch(server.workspace) as folder:
        (sizes,) = db.read(statement("database/totals"))
        removed = None if is_empty(db) else "{nodes:,} nodes and {edges:,} edges".format(**sizes)
        if removed and not replace:
            raise KgtoolError(f"The database holds {removed}. Give --replace to remove them all.")
        with source.open("rb") as file:
            run_admin(folder, "database", "load", "neo4j", "--from-stdin", stdin=file)
        swap_store(db, folder / "data")
    return Backup("restored", source, source.stat().st_size, removed)


def _private_server(home: Home) -> PrivateServer:
    workspace = Workspace.at(home)
    if own_address(workspace):
        raise KgtoolError(
            "NEO4J_URI is set, and only the private database can be dumped or restored. "
            "Use neo4j-admin on your own server."
        )
    return PrivateServer(workspace)
