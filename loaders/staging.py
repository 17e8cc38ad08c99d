"""Tables on their way to the graph, in a DuckDB that spills to disk past its memory limit."""

import glob
import hashlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from kgtool.errors import KgtoolError
from kgtool.memory import memory_share
from kgtool.parallel import THREADS
from kgtool.ragged import from_rows

_ROW_GROUP = 122_880  # what DuckDB gives to one thread
# Tables and columns that count in a fingerprint only where they hold something. So a new one
# leaves the fingerprints of loaded files as they are.
_OPTIONAL = {
    "patients": {"race", "split"},
    "visits": {"site", "episode"},
    "diagnosed": {"time"},
    "underwent": {"time"},
    "drugs": {"rxcui", "code"},
}
_OPTIONAL_TABLES = ("measured", "code_parents", "code_relations")


@dataclass(frozen=True)
class RowCount:
    """What became of a table's rows: each was kept, or dropped for a named reason."""

    table: str
    read: int
    kept: int
    dropped: dict[str, int]


@dataclass(frozen=True)
class Part:
    """What an optional table brings to a visit: edges of a ``kind``, to notes of a ``category``."""

    name: str
    kind: str
    category: str | None = None

    @property
    def flag(self) -> str:
        """Marks a visit that was loaded without this part, in a dataset that has it."""
        return f"{self.name}-not-loaded"


@dataclass(eq=False)
class Staged:
    """The part of the graph that one source's files describe.

    ``source`` is the name that it is loaded under, and ``kind`` says what sort of files they are.
    ``nodes`` maps a label to a table with a unique ``key``. ``edges`` maps (label, type, label) to
    a table whose ``tail`` and ``head`` hold such keys. Every other column is a property.
    ``properties`` go on the ``Load`` node. ``files`` were read, the tables in ``absent`` were not
    found, and the files in ``passed_over`` only resemble a table in name. ``given`` says which of a
    dataset's optional parts the files hold. ``concepts`` are CUIs that stand among the keys of
    codes in its edges. ``notices`` are for the load's report.
    """

    source: str
    sql: duckdb.DuckDBPyConnection
    folder: Path
    kind: str = ""
    nodes: dict[str, str] = field(default_factory=dict)
    edges: dict[tuple[str, str, str], str] = field(default_factory=dict)
    counts: list[RowCount] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    given: dict[Part, bool] = field(default_factory=dict)
    concepts: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _sums: dict[str, int] = field(default_factory=dict)

    def identify(self, kind: str) -> None:
        """Say what ``kind`` of files these are. That is their name too, unless they have one."""
        self.kind = kind
        self.source = self.source or kind

    def run(self, script: str, **variables: object) -> None:
        """Run a ``script`` such as ``mimic/stays``. It reads ``variables`` with getvariable."""
        for name, value in variables.items():
            self.sql.execute(f"SET VARIABLE {name} = ?", [value])
        self.sql.execute(files(__package__).joinpath(f"{script}.sql").read_text("utf-8"))

    def fill(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Make the view ``table`` of the ``batches``, which have this ``schema``.

        Parquet stores them at a third of the cost of a table.
        """
        path = self.folder / f"{table}-{uuid.uuid4().hex}.parquet"
        plain = {"use_dictionary": False, "write_statistics": schema.names[:1]}
        with pq.ParquetWriter(path, schema, compression="lz4", **plain) as file:
            for batch in batches:
                file.write_batch(batch, row_group_size=_ROW_GROUP)
        self.sql.read_parquet(glob.escape(str(path))).create_view(table)

    def lookup(self, table: str, columns: str, rows: Iterable[Sequence[str | None]]) -> None:
        """Make a small ``table`` of text from ``rows``. Spaces separate its ``columns``."""
        schema = pa.schema(dict.fromkeys(columns.split(), pa.string()))
        self.sql.register(table, pa.Table.from_batches([from_rows(list(rows), schema)]))

    def column(self, query: str, *parameters: object) -> list[Any]:
        """The first column of a ``query``, with ``parameters`` for its placeholders."""
        return [row[0] for row in self.sql.execute(query, parameters).fetchall()]

    def size(self, table: str) -> int:
        """The number of rows in ``table``."""
        return int(self.column(f"SELECT count(*) FROM {table}")[0])

    def count(
        self, name: str, table: str, *, merged_into: str | None = None, rows: str = "count(*)"
    ) -> RowCount:
        """Count a table's rows by their ``reason`` for being dropped, which is null for the rest.

        The count is reported under ``name``. Where those were merged into another table, its rows
        are the ones kept. ``rows`` does the counting, for a table whose rows each stand for
        several.
        """
        query = f"SELECT reason, {rows} FROM {table} GROUP BY reason ORDER BY 2 DESC, 1"
        dropped = dict(self.sql.execute(query).fetchall())
        read = sum(dropped.values())
        passed = dropped.pop(None, 0)
        kept = self.size(merged_into) if merged_into else passed
        if kept < passed:
            dropped["repeats another row"] = passed - kept
        self.counts.append(RowCount(name, read, kept, dropped))
        return self.counts[-1]

    def replace(self, table: str, query: str) -> None:
        """Put the rows of ``query``, which may read ``table``, in the place of that table."""
        self.sql.execute(f"CREATE TABLE replacement AS {query}")
        self.rename("replacement", table)

    def rename(self, old: str, table: str) -> None:
        """Put the table ``old`` in the place of any ``table``."""
        is_view = self.column("FROM duckdb_views() WHERE view_name = ?", table)
        self.sql.execute(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {table}")
        self.sql.execute(f"ALTER TABLE {old} RENAME TO {table}")
        self._sums.clear()

    def tables(self) -> list[str]:
        return [*self.nodes.values(), *self.edges.values()]

    def digest(self, *tables: str) -> str:
        """A hash of finished tables, whatever the order of their rows."""
        query = "SELECT sum(md5_number_lower(to_json(t)::VARCHAR)::HUGEINT) FROM {} t"
        for table in set(tables) - self._sums.keys():
            self._sums[table] = self.column(query.format(self._filled(table)))[0]
        return hashlib.sha256(repr([self._sums[table] for table in tables]).encode()).hexdigest()

    def fingerprint(self) -> str:
        """A hash of the content, whatever the format of the files."""
        tables = [name for name in self.tables() if name not in _OPTIONAL_TABLES or self.size(name)]
        content = (self.digest(*tables), sorted(self.properties.items()))
        return hashlib.sha256(repr(content).encode()).hexdigest()

    def _filled(self, table: str) -> str:
        """The table without those of its optional columns that are empty."""
        optional = _OPTIONAL.get(table, set()).intersection(self.column(f"DESCRIBE {table}"))
        empty = [
            name for name in optional if not self.column(f"SELECT count({name}) FROM {table}")[0]
        ]
        return f"(SELECT * EXCLUDE ({', '.join(empty)}) FROM {table})" if empty else table


@contextmanager
def staging(folder: Path, source: str = "") -> Iterator[Staged]:
    """Empty tables for a reader to fill, to be loaded under the name ``source``.

    Their files go under ``folder``.
    """
    (own := folder / uuid.uuid4().hex).mkdir()
    settings: dict[str, Any] = {
        "memory_limit": f"{memory_share(1 / 3, 2000)}MB",
        "temp_directory": str(own / "spilled"),
        "threads": THREADS,
        "preserve_insertion_order": False,
        # Joins run as written. Its guesses about Parquet files have led to cross products.
        "disabled_optimizers": "join_order",
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(config=settings) as sql:
            staged = Staged(source, sql, own)
            staged.run("sql/cells")
            yield staged
    except (duckdb.IOException, duckdb.FatalException, duckdb.OutOfMemoryException) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, duckdb.OutOfMemoryException) and "offload" not in cause:
            raise KgtoolError(f"Staging failed ({cause}). Give kgtool more memory.") from None
        raise KgtoolError(f"Staging failed ({cause}). Check the free space in {folder}.") from None
