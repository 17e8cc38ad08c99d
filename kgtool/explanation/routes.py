"""The typed edges by which a model came from a code to what it shares or borrows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from kgtool.data.graph import Graph
from kgtool.models.mmugl.sharing import Sharing
from kgtool.ragged import Array
from kgtool.relation_roles import MEANS, PARENT, SAME, WALKED

NAMESAKE = "has a name like"
DETOUR = 10  # the cost of a step upwards, on the way to a code's equivalent


@dataclass(frozen=True)
class Step:
    """An edge, which reads from ``source`` to ``target``."""

    source: str
    source_name: str
    relation: str
    target: str
    target_name: str


@dataclass(frozen=True)
class Route:
    """``steps`` from the key ``start``. One to a code that is borrowed from has a ``share``."""

    start: str
    steps: list[Step]
    share: float | None = None

    def __str__(self) -> str:
        text = at = self.start
        for step in self.steps:
            is_forward = step.source == at
            at, name = (
                (step.target, step.target_name) if is_forward else (step.source, step.source_name)
            )
            text += f" —{step.relation}→ " if is_forward else f" ←{step.relation}— "
            text += name if ":" not in at or name == at else f"{at} ({name})"
        return text if self.share is None else f"{text}: {self.share:.0%}"


class Routes:
    """Those in the ``graph`` of a model with this ``sharing``. Codes are rows of that graph."""

    def __init__(self, graph: Graph, sharing: Sharing) -> None:
        self.graph = graph
        self.sharing = sharing
        self._code_keys: list[str] = graph.codes["key"].tolist()

    def borrowed(self, code: int) -> list[tuple[int, Route]]:
        """The known codes that a new ``code`` borrows from, the largest share first."""
        own = self.sharing.own[[code]]
        start = self._code_keys[code]
        by_name = not self.sharing.stand_ins[[code]].nnz
        names = self.graph.codes["name"]
        found = []
        for share, known in sorted(zip(own.data.tolist(), own.indices.tolist(), strict=True))[::-1]:
            end = self._code_keys[known]
            steps = [] if by_name else self._to_stand_in(code, end)
            direct = Step(start, names[code], NAMESAKE if by_name else "rewired", end, names[known])
            found.append((known, Route(start, steps or [direct], share)))
        return found

    def shared(self, code: int) -> dict[int, Route]:
        """The shortest to each of a ``code``'s groups, nearest first."""
        keys = self.sharing.lineage.group_keys
        start = self._code_keys[code]
        routes = {}
        for group in self.sharing.groups[[code]].indices.tolist():
            if steps := self._path(self._upward, start, keys[[group]].indices):
                routes[group] = Route(start, steps)
        return dict(sorted(routes.items(), key=lambda item: len(item[1].steps)))

    def to_label(self, code: int, label_codes: Array) -> Route | None:
        """By a relation such as ``may_treat``, from a ``code`` to any of the ``label_codes``."""
        lineage = self.sharing.lineage
        own = lineage.above[[code]].indices
        ends = np.intersect1d(lineage.above[label_codes].indices, lineage.beside[[code]].indices)
        edges = self._edges.drop(self._walked.index)
        start = self._code_keys[code]
        for near, far in ("ab", "ba"):
            joining = edges[edges[near].isin(own) & edges[far].isin(ends)]
            steps = self._path(self._upward, start, joining[near].to_numpy())
            if steps is not None:
                top = self._place(steps[-1].target if steps else start)
                return Route(start, [*steps, self._step(joining[joining[near] == top].index[0])])
        return None

    def _to_stand_in(self, code: int, known: str) -> list[Step]:
        """To an equivalent or an ancestor, and from there up to the ``known`` code."""
        start = self._code_keys[code]
        tree = self._tree
        below = np.isfinite(dijkstra(tree.T, indices=self._place(known)))
        others = self._keys.get_indexer(pd.Index(list(self.graph.equivalents[code]), dtype="str"))
        others = others[(others >= 0) & below[others]]
        first = self._path(self._sideways, start, others) or []
        for step in first:
            start = step.target if step.source == start else step.source
        return first + (self._path(tree, start, np.array([self._place(known)])) or [])

    def _path(self, moves: csr_array, start: str, ends: Array) -> list[Step] | None:
        """The shortest from the key ``start`` to any of the places ``ends``, if there is one."""
        if not len(ends):
            return None
        cost, before = dijkstra(moves, indices=self._place(start), return_predecessors=True)
        path = [int(ends[cost[ends].argmin()])]
        if np.isinf(cost[path[0]]):
            return None
        while before[path[-1]] >= 0:
            path.append(int(before[path[-1]]))
        walked = self._walked
        rows = walked.index.to_numpy()
        a, b = walked["a"].to_numpy(), walked["b"].to_numpy()
        return [
            self._step(rows[np.argmax(2 * ((a == x) & (b == y)) + ((a == y) & (b == x)))])
            for x, y in pairwise(path[::-1])
        ]

    def _moves(self, costs: dict[str, tuple[int, int]]) -> csr_array:
        """Each relation at its costs along and against its arrow, where 0 is not at all."""
        edges = self._edges[self._edges["relation"].isin(costs.keys())]
        along, against = (
            edges["relation"].map({r: c[i] for r, c in costs.items()}) for i in (0, 1)
        )
        moves = pd.concat([
            pd.DataFrame({"a": edges["a"], "b": edges["b"], "cost": along}),
            pd.DataFrame({"a": edges["b"], "b": edges["a"], "cost": against}),
        ])  # fmt: skip
        moves = moves[moves["cost"] > 0].groupby(["a", "b"], as_index=False).min()
        ends = moves["a"].to_numpy(np.int32), moves["b"].to_numpy(np.int32)
        return csr_array((moves["cost"].to_numpy(float), ends), (len(self._keys),) * 2)

    def _step(self, row: int) -> Step:
        edge = self._edges.loc[row].to_dict()
        relation = edge["relation"].replace("_", " ")
        if isinstance(edge["ingredient"], str):
            relation += f" (by {edge['ingredient']})"
        return Step(
            edge["source"], edge["source_name"], relation, edge["target"], edge["target_name"]
        )

    def _place(self, key: str) -> int:
        return int(self._keys.get_indexer(pd.Index([key]))[0])

    @property
    def _keys(self) -> "pd.Index[str]":
        return self.sharing.lineage.keys

    @cached_property
    def _upward(self) -> csr_array:
        return self._moves(dict.fromkeys(WALKED, (1, 0)))

    @cached_property
    def _tree(self) -> csr_array:
        return self._moves({PARENT: (1, 0)})

    @cached_property
    def _sideways(self) -> csr_array:
        return self._moves({PARENT: (DETOUR, 1), MEANS: (1, 1)} | dict.fromkeys(SAME, (1, 1)))

    @cached_property
    def _walked(self) -> pd.DataFrame:
        return self._edges[self._edges["relation"].isin(WALKED)]

    @cached_property
    def _edges(self) -> pd.DataFrame:
        """The typed ones and the codes' own trees, with their ends' places as ``a`` and ``b``."""
        graph = self.graph
        edges = graph.relations
        paths = zip(self._code_keys, graph.codes["ancestors"], strict=True)
        placed = set(edges["source"][edges["relation"] == PARENT].tolist())
        pairs = {
            pair
            for key, above in paths
            for pair in pairwise([key, *above])
            if pair[0] not in placed
        }
        tree = pd.DataFrame(sorted(pairs), columns=["source", "target"], dtype="str")
        names = pd.concat([graph.codes, graph.nodes]).groupby("key")["name"].first()
        for end in ("source", "target"):
            tree[f"{end}_name"] = tree[end].map(names).fillna(tree[end])
        edges = pd.concat([edges, tree.assign(relation=PARENT)], ignore_index=True)
        a, b = (self._keys.get_indexer(pd.Index(edges[end])) for end in ("source", "target"))
        return edges.assign(a=a, b=b)
