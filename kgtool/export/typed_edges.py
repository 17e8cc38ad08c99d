"""The typed, directed edges around the codes in use, with the concepts that bridge between them.

What is read for a code follows from that code and the database, and never from another code. So a
model that walks from a code finds the same, whoever else is in the export.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain

import pandas as pd

from kgtool.code_systems import system_of
from kgtool.data.graph import RELATION_COLUMNS, Graph
from kgtool.database import Database
from kgtool.export.taxonomy import read_in_parts
from kgtool.relation_roles import HIGHEST, SAME, UPWARD, WALKED

MOST_TARGETS = 100  # of one relation from one node
UNCHOSEN = "their source is not among --sources"
OF_A_HUB = f"one node has over {MOST_TARGETS} of that relation"
TOO_HIGH = f"they are over {HIGHEST} steps above a code"
LOOSE = "they lead to nothing that a known code is under"

Edge = tuple[int, str, int]


@dataclass
class TypedEdges:
    """Reads those of one graph.

    Attributes:
        db: The database.
        sources: The vocabularies whose relations count.
        loaded: All the vocabularies of the UMLS.
    """

    db: Database
    sources: list[str]
    loaded: list[str]
    _dropped: dict[tuple[str, int, str], int] = field(default_factory=dict)

    @property
    def left_out(self) -> dict[str, int]:
        """How many of the edges that were met are not taken, by reason."""
        counts = Counter[str]()
        for (reason, _, _), count in self._dropped.items():
            counts[reason] += count
        return dict(sorted(counts.items()))

    def around(self, graph: Graph, first: int = 0) -> pd.DataFrame:
        """As ``Graph.relations``, for the codes of a ``graph`` from the row ``first`` on."""
        codes = graph.codes.assign(equivalents=graph.equivalents)
        systems = {system_of(key) for key in codes["key"][codes["known"]]}
        codes = codes.iloc[first:]
        known, new = codes[codes["known"]], codes[~codes["known"]]
        equivalents = {
            key for own in new["equivalents"] for key in own if system_of(key) in systems
        }
        found = self._nodes(_with_ancestors(codes) | equivalents)

        def ids(keys: Iterable[str]) -> set[int]:
            return {found[key][0] for key in keys if key in found}

        tree = [found[key] for key in _with_ancestors(known) if key in found]
        edges = self._above(ids(known["key"]), {nodes[0] for nodes in tree})
        reached = {*chain(*tree), *(target for _, _, target in edges)}
        drugs = ids(known["key"][known["kind"] == "drug"])
        across = self._across(set(chain(*tree)), drugs, reached)
        others = self._above(ids({*new["key"], *equivalents}), ids(_with_ancestors(new)))
        below = read_in_parts(self.db, "mapped_below", "nodes", sorted(ids(new["key"])), same=SAME)
        others = others.union(map(tuple, below)) - edges
        of_known = self._table([(*edge, None) for edge in edges] + across).assign(known=True)
        of_new = self._table([(*edge, None) for edge in others]).assign(known=False)
        return pd.concat([of_known, of_new], ignore_index=True)

    def _nodes(self, keys: set[str]) -> dict[str, list[int]]:
        """The id of each code with one of the ``keys``, and then those of its concepts."""
        wanted = [key.split(":", 1) for key in sorted(keys)]
        rows = read_in_parts(self.db, "code_ids", "codes", wanted)
        return {key: [id_, *concepts] for key, id_, concepts in rows}

    def _above(self, codes: set[int], ancestors: set[int]) -> set[Edge]:
        """The mappings from the ``codes``, and all above either end or the ``ancestors``."""
        edges = set(self._edges(codes, SAME))
        seen = level = codes | ancestors | {target for _, _, target in edges}
        for _ in range(HIGHEST):
            step = self._edges(level, UPWARD)
            edges.update(step)
            level = {target for _, _, target in step} - seen
            seen = seen | level
        self._edges(level, UPWARD, refusal=TOO_HIGH)
        return edges

    def _across(
        self, nodes: set[int], drugs: set[int], reached: set[int]
    ) -> list[tuple[int, str, int, int | None]]:
        """The other edges from the ``nodes`` to the ``reached``, each with any ingredient.

        The ``drugs`` have those of their ingredients, as source or as target.
        """
        classes: dict[int, list[int]] = {}
        for drug, ingredient in read_in_parts(self.db, "ingredients", "nodes", sorted(drugs)):
            classes.setdefault(ingredient, []).append(drug)

        def ends(node: int, is_own: bool) -> list[tuple[int, int | None]]:
            return [(node, None)] * is_own + [(drug, node) for drug in classes.get(node, ())]

        kept: list[tuple[int, str, int, int | None]] = []
        loose = Counter[tuple[str, int, str]]()
        for source, relation, target in self._edges(nodes | classes.keys(), None):
            if relation in WALKED:
                continue
            targets = ends(target, target in reached)
            loose[LOOSE, source, relation] += not targets
            for a, ingredient in ends(source, source in nodes):
                kept += [
                    (a, relation, b, other if ingredient is None else ingredient)
                    for b, other in targets
                    if a != b
                ]
        self._dropped |= +loose
        return kept

    def _edges(
        self, nodes: Collection[int], wanted: Collection[str] | None, refusal: str | None = None
    ) -> list[Edge]:
        """Those of the ``wanted`` relations from the ``nodes``. With a ``refusal``, none."""
        own = {"sources": self.sources, "loaded": self.loaded, "wanted": wanted}
        most = 0 if refusal else MOST_TARGETS
        rows = read_in_parts(self.db, "typed_edges", "nodes", sorted(nodes), most=most, **own)
        edges = []
        for node, relation, counts, size, targets in rows:
            edges += [(node, relation, target) for target in targets]
            if not targets:
                reason = (refusal or OF_A_HUB) if counts else UNCHOSEN
                self._dropped[reason, node, relation] = size
        return edges

    def _table(self, edges: list[tuple[int, str, int, int | None]]) -> pd.DataFrame:
        ids = {node for a, _, b, via in edges for node in (a, b, via) if node is not None}
        rows = read_in_parts(self.db, "node_names", "nodes", sorted(ids))
        named = {id_: (key, name or key) for id_, key, name in rows}
        table = [
            (*named[a], relation, *named[b], None if via is None else named[via][1])
            for a, relation, b, via in edges
        ]
        frame = pd.DataFrame(table, columns=RELATION_COLUMNS, dtype="str")
        return frame.drop_duplicates().sort_values(RELATION_COLUMNS, ignore_index=True)


def _with_ancestors(codes: pd.DataFrame) -> set[str]:
    return set(codes["key"]).union(*codes["ancestors"])
