"""Writing staged tables into a running database."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import cell, properties

NODE_BATCH = 10_000
NOTE_BATCH = 1_000
EDGE_BATCH = 50_000
_BY_CUI = dict.fromkeys(("Concept", "Medicine", "Retired"), ("cui",))
_KEYS = {**_BY_CUI, "Code": ("system", "code"), "Mapping": ("id",)}
_DROPS = {"Concept": "load/drop_concepts", "Code": "load/drop_codes"}

Batch = dict[str, Any]


def write_tables(db: Database, staged: Staged, *, update: bool) -> None:
    """With ``update``, what an earlier load of the source left is reused or removed.

    Nodes are merged, so that whatever else points at them stays. Edges are created, which is much
    quicker, and safe to repeat because the source's own edges are cleared first.
    """
    for tail, kind, _ in staged.edges if update else ():
        text = statement("load/clear_edges").replace("Concept", tail).replace("RELATED", kind)
        db.run(text, source=staged.source)
    for label, table in staged.nodes.items():
        _write_nodes(db, staged, label, table)
        if update:
            _drop_others(db, staged, label)
    for ends, table in staged.edges.items():
        _write_edges(db, staged, ends, table)


def _write_nodes(db: Database, staged: Staged, label: str, table: str) -> None:
    """Also make the table ``ids_<label>``, which gives each key its node."""
    selected, values = _columns(staged, table)
    key = ", ".join(f"{name}: {values.pop(name)}" for name in _KEYS.get(label, ("dataset", "id")))
    if label != "Code":
        values["load"] = "$source"
    text = statement("load/nodes").replace("Concept {cui: $cui[i]}", f"{label} {{{key}}}")
    text = text.replace("n.name = $name[i]", ", ".join(f"n.{k} = {v}" for k, v in values.items()))
    keys: list[pa.Array] = []

    def batches() -> Iterator[Batch]:
        size = NOTE_BATCH if label == "Note" else NODE_BATCH
        for rows in _read(staged, f"SELECT key{selected} FROM {table} t", table, size, label):
            keys.append(rows["key"])
            yield rows.drop_columns("key").to_pydict() | {"size": len(rows)}

    results = _send(db, text, batches(), staged.source)
    ids = [np.array(done["ids"])[np.argsort(done["places"])] for (done,) in results]
    found = {"key": pa.chunked_array(keys, pa.string()), "id": pa.chunked_array(ids, pa.int64())}
    staged.sql.register(f"ids_{label}", pa.table(found))


def _drop_others(db: Database, staged: Staged, label: str) -> None:
    rows = db.stream(statement("load/owned_nodes").replace("Concept", label), source=staged.source)
    owned = np.fromiter((node for (node,) in rows), np.int64)
    kept = staged.sql.execute(f"SELECT id FROM ids_{label}").fetchnumpy()["id"]
    text = statement(_DROPS.get(label, "load/drop_nodes"))
    others = np.setdiff1d(owned, kept).tolist()
    db.write_batches(text, others, size=500, cleared={f"{staged.source}_name": None})


def _write_edges(db: Database, staged: Staged, ends: tuple[str, str, str], table: str) -> None:
    tail, kind, head = ends
    selected, values = _columns(staged, table)
    assigned = "".join(f"{name}: {value}, " for name, value in values.items())
    text = statement("load/edges").replace("RELATED {", f"{kind} {{{assigned}")
    query = f"""SELECT a.id AS tails, b.id AS heads{selected} FROM {table} t
        JOIN ids_{tail} a ON a.key = tail JOIN ids_{head} b ON b.key = head ORDER BY tails, heads"""

    def batches() -> Iterator[Batch]:
        for rows in _read(staged, query, table, EDGE_BATCH, kind):
            tails, starts = np.unique(rows["tails"].to_numpy(), return_index=True)
            groups = {"tails": tails.tolist(), "bounds": [*starts.tolist(), len(rows)]}
            yield rows.drop_columns("tails").to_pydict() | groups

    for _ in _send(db, text, batches(), staged.source):
        pass


def _columns(staged: Staged, table: str) -> tuple[str, dict[str, str]]:
    """The SQL that selects the properties, and the Cypher that reads each from its list."""
    kinds = properties(staged, table)
    selected = "".join(f', {cell(name, kind)} AS "{name}"' for name, kind in kinds.items())
    return selected, {
        name: f"{kind}(${name}[i])" if kind == "localdatetime" else f"${name}[i]"
        for name, kind in kinds.items()
    }


def _read(staged: Staged, query: str, table: str, size: int, name: str) -> Iterator[pa.RecordBatch]:
    with tqdm(desc=name, total=staged.size(table), disable=None, leave=False) as progress:
        for rows in staged.sql.sql(query).to_arrow_reader(size):
            yield rows
            progress.update(len(rows))


def _send(db: Database, text: str, batches: Iterable[Batch], source: str) -> Iterator[list[Batch]]:
    """Write one batch at a time, while the next is being prepared."""
    pending: Future[list[Batch]] | None = None
    with ThreadPoolExecutor(1) as writer:
        for batch in batches:
            if pending:
                yield pending.result()
            pending = writer.submit(db.write, text, source=source, **batch)
        if pending:
            yield pending.result()
