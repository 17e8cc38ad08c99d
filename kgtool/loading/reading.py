"""What a load has stored, read back into staged tables."""

from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loaders.staging import Part, Staged
from kgtool.loading.columns import properties
from kgtool.parallel import in_threads
from kgtool.ragged import from_rows, in_parts

Ends = tuple[str, str, str]
BATCH = 5_000
_NOTE_BATCH = 500
_ARROW = {
    "long": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "string[]": pa.list_(pa.string()),
    "double[]": pa.list_(pa.float64()),
    "long[]": pa.list_(pa.int64()),
}


def fetch(
    staged: Staged,
    view: str,
    kinds: Mapping[str, str],
    read: Callable[[list[Any]], list[Any]],
    items: list[Any],
    size: int | None = None,
) -> None:
    """Make a view of rows from the graph. Times travel as text.

    Args:
        staged: The tables that the view joins.
        view: Its name.
        kinds: The Neo4j type of each of its columns.
        read: Gives the rows for some of the items.
        items: Keys or node ids.
        size: How many items one query takes.
    """
    schema = pa.schema({name: _ARROW.get(kind, pa.string()) for name, kind in kinds.items()})
    parts = tqdm(in_parts(items, size or BATCH), "Reading the graph", disable=None, leave=False)
    batches = in_threads(lambda part: from_rows(read(part), schema), parts)
    staged.fill(f"{view}_text", schema, batches)
    cells = ", ".join(
        f'"{name}"::TIMESTAMP AS "{name}"' if kind == "localdatetime" else f'"{name}"'
        for name, kind in kinds.items()
    )
    staged.sql.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT {cells} FROM {view}_text")


def read_nodes(db: Database, staged: Staged, label: str, keys: str) -> str:
    """A view of the dataset's nodes with ``label`` whose keys the SQL ``keys`` selects.

    It has the columns of their staged table, and the id of each ``node``.
    """
    kinds = properties(staged, staged.nodes[label])
    text = statement("load/read_nodes", label=label)
    view = f"old_{staged.nodes[label]}"
    fetch(
        staged,
        view,
        {"node": "long", "key": "string"} | kinds,
        lambda part: db.collected(text, keys=part, source=staged.source, **_wanted(kinds)),
        staged.column(keys),
        _NOTE_BATCH if label == "Note" else None,
    )
    return view


def read_edges(
    db: Database,
    staged: Staged,
    ends: Ends,
    keys: str,
    *,
    at: str = "tail",
    category: str | None = None,
) -> str:
    """A view of the dataset's edges, with the columns of their staged table.

    Args:
        db: The graph.
        staged: The dataset's tables.
        ends: The tail's label, the type and the head's label.
        keys: SQL that selects the keys of the nodes to start from.
        at: Whether those are each edge's ``tail`` or ``head``.
        category: Only the edges to notes of this category.
    """
    kinds = properties(staged, staged.edges[ends])
    label = ends[0] if at == "tail" else ends[2]
    text = statement("load/read_edges", end=at, label=label, type=ends[1])
    values = {"source": staged.source, "category": category, **_wanted(kinds)}
    view = f"old_{staged.edges[ends]}" if at == "tail" else f"old_{staged.edges[ends]}_by_head"
    fetch(
        staged,
        view,
        {"tail": "string", "head": "string"} | kinds,
        lambda part: db.collected(text, keys=part, **values),
        staged.column(keys),
    )
    return view


def read_codes(db: Database, staged: Staged) -> str:
    """A view of all the codes that the dataset has named, with the columns of their table."""
    name = f"{staged.source}_name"
    kinds = dict.fromkeys(["key", "system", "code", name], "string")
    text = statement("load/read_codes")
    fetch(staged, "old_codes", kinds, lambda _: db.collected(text, name=name), [name])
    return "old_codes"


def read_code_edges(db: Database, staged: Staged, ends: Ends) -> str:
    """A view of all the dataset's edges with these ``ends``, which are both codes."""
    kinds = properties(staged, staged.edges[ends])
    text = statement("load/read_code_edges", type=ends[1])
    name = f"{staged.source}_name"
    view = f"old_{staged.edges[ends]}"
    fetch(
        staged,
        view,
        {"tail": "string", "head": "string"} | kinds,
        lambda _: db.collected(text, source=staged.source, name=name, names=list(kinds)),
        [name],
    )
    return view


def stored_parts(db: Database, staged: Staged) -> list[Part]:
    """Those of the dataset's optional parts of which the graph holds anything."""

    def is_stored(part: Part) -> bool:
        text = statement("load/has_part", type=part.kind)
        return bool(db.read(text, source=staged.source, category=part.category)[0]["found"])

    return list(filter(is_stored, staged.given))


def _wanted(kinds: Mapping[str, str]) -> dict[str, list[str]]:
    times = [name for name, kind in kinds.items() if kind == "localdatetime"]
    return {"names": list(kinds), "times": times}
