"""The dictionary of terms, as the loaded UMLS gives it."""

from itertools import islice

import pyarrow as pa
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.errors import KgtoolError

# Both engines rank a span's terms by similarity plus bonus. This one only settles ties.
NAME_BONUS = 1e-6


def read_dictionary(db: Database, sources: list[str], types: list[str] | None) -> pa.Table:
    """Rows of term, cui and bonus, sorted so that the graph's storage order does not matter."""
    records = db.stream(statement("notes/dictionary"), sources=sources, types=types)
    concepts = iter(tqdm(records, "Reading terms", unit=" concepts", disable=None, delay=1))
    chunks = []
    while chunk := list(islice(concepts, 50_000)):
        rows = [
            (term, cui, NAME_BONUS * (term == (name or "").lower()))
            for cui, name, terms in chunk
            for term in {term.lower() for term in terms}
        ]
        chunks.append(pa.table(list(zip(*rows, strict=True)), ["term", "cui", "bonus"]))
    if not chunks:
        raise KgtoolError("No concept has these sources and semantic types. Try --types all.")
    table = pa.concat_tables(chunks)
    return table.sort_by([("cui", "ascending"), ("term", "ascending")])
