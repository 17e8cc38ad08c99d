"""What the graph says of each code, found by walking its edges. Nothing here is learned."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse import csr_array

from kgtool.code_systems import system_of
from kgtool.models.knowledge import Knowledge
from kgtool.ragged import Array, owners
from kgtool.relation_roles import HIGHEST, PARENT, SAME, UPWARD, WALKED

BROADEST = 200  # known codes; a relation of anything broader says little of each


class Lineage:
    """The codes of some ``knowledge`` in its typed edges.

    Known codes walk only the edges that were read for known codes, so no held-out patient shapes
    what is learned. If ``rewired``, each known code has the place of another of its kind, and the
    equivalents are drawn at random too.
    """

    def __init__(self, knowledge: Knowledge, *, rewired: bool = False) -> None:
        self.vocabulary = vocabulary = knowledge.vocabulary
        self.edges = edges = knowledge.relations
        self.rewired = rewired
        self.known = known = vocabulary.known
        systems = {system_of(key) for key in vocabulary.keys[:known]}
        self._equivalents = [
            [key for key in own if system_of(key) in systems]
            for own in vocabulary.equivalents[known:]
        ]
        lists = vocabulary.keys, *vocabulary.ancestors, *self._equivalents
        named = pd.Series([key for own in lists for key in own], dtype="str")
        every = pd.concat([named, edges["source"], edges["target"]])
        self.keys: pd.Index[str] = pd.Index(every.unique())
        self._ends = np.stack([self._places(edges[end]) for end in ("source", "target")])

    @cached_property
    def above(self) -> csr_array:
        """``[codes, keys]``: each code, what it maps to, and all that is above those."""
        known = self.known
        own = self._incidence([[key] for key in self.vocabulary.keys])
        ancestors = self._incidence(self.vocabulary.ancestors)
        of_known = self._walk(own[:known], ancestors[:known], self.edges["known"].to_numpy(bool))
        starts = own[known:] + self._incidence(self._equivalents)
        of_new = self._walk(starts, ancestors[known:], np.ones(len(self.edges), bool))
        return csr_array(scipy.sparse.vstack([of_known[self._order(seed=0)], of_new]))

    @cached_property
    def group_keys(self) -> csr_array:
        """``[groups, keys]``. A group is the keys that the same two or more known codes are under.

        The order is that of the groups' first keys.
        """
        under = self.above[: self.known].T.tocsr()
        under.sort_indices()
        shared = np.flatnonzero(np.diff(under.indptr) > 1)
        groups: dict[bytes, list[int]] = {}
        for key in shared[self.keys[shared].argsort()]:
            codes = under.indices[under.indptr[key] : under.indptr[key + 1]]
            groups.setdefault(codes.tobytes(), []).append(key)
        return incidence(list(groups.values()), len(self.keys))

    @cached_property
    def groups(self) -> csr_array:
        """``[codes, groups]``: which each code is in."""
        return present(self.above @ self.group_keys.T)

    @cached_property
    def beside(self) -> csr_array:
        """``[codes, keys]``: the far ends of each code's other relations, in either direction.

        A code has the relations of what it is under.
        """
        is_narrow = self.above[: self.known].sum(axis=0) <= BROADEST
        is_across = ~self.edges["relation"].isin(WALKED).to_numpy()
        one_way = self._matrix(is_across & is_narrow[self._ends].all(axis=0))
        return present(self.above @ (one_way + one_way.T))

    @cached_property
    def stand_ins(self) -> csr_array:
        """``[codes, known]``: the shares of the known codes that each code stands for.

        A known one stands for itself. A new one stands for its equivalents, each of which counts as
        the nearest known code at or above it. Without any, it stands for such a code of its own.
        """
        vocabulary = self.vocabulary
        known = self.known
        codes = list(zip(vocabulary.kinds, vocabulary.keys, strict=True))
        row = dict(zip(codes[:known], self._order(seed=1).tolist(), strict=True))
        tree = self.edges[self.edges["relation"] == PARENT].drop_duplicates("source")
        parent = dict(zip(tree["source"].tolist(), tree["target"].tolist(), strict=True))

        def nearest(kind: str, path: Iterable[str]) -> list[int]:
            return [row[kind, key] for key in path if (kind, key) in row][:1]

        def upwards(key: str) -> list[str]:
            path = [key]
            while len(path) <= HIGHEST and path[-1] in parent:
                path.append(parent[path[-1]])
            return path

        rows = [[number] for number in range(known)]
        new = zip(codes[known:], self._equivalents, vocabulary.ancestors[known:], strict=True)
        for (kind, _), equivalents, ancestors in new:
            found = [code for key in equivalents for code in nearest(kind, upwards(key))]
            rows.append(found or nearest(kind, ancestors))
        return normalised(incidence(rows, known))

    def _walk(self, codes: csr_array, ancestors: csr_array, usable: Array) -> csr_array:
        same, upward = (
            self._matrix(usable & self.edges["relation"].isin(names).to_numpy())
            for names in (SAME, UPWARD)
        )
        reached = present(codes + codes @ same + ancestors)
        for _ in range(HIGHEST):
            reached = present(reached + reached @ upward)
        return reached

    def _order(self, seed: int) -> Array:
        """The known codes. If they are rewired, each kind is shuffled."""
        draws = np.random.default_rng(seed).random(self.known)
        kinds = np.array(self.vocabulary.kinds[: self.known])
        return np.lexsort([draws, kinds]) if self.rewired else np.arange(self.known)

    def _matrix(self, chosen: Array) -> csr_array:
        ends = self._ends[:, chosen]
        return csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), (len(self.keys),) * 2)

    def _incidence(self, lists: list[list[str]]) -> csr_array:
        columns = self._places([key for own in lists for key in own])
        return _ones(np.array([len(own) for own in lists], int), columns, len(self.keys))

    def _places(self, keys: "list[str] | pd.Series[str]") -> Array:
        return np.asarray(self.keys.get_indexer(pd.Index(keys, dtype="str")))


def incidence(rows: list[list[int]], width: int) -> csr_array:
    """How often each of the ``rows`` has each of so many columns, ``width``."""
    columns = np.array([column for row in rows for column in row], int)
    return _ones(np.array([len(row) for row in rows], int), columns, width)


def present(matrix: csr_array) -> csr_array:
    """1 where the ``matrix`` is positive."""
    return csr_array(matrix > 0, dtype=np.float32)


def normalised(matrix: csr_array, power: float = 1) -> csr_array:
    """Each row of the ``matrix`` over this ``power`` of its sum."""
    sums = np.maximum(matrix.sum(axis=1), 1e-12)
    return csr_array(scipy.sparse.diags_array(sums**-power) @ matrix, dtype=np.float32)


def _ones(sizes: Array, columns: Array, width: int) -> csr_array:
    entries = np.ones(len(columns), np.float32), (owners(sizes), columns)
    return csr_array(entries, (len(sizes), width))
