"""An open connection to the graph.

Methods take the Cypher ``text`` of one statement, and ``params`` for its ``$names``.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import neo4j
from filelock import FileLock, Timeout
from neo4j import exceptions

from kgtool.cypher import statement
from kgtool.database.address import Address
from kgtool.database.server import PrivateServer
from kgtool.database.values import native, storable
from kgtool.errors import KgtoolError
from kgtool.workspace import INTERNAL, Workspace

Rows = list[dict[str, Any]]

# The driver's warnings about retries would otherwise reach standard error.
logging.getLogger("neo4j").addHandler(logging.NullHandler())

_LOCK_SECONDS = 3
_STORE_FAILURES = (
    "DatabaseUnavailable",
    "TransactionCommitFailed",
    "TransactionLogError",
    "TransactionStartFailed",
)


class StoreFailure(KgtoolError):
    """The private server takes no more transactions until it has been restarted."""


class Database:
    """Sends Cypher. Values travel as parameters, and every failure is a ``KgtoolError``.

    Args:
        workspace: Whose graph it is.
        address: Where the server listens.
        server: The private server, or ``None`` for the user's own.
    """

    def __init__(self, workspace: Workspace, address: Address, server: PrivateServer | None):
        self.workspace = workspace
        self.server = server
        self._lock_holder: neo4j.Session | None = None
        self.open(address)

    def open(self, address: Address) -> None:
        """Connect to ``address``."""
        self.address = address
        with self._plain_errors():
            self._driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.user, address.password),
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                connection_timeout=15,
                max_transaction_retry_time=5 if self.server else 30,
                initial_retry_delay=0.05,  # parallel batches can deadlock
                liveness_check_timeout=1,
            )

    def close(self) -> None:
        self._unlock()
        self._driver.close()

    def read(self, text: str, /, **params: Any) -> Rows:
        """Run one managed transaction that cannot write."""
        with self._session() as session:
            return session.execute_read(_rows, text, params)

    def write(self, text: str, /, **params: Any) -> Rows:
        """Run one managed transaction."""
        with self._session() as session:
            return session.execute_write(_rows, text, storable(params))

    def run(self, text: str, /, **params: Any) -> Rows:
        """Run with auto-commit, as schema changes and ``IN TRANSACTIONS`` need."""
        with self._session() as session:
            return _rows(session, text, storable(params))

    def stream(self, text: str, /, **params: Any) -> Iterator[tuple[Any, ...]]:
        """Yield the records of a large result, with the driver's values as they come."""
        with self._session(default_access_mode=neo4j.READ_ACCESS) as session:
            yield from session.run(text, params)

    def collected(self, text: str, /, **params: Any) -> list[Any]:
        """The one list that a query collects. An item costs the driver far less than a record."""
        ((items,),) = self.stream(text, **params)
        return list(items)

    def write_batches(
        self, text: str, /, rows: Iterable[Any], size: int = 10_000, **params: Any
    ) -> None:
        """Run a query on ``size`` of the ``$rows`` at a time. It must be safe to repeat."""
        remaining = iter(rows)
        while batch := list(islice(remaining, size)):
            self.write(text, rows=batch, **params)

    def browser_link(self, query: str = "") -> str:
        """A link to Neo4j Browser, with the ``query`` in its editor."""
        return self.address.browser_link(query)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Let one command at a time change or export the graph, from whichever workspace."""
        if self._lock_holder:
            yield
            return
        with exclusive(self.workspace):
            try:
                self.lock()
                yield
            finally:
                self._unlock()

    def lock(self) -> None:
        """Hold the marker node's write lock in an open transaction, which ends with the process.

        Neo4j cannot be asked not to wait for a lock, so a transaction with a time limit goes first.
        """
        text = statement("database/lock")
        with self._plain_errors():
            self._lock_holder = session = self._driver.session(database=self.address.database)
            try:
                with session.begin_transaction(timeout=_LOCK_SECONDS) as trial:
                    trial.run(text).consume()
                    trial.rollback()
            except exceptions.Neo4jError as error:
                if "Transaction.Lock" in (error.code or ""):
                    raise _in_use(f"at {self.address.uri}") from None
                # Otherwise the server was only slow, or the next line meets the same error.
            session.begin_transaction(timeout=0).run(text).consume()

    def _unlock(self) -> None:
        if self._lock_holder:
            with suppress(exceptions.GqlError):  # a server that has gone holds no lock
                self._lock_holder.close()
            self._lock_holder = None

    @contextmanager
    def _session(self, **options: Any) -> Iterator[neo4j.Session]:
        # Shared bookmarks let a read on a cluster see the writes before it.
        options["bookmark_manager"] = self._driver.execute_query_bookmark_manager
        with (
            self._plain_errors(),
            self._driver.session(database=self.address.database, **options) as session,
        ):
            yield session

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        address = self.address
        try:
            yield
        except exceptions.AuthError as error:
            raise KgtoolError(
                f"Neo4j at {address.uri} refused the login of {address.user}. "
                f"Check the password in {address.password_source}."
            ) from error
        except (exceptions.ServiceUnavailable, exceptions.SessionExpired) as error:
            step = "Run the command again" if self.server else "Check the server and NEO4J_URI"
            raise KgtoolError(f"Neo4j does not answer at {address.uri}. {step}.") from error
        except exceptions.Neo4jError as error:
            if self.server and (error.code or "").rpartition(".")[2] in _STORE_FAILURES:
                free = shutil.disk_usage(self.server.home).free / 1e9
                raise StoreFailure(
                    f"Neo4j could not write to {self.server.data}, where {free:,.1f} GB of space "
                    "is free. Free some, and run the command again. What was stored is safe. "
                    f"For other causes, see {self.server.home / 'logs' / 'debug.log'}."
                ) from error
            first_line = (error.message or str(error)).strip().partition("\n")[0]
            raise KgtoolError(f"Neo4j: {first_line}") from error
        except exceptions.DriverError as error:
            raise KgtoolError(f"Cannot use Neo4j at {address.uri}: {error}") from error


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Let one command at a time stage files or stop the server. It may be nested."""
    lock = FileLock(workspace.folder(INTERNAL) / "writer.lock", is_singleton=True)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        raise _in_use(f"of {workspace.root}") from None
    with held:
        yield


def _in_use(where: str) -> KgtoolError:
    return KgtoolError(f"Another kgtool command is using the graph {where}. Try again after it.")


def _rows(runner: neo4j.Session | neo4j.ManagedTransaction, text: str, params: Any) -> Rows:
    result = runner.run(text, params)
    keys = result.keys()
    return [dict(zip(keys, map(native, record), strict=True)) for record in result]
