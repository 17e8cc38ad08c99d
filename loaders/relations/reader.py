"""A table of typed relations, whose ends are CUIs or ``SYSTEM:code``."""

from pathlib import Path

from kgtool.code_systems import system_named
from kgtool.errors import KgtoolError
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

_COLUMNS: dict[str, Kind] = {"source": "text", "relation": "text", "target": "text"}


def read_relations(staged: Staged, path: Path, *, may_be_empty: bool = False) -> None:
    """Stage the table at ``path``, which ``may_be_empty`` to remove what it had before."""
    staged.identify("relations")
    staged.files.append(path)
    Table(staged, path, *_COLUMNS).read("relation_file", _COLUMNS)
    cells = "SELECT source AS cell FROM relation_file UNION SELECT target FROM relation_file"
    staged.sql.execute(f"CREATE TABLE cells AS {cells}")
    prefixes = "SELECT DISTINCT split_part(cell, ':', 1) FROM cells WHERE contains(cell, ':')"
    systems = ((prefix, system_named(prefix) or None) for prefix in staged.column(prefixes))
    staged.lookup("systems", "prefix system", systems)
    staged.run("relations/rows")
    count = staged.count(path.name, "edge_rows", merged_into="related")
    malformed = staged.column("SELECT cell[:40] FROM ends WHERE key IS NULL ORDER BY cell LIMIT 5")
    if count.dropped.get("malformed end", 0) > count.kept:
        raise KgtoolError(
            f"Most rows of {path} have a malformed end, such as {malformed[0]!r}. "
            "Write each as a CUI or as SYSTEM:code, such as C0018801 or ICD10CM:I50.9."
        )
    if not count.kept and (count.read or not may_be_empty):
        raise KgtoolError(f"{path} has no row with a source, a relation and another target.")
    if malformed:
        staged.notices.append(f"Malformed ends in {path.name}, such as: {', '.join(malformed)}.")
    staged.sql.execute(f'ALTER TABLE codes RENAME title TO "{staged.source}_name"')
    staged.nodes["Code"] = "codes"
    staged.edges["Code", "RELATED", "Code"] = "related"
    staged.concepts = staged.column("SELECT DISTINCT key FROM used_ends WHERE system IS NULL")
