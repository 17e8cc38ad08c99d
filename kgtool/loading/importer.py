"""Building a new store from staged tables with Neo4j's offline importer."""

import logging
from collections.abc import Iterator
from pathlib import Path

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.database.admin import run_admin
from kgtool.database.connection import FORMAT, is_empty, swap_store
from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import by_node_id, cell, properties
from kgtool.memory import memory_share
from kgtool.parallel import THREADS

log = logging.getLogger(__name__)

_OPTIONS = (
    "--array-delimiter=|",  # the one character that no RRF field holds
    "--id-type=actual",  # spares it a third of its work, that of looking keys up
    "--legacy-style-quoting=false",
    "--bad-tolerance=0",
    "--verbose",  # or it does not say that the disk is full
)


def import_tables(db: Database, staged: Staged, folder: Path) -> None:
    """Build a store in ``folder``, which takes the empty one's place only when it is whole."""
    log.info("Running Neo4j's importer")
    inputs = [*_write_inputs(staged, folder), f"--read-buffer-size={_buffer_size(staged)}"]
    staged.sql.execute(f"SET memory_limit = '{memory_share(1 / 8, 500)}MB'")  # for the importer
    multiline = f"--multiline-fields={str(staged.source != 'umls').lower()}"
    # Each thread has buffers on the heap, and by default there is one a core.
    limits = f"--threads={THREADS}", f"--max-off-heap-memory={memory_share(1 / 4, 2048)}m"
    run_admin(folder, "database", "import", "full", "neo4j", *inputs, *_OPTIONS, *limits, multiline)
    if not is_empty(db):
        raise KgtoolError("Something was added to the database meanwhile. Run the load again.")
    swap_store(db, folder / "data")
    _restore_empty_lists(db, staged)


def _write_inputs(staged: Staged, folder: Path) -> Iterator[str]:
    """Write a CSV file for each table, and yield the importer's option for it."""
    (folder / "marker.csv").write_text(f":ID,format:long\n0,{FORMAT}\n")
    load = f":ID,source,kind,state\n1,{staged.source},{staged.kind},writing\n"
    (folder / "load.csv").write_text(load)
    yield from ("--nodes=Kgtool=marker.csv", "--nodes=Load=load.csv")
    owner = {"load": f"'{staged.source}'"}
    first = 2
    for label, table in staged.nodes.items():
        id_ = f"rowid + {first}"
        staged.sql.execute(f"CREATE VIEW ids_{label} AS SELECT key, {id_} AS id FROM {table}")
        cells = {":ID": id_} | ({} if label == "Code" else owner) | _cells(staged, table)
        _write_csv(staged, cells, f"{table} t", folder / f"{table}.csv")
        yield f"--nodes={label}={table}.csv"
        first += staged.size(table)
    for ends, table in staged.edges.items():
        cells = {":START_ID": "tail", ":END_ID": "head"} | owner | _cells(staged, table)
        # In this order a node's edges lie together on disk.
        rows = f"{by_node_id(staged, ends)} t ORDER BY tail"
        _write_csv(staged, cells, rows, folder / f"{table}.csv")
        yield f"--relationships={ends[1]}={table}.csv"


def _buffer_size(staged: Staged) -> int:
    """Room for the longest row, with every quote doubled. Each thread fills the heap with these."""
    longest = 0
    for table in staged.nodes.values():
        row = f"strlen(concat({', '.join(_cells(staged, table).values())}))"
        longest = max(longest, staged.column(f"SELECT max({row}) FROM {table} t")[0] or 0)
    return 2 * (longest + 2**20)


def _cells(staged: Staged, table: str) -> dict[str, str]:
    """The SQL for each property, by its heading."""
    cells = {}
    for name, kind in properties(staged, table).items():
        joined = f"nullif(array_to_string({cell(name, kind)}, '|'), '')"
        cells[f"{name}:{kind}"] = joined if kind.endswith("[]") else cell(name, kind)
    return cells


def _write_csv(staged: Staged, cells: dict[str, str], rows: str, path: Path) -> None:
    selected = ", ".join(f'{value} AS "{heading}"' for heading, value in cells.items())
    copy = f"COPY (SELECT {selected} FROM {rows}) TO ? (FORMAT csv, HEADER, FORCE_QUOTE *)"
    staged.sql.execute(copy, [str(path)])


def _restore_empty_lists(db: Database, staged: Staged) -> None:
    """A list column holds either empty lists or nulls, never both."""
    for label, table in staged.nodes.items():
        for name, kind in properties(staged, table).items():
            if kind == "string[]" and staged.size(f"(FROM {table} WHERE {name} = [])"):
                db.run(statement("load/empty_lists", label=label, property=name))
