"""The dictionary of terms, as the loaded UMLS gives it."""

import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.errors import KgtoolError
from kgtool.parallel import in_threads
from kgtool.ragged import from_rows, in_parts

# Both engines rank a span's terms by similarity plus bonus. This one only settles ties.
NAME_BONUS = 1e-6
_ROW = pa.schema({"term": pa.string(), "cui": pa.string(), "bonus": pa.float64()})


def read_dictionary(db: Database, sources: list[str], types: list[str] | None) -> pa.Table:
    """Rows of term, cui and bonus, for these ``sources`` and semantic ``types``.

    They are sorted, so that the graph's storage order does not matter.
    """

    def read(nodes: list[int]) -> pa.RecordBatch:
        concepts = db.collected(text, nodes=nodes, sources=sources, types=types)
        rows = [
            (term, cui, NAME_BONUS * (term == (name or "").lower()))
            for cui, name, terms in concepts
            for term in {term.lower() for term in terms}
        ]
        return from_rows(rows, _ROW)

    text = statement("notes/dictionary")
    nodes = db.collected(statement("notes/all_concepts"))
    parts = tqdm(in_parts(nodes, 10_000), "Reading terms", disable=None, delay=1)
    table = pa.Table.from_batches(in_threads(read, parts), _ROW)
    if not len(table):
        raise KgtoolError("No concept has these sources and semantic types. Try --types all.")
    return table.sort_by([("cui", "ascending"), ("term", "ascending")])
