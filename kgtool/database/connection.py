"""Opening the graph: choosing the server, and checking that the database is kgtool's to use."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from kgtool.cypher import statement
from kgtool.database.address import own_address, private_address
from kgtool.database.server import PrivateServer
from kgtool.database.session import Database, StoreFailure
from kgtool.errors import KgtoolError
from kgtool.workspace import INTERNAL, Home, Workspace

FORMAT = 1


def has_database(home: Home = None) -> bool:
    """Whether ``NEO4J_URI`` names a server, or the workspace ``home`` has a private database."""
    workspace = Workspace.at(home)
    return own_address(workspace) is not None or PrivateServer(workspace).exists()


@contextmanager
def connect(home: Home = None, *, start: bool = True) -> Iterator[Database]:
    """Open the graph. The private server is started if need be, and stays up afterwards.

    Args:
        home: The workspace.
        start: Without it, a private server that is down is an error.
    """
    workspace = Workspace.at(home)
    address = own_address(workspace)
    server = None
    if address is None:
        server = PrivateServer(workspace)
        if not start and server.process() is None:
            raise KgtoolError("The private Neo4j is not running. Run `kgtool db start`.")
        server.start()
        address = private_address(server)
    with closing(Database(workspace, address, server)) as db:
        if server is None:
            _check_version(db)
        try:
            claim(db)
            yield db
        except StoreFailure:
            PrivateServer(workspace).stop(patience=0)  # the next start recovers
            raise


def claim(db: Database) -> None:
    """Refuse a foreign or newer graph. Otherwise see that the marker and the indexes are there."""
    (found,) = db.run(statement("database/marker"))
    if found["format"] is None and found["labels"]:
        raise KgtoolError(
            f"The database at {db.address.uri} has {', '.join(found['labels'])} nodes that kgtool "
            "did not make. Give it another database, or unset NEO4J_URI for a private one."
        )
    if (found["format"] or 0) > FORMAT:
        raise KgtoolError(
            f"The graph at {db.address.uri} has format {found['format']}, and this kgtool "
            f"reads up to format {FORMAT}. Upgrade kgtool."
        )
    if found["format"] is None or _missing_schema(db):
        with FileLock(db.workspace.folder(INTERNAL) / "schema.lock"):  # two at once would deadlock
            for definition in _missing_schema(db):
                db.write(definition)
            db.write(statement("database/mark"), format=FORMAT)


def _missing_schema(db: Database) -> list[str]:
    present = _index_names(db)
    lines = statement("database/schema").splitlines()
    definitions = [line.rstrip(";") for line in lines if line.startswith("CREATE")]
    return [definition for definition in definitions if definition.split()[2] not in present]


def is_empty(db: Database) -> bool:
    """Whether the database holds nothing but kgtool's marker and indexes."""
    own_indexes = all(name.startswith("kgtool_") for name in _index_names(db))
    return own_indexes and not db.read(statement("database/any_node"))


def swap_store(db: Database, data: Path) -> None:
    """Carry on with another data folder, unless its graph is one that ``claim`` refuses."""
    assert db.server is not None
    db.close()
    with db.server.adopting(data):
        db.open(private_address(db.server))
        claim(db)
        db.lock()  # the server's restart has ended the transaction that held it


def _check_version(db: Database) -> None:
    version = db.run(statement("database/version"))[0]["version"]
    if [int(part) for part in re.findall(r"\d+", version)] < [5, 26]:
        raise KgtoolError(f"{db.address.uri} is Neo4j {version}. kgtool needs 5.26 or later.")


def _index_names(db: Database) -> set[str]:
    return {row["name"] for row in db.run(statement("database/indexes"))}
