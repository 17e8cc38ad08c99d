"""What each code in use is a kind of, and what it is called in other code systems."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from kgtool.code_systems import KIND_OF, system_of
from kgtool.cypher import statement
from kgtool.data.graph import Graph
from kgtool.database import Database
from kgtool.parallel import in_threads
from kgtool.ragged import in_parts
from kgtool.relation_roles import SAME
from kgtool.sources import DEFAULT


@dataclass(frozen=True)
class Taxonomy:
    """Each code's ``equivalents`` by key, and the ``table`` that is ``Graph.taxonomy``."""

    equivalents: dict[str, list[str]]
    table: pd.DataFrame

    def added_to(self, graph: Graph) -> Graph:
        """The ``graph`` with it. Codes that it does not have keep their equivalents."""
        pairs = zip(graph.codes["key"].tolist(), graph.equivalents, strict=True)
        column = [self.equivalents.get(key, list(own)) for key, own in pairs]
        codes = graph.codes.assign(equivalents=pd.Series(column, graph.codes.index, object))
        new = self.table[~self.table["key"].isin(graph.taxonomy["key"])]
        table = pd.concat([graph.taxonomy, new], ignore_index=True)
        return replace(graph, codes=codes, taxonomy=table)


def read_taxonomy(
    db: Database, codes: pd.DataFrame, sources: list[str] | None, loaded: list[str]
) -> Taxonomy:
    """That of some codes.

    Args:
        db: The graph.
        codes: Their key, kind and ancestors.
        sources: The vocabularies whose hierarchies count. By default, those of a default export.
        loaded: All the vocabularies of the UMLS.
    """
    codes = codes[codes["kind"] != "lab"]
    used = set(codes["key"].tolist())
    keys = sorted(used.union(*codes["ancestors"]))
    wanted = [[*key.split(":", 1), key in used] for key in keys]
    node_of: dict[str, int] = {}
    direct = {}
    for key, id_, others in read_in_parts(db, "equivalents", "codes", wanted, same=SAME):
        node_of |= {key: id_, **dict(others)}
        direct[key] = sorted({other for other, _ in others})
    equivalents = {
        key: _nearest(kind, (direct.get(each, []) for each in (key, *ancestors)))
        for key, kind, ancestors in zip(
            codes["key"], codes["kind"], codes["ancestors"], strict=True
        )
    }
    starts = {node_of[key] for key in used.union(*equivalents.values()) if key in node_of}
    own = {"sources": sorted(DEFAULT) if sources is None else sources, "loaded": loaded}
    return Taxonomy(equivalents, _above(db, starts, own))


def _nearest(kind: str, lineage: Iterable[list[str]]) -> list[str]:
    """In each system, a code's own equivalents, or those of its nearest ancestor that has any."""
    by_system: dict[str, list[str]] = {}
    for others in lineage:
        found = defaultdict[str, list[str]](list)
        for other in others:
            found[system_of(other)].append(other)
        by_system = found | by_system
    alike = (keys for system, keys in by_system.items() if KIND_OF.get(system, kind) == kind)
    return sorted(key for keys in alike for key in keys)


def _above(db: Database, nodes: set[int], own: dict[str, list[str]]) -> pd.DataFrame:
    found: dict[int, Any] = {}
    while nodes:
        rows = read_in_parts(db, "parents", "nodes", sorted(nodes), **own)
        found |= {row[0]: row[1:] for row in rows}
        nodes = {parent for row in rows for parent in row[3] if parent not in found}
    table = [
        (key, name, parent)
        for key, name, parents, aliases in found.values()
        for parent in [found[each][0] for each in parents] + aliases or [None]
    ]
    frame = pd.DataFrame(table, columns=["key", "name", "parent"], dtype="str")
    return frame.sort_values(["key", "parent"], ignore_index=True)


def read_in_parts(
    db: Database, query: str, name: str, items: list[Any], **others: Any
) -> list[Any]:
    """What a ``query`` collects in ``db`` for the ``items``, which are its parameter ``name``.

    Its ``others`` are the same for each part.
    """

    def read(part: list[Any]) -> list[Any]:
        return db.collected(statement(f"export/{query}"), **{name: part}, **others)

    return [row for rows in in_threads(read, in_parts(items, 5_000)) for row in rows]
