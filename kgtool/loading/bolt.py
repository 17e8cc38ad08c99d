"""Writing staged tables into a running database."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import by_node_id, cell, properties
from kgtool.loading.differences import Stored
from kgtool.parallel import in_threads
from kgtool.ragged import from_rows, in_parts

NODE_BATCH = 5_000
NOTE_BATCH = 1_000
EDGE_BATCH = 10_000
_IDS = pa.schema({"key": pa.string(), "id": pa.int64()})
_BY_CUI = dict.fromkeys(("Concept", "Medicine", "Retired"), ("cui",))
_KEYS = {**_BY_CUI, "Code": ("system", "code"), "Mapping": ("id",)}
_DROPS = {"Concept": "load/drop_concepts", "Code": "load/drop_codes"}
_IDENTITY = ("cui", "dataset", "id", "load")
_EXTRACTED = (
    "extraction",
    *(f"mention_{name}" for name in ("cuis", "starts", "ends", "similarities", "cues")),
)


def write_tables(db: Database, staged: Staged, stored: Stored | None) -> None:
    """Write the tables. What an earlier load has ``stored`` is reused or removed.

    Nodes are merged, so that whatever else points at them stays. Edges are created, which is much
    quicker, and safe to repeat because an update writes only those that the graph lacks.
    """
    for label in staged.nodes:
        if stored or label == "Concept":
            _restore_placeholders(db, staged, label)
        ids = _write_nodes(db, staged, label)
        if label == "Code" and staged.concepts:
            ids = pa.concat_tables([ids, _concept_nodes(db, staged.concepts)])
        staged.sql.register(f"ids_{label}", ids)
    for (tail, kind, head), table in staged.edges.items():
        edges = by_node_id(staged, (tail, kind, head))
        if stored:
            edges = table = stored.reconcile(kind, edges)
        _write_edges(db, staged, kind, edges, staged.size(table))
    if stored:
        for label in staged.nodes:
            _drop_nodes(db, staged, label, stored.surplus(label))
        db.run(statement("load/drop_placeholders"))


def _restore_placeholders(db: Database, staged: Staged, label: str) -> None:
    placeholders = db.collected(statement("load/placeholders"), source=staged.source, label=label)
    if placeholders:
        keys = set(staged.column(f"SELECT key FROM {staged.nodes[label]}"))
        returning = [node for node, key in placeholders if key in keys]
        db.write_batches(statement("load/restore_nodes", label=label), returning)


def _drop_nodes(db: Database, staged: Staged, label: str, nodes: list[int]) -> None:
    text = (
        statement(_DROPS[label]) if label in _DROPS else statement("load/drop_nodes", label=label)
    )
    loaded = {*properties(staged, staged.nodes[label]), *_IDENTITY, *_EXTRACTED}
    cleared = {f"{staged.source}_name"} if label == "Code" else loaded.difference(_IDENTITY)
    db.write_batches(text, nodes, size=500, loaded=list(loaded), cleared=dict.fromkeys(cleared))


def _write_nodes(db: Database, staged: Staged, label: str) -> pa.Table:
    """Returns each key with the id of its node."""
    table = staged.nodes[label]
    selected, values = _columns(staged, table)
    key = ", ".join(f"{name}: {values.pop(name)}" for name in _KEYS.get(label, ("dataset", "id")))
    if label != "Code":
        values["load"] = "$source"
    assignments = ", ".join(f"n.`{name}` = {value}" for name, value in values.items())
    text = statement("load/nodes", label=label, key=key, assignments=assignments)

    def write(rows: pa.RecordBatch) -> pa.RecordBatch:
        lists = rows.drop_columns("key").to_pydict()
        (done,) = db.write(text, source=staged.source, size=len(rows), **lists)
        return pa.record_batch([rows["key"].take(done["places"]), done["ids"]], ["key", "id"])

    query = f"SELECT key{selected} FROM {table} t"
    size = NOTE_BATCH if label == "Note" else NODE_BATCH
    batches = in_threads(write, _read(staged, query, size, label, staged.size(table)))
    return pa.Table.from_batches(batches, _IDS)


def _concept_nodes(db: Database, cuis: list[str]) -> pa.Table:
    """As ``_write_nodes``. A concept that is not loaded has a placeholder, so any order will do."""
    found = db.collected(statement("load/placeholders"), source="umls", label="Concept")
    for part in in_parts(cuis, NODE_BATCH):
        found += db.collected(statement("load/find_concepts"), cuis=part)
    missing = sorted(set(cuis).difference(cui for _, cui in found))
    for part in in_parts(missing, NODE_BATCH):
        found += db.write(statement("load/await_concepts"), cuis=part)[0]["nodes"]
    return pa.Table.from_batches([from_rows([(cui, node) for node, cui in found], _IDS)])


def _write_edges(db: Database, staged: Staged, kind: str, edges: str, count: int) -> None:
    """``edges`` is a table whose ``tail`` and ``head`` hold node ids."""
    selected, values = _columns(staged, edges)
    assigned = "".join(f"{name}: {value}, " for name, value in values.items())
    text = statement("load/edges", type=kind, properties=assigned)

    def write(rows: pa.RecordBatch) -> None:
        tails, starts = np.unique(rows["tail"].to_numpy(), return_index=True)
        groups = {"tails": tails, "bounds": np.append(starts, len(rows))}
        db.write(text, source=staged.source, **groups, **rows.drop_columns("tail").to_pydict())

    query = f"SELECT tail, head AS heads{selected} FROM {edges} t ORDER BY tail, head"
    list(in_threads(write, _read(staged, query, EDGE_BATCH, kind, count)))


def _columns(staged: Staged, table: str) -> tuple[str, dict[str, str]]:
    """The SQL that selects the properties, and the Cypher that reads each from its list."""
    kinds = properties(staged, table)
    selected = "".join(f', {cell(name, kind)} AS "{name}"' for name, kind in kinds.items())
    return selected, {
        name: f"{kind}($`{name}`[i])" if kind == "localdatetime" else f"$`{name}`[i]"
        for name, kind in kinds.items()
    }


def _read(staged: Staged, query: str, size: int, name: str, total: int) -> Iterator[pa.RecordBatch]:
    with tqdm(desc=name, total=total, disable=None, leave=False) as progress:
        for rows in staged.sql.sql(query).to_arrow_reader(size):
            yield rows
            progress.update(len(rows))
