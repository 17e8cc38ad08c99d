"""A staged table as both ways of writing need it: its properties, and its edges by node id."""

from kgtool.loaders.staging import Staged


def properties(staged: Staged, table: str) -> dict[str, str]:
    """The Neo4j type of each property in ``table``, spelt as the importer's headers spell it."""
    types = {
        "VARCHAR": "string",
        "VARCHAR[]": "string[]",
        "INTEGER": "long",
        "BIGINT": "long",
        "DOUBLE": "double",
        "DOUBLE[]": "double[]",
        "BIGINT[]": "long[]",
        "BOOLEAN": "boolean",
        "TIMESTAMP": "localdatetime",
    }
    columns = staged.sql.execute(f"DESCRIBE FROM {table}").fetchall()
    return {name: types[kind] for name, kind, *_ in columns if name not in ("key", "tail", "head")}


def cell(name: str, kind: str) -> str:
    """The SQL that selects the property ``name``, whose Neo4j type is ``kind``.

    Times travel as text, which is quicker than the driver's.
    """
    if kind == "localdatetime":
        return f"""replace(t."{name}"::VARCHAR, ' ', 'T')"""
    return f't."{name}"'


def by_node_id(staged: Staged, ends: tuple[str, str, str]) -> str:
    """The edges with these ``ends``, with ids for keys. The tables ``ids_<label>`` give them."""
    return f"""(SELECT a.id AS tail, b.id AS head, t.* EXCLUDE (tail, head)
        FROM {staged.edges[ends]} t
        JOIN ids_{ends[0]} a ON a.key = t.tail JOIN ids_{ends[2]} b ON b.key = t.head)"""
