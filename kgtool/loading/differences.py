"""How a load's stored edges differ from its files. Reading is much quicker than writing."""

import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import properties
from kgtool.parallel import in_threads
from kgtool.ragged import Array, from_rows, in_parts

_TAILS = 5_000
_ARROW = {"long": pa.int64(), "boolean": pa.bool_(), "string[]": pa.list_(pa.string())}


def reconcile(db: Database, staged: Staged, kind: str, wanted: str, tails: Array) -> str:
    """Delete the load's edges from ``tails`` that the table ``wanted`` lacks, and any repeats.

    Returns a subquery of the wanted edges that the graph lacks.
    """
    kinds = properties(staged, wanted)
    _read_stored(db, staged, kind, kinds, tails)
    columns = ", ".join(f'"{name}"' for name in ["tail", "head", *kinds])
    staged.sql.execute(f"""CREATE OR REPLACE TABLE differing AS
        SELECT {columns}, count(id) AS copies, count(*) > copies AS wanted, min(id) AS first
        FROM (FROM stored UNION ALL BY NAME FROM {wanted}) GROUP BY {columns}
        HAVING copies <> 1 OR NOT wanted""")
    same = " AND ".join(f's."{n}" IS NOT DISTINCT FROM d."{n}"' for n in ["tail", "head", *kinds])
    unwanted = staged.sql.execute(f"""SELECT id FROM stored s
        JOIN (FROM differing WHERE copies > 0) d ON {same}
        WHERE NOT wanted OR id <> first ORDER BY s.tail""").fetchnumpy()["id"]
    text = statement("load/drop_edges")
    parts = tqdm(in_parts(unwanted.tolist(), 10_000), f"Removing {kind}", disable=None, leave=False)
    list(in_threads(lambda edges: db.write(text, edges=edges, source=staged.source), parts))
    return f"(SELECT {columns} FROM differing WHERE copies = 0)"


def _read_stored(
    db: Database, staged: Staged, kind: str, kinds: dict[str, str], tails: Array
) -> None:
    """Make the table ``stored``: each edge's id, ends and properties. Times travel as text."""
    times = [name for name in kinds if kinds[name] == "localdatetime"]
    cells = "".join(f", toString(edge.{n})" if n in times else f", edge.{n}" for n in kinds)
    text = statement("load/owned_edges").replace("RELATED", kind).replace(", edge.rel", cells, 1)
    types = dict.fromkeys(["id", "tail", "head"], "long") | kinds
    schema = pa.schema({name: _ARROW.get(each, pa.string()) for name, each in types.items()})

    def read(part: Array) -> pa.RecordBatch:
        edges = db.collected(text, tails=part.tolist(), source=staged.source)
        return from_rows(edges, schema)

    parts = tqdm(in_parts(tails, _TAILS), f"Comparing {kind}", disable=None, leave=False)
    staged.fill(f"stored_{kind}", schema, in_threads(read, parts))
    typed = ", ".join(
        f'"{name}"::TIMESTAMP AS "{name}"' if name in times else f'"{name}"' for name in types
    )
    staged.sql.execute(f"CREATE OR REPLACE VIEW stored AS SELECT {typed} FROM stored_{kind}")
