"""Athena's files. Of their millions of concepts, those are kept that patients' codes lead to."""

from collections.abc import Sequence

from kgtool.code_systems import system_named
from kgtool.loaders.files.folders import Download
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

_COLUMNS: dict[str, dict[str, Kind]] = {
    "concept": {
        "concept_id": "id",
        "concept_name": "name",
        "vocabulary_id": "name",
        "concept_class_id": "name",
        "concept_code": "name",
    },
    "concept_relationship": {
        "concept_id_1": "id",
        "concept_id_2": "id",
        "relationship_id": "text",
        "invalid_reason": "text",
    },
    "relationship": {"relationship_id": "text", "reverse_relationship_id": "text"},
    "concept_ancestor": {"ancestor_concept_id": "id", "descendant_concept_id": "id"},
}


def read_concepts(staged: Staged, sources: Sequence[Download]) -> list[bool]:
    """Make the table ``concepts``. Returns whether each of the ``sources`` has any."""
    found = _read(staged, sources, "concept")
    names = staged.column("SELECT DISTINCT vocabulary_id FROM concept_file")
    systems = ((name, system_named(name or "") or None) for name in names)
    staged.lookup("vocabularies", "vocabulary_id system", systems)
    staged.run("omop/concepts")
    return found


def read_classes(staged: Staged, sources: Sequence[Download]) -> None:
    """Give the orders the ATC classes that the ``sources`` have for them."""
    if staged.size("order_rows") and any(_read(staged, sources, "concept_ancestor")):
        staged.run("omop/classes")
        staged.count("concept_ancestor", "ancestor_rows", rows="sum(rows)")


def read_relations(staged: Staged, sources: Sequence[Download]) -> None:
    """Add the relations in ``sources`` that lead from the codes in use, or from their ancestors."""
    _read(staged, sources, "relationship")
    found = _read(staged, sources, "concept_relationship")
    staged.run("omop/relations")
    staged.count("concept", "concept_rows", merged_into="kept_concepts")
    if any(found):
        staged.count("concept_relationship", "link_rows", merged_into="kept_links")


def _read(staged: Staged, sources: Sequence[Download], name: str) -> list[bool]:
    """Make the view ``<name>_file`` of all sources. A site's own ids may be in ``2b_<name>``."""
    columns = _COLUMNS[name]
    views = [f"SELECT {', '.join(f'NULL::TEXT AS {column}' for column in columns)} WHERE false"]
    found = []
    for source in sources:
        tables = [source.table(name), source.matching(rf"/2b_{name}\.(csv(\.gz)?|parquet)")]
        for paths in filter(None, tables):
            view = f"{name}_{len(views)}"
            Table(staged, paths, next(iter(columns)), bare_tabs=True).read(view, columns)
            views.append(f"SELECT * EXCLUDE (row) FROM {view}")
        found.append(any(tables))
    if any(found):
        staged.absent[:] = [table for table in staged.absent if table != name]
    staged.sql.execute(f"CREATE VIEW {name}_file AS {' UNION ALL '.join(views)}")
    return found
