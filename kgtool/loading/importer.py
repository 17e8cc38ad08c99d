"""Building a new store from staged tables with Neo4j's offline importer."""

import logging
from pathlib import Path

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.database.admin import run_admin
from kgtool.database.connection import FORMAT, is_empty, swap_store
from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import cell, properties

log = logging.getLogger(__name__)

_OPTIONS = (
    "--array-delimiter=|",  # the one character that no RRF field holds
    "--legacy-style-quoting=false",
    "--max-off-heap-memory=2g",
    "--read-buffer-size=32m",
    "--bad-tolerance=0",
)


def import_tables(db: Database, staged: Staged, folder: Path) -> None:
    """The store is built beside the empty one, and takes its place only when it is whole."""
    log.info("Running Neo4j's importer")
    (folder / "marker.csv").write_text(f"format:long\n{FORMAT}\n")
    (folder / "load.csv").write_text(f"source,state\n{staged.source},writing\n")
    inputs = ["--nodes=Kgtool=marker.csv", "--nodes=Load=load.csv"]
    owner = {"load": f"'{staged.source}'"}
    for label, table in staged.nodes.items():
        columns = {f":ID({label})": "key"} | ({} if label == "Code" else owner)
        inputs.append(f"--nodes={label}={_write_csv(staged, table, columns, folder)}")
    for (tail, kind, head), table in staged.edges.items():
        columns = {f":START_ID({tail})": "tail", f":END_ID({head})": "head"} | owner
        inputs.append(f"--relationships={kind}={_write_csv(staged, table, columns, folder)}")
    staged.sql.execute("SET memory_limit = '500MB'")  # the importer needs the rest
    multiline = f"--multiline-fields={str(staged.source != 'umls').lower()}"
    run_admin(folder, "database", "import", "full", "neo4j", *inputs, *_OPTIONS, multiline)
    if not is_empty(db):
        raise KgtoolError("Something was added to the database meanwhile. Run the load again.")
    swap_store(db, folder / "data", folder / "empty")
    _restore_empty_lists(db, staged)


def _write_csv(staged: Staged, table: str, columns: dict[str, str], folder: Path) -> str:
    for name, kind in properties(staged, table).items():
        joined = f"nullif(array_to_string({cell(name, kind)}, '|'), '')"
        columns[f"{name}:{kind}"] = joined if kind == "string[]" else cell(name, kind)
    selected = ", ".join(f'{value} AS "{header}"' for header, value in columns.items())
    copy = f"COPY (SELECT {selected} FROM {table} t) TO ? (FORMAT csv, HEADER, FORCE_QUOTE *)"
    staged.sql.execute(copy, [str(folder / f"{table}.csv")])
    return f"{table}.csv"


def _restore_empty_lists(db: Database, staged: Staged) -> None:
    """A list column holds either empty lists or nulls, never both."""
    for label, table in staged.nodes.items():
        for name, kind in properties(staged, table).items():
            if kind == "string[]" and staged.size(f"(FROM {table} WHERE {name} = [])"):
                db.run(statement("load/empty_lists").replace("Visit", label).replace("flags", name))
