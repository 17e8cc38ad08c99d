"""Typed edges as one sparse matrix, and the part of it that some nodes depend on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgtool.models.kernels.sparse import Neighbours
from kgtool.models.tensors import Tensors
from kgtool.ragged import Array, offsets, ranges


@dataclass(frozen=True)
class Adjacency:
    """A row for each target node and each type of edge into it, sorted by both.

    So many edge types cost as much as their edges, and not a pass over the graph each. With one
    type, every node has one row, which may be empty.

    Attributes:
        source: Each edge's source. Row ``r`` has the edges from ``ptr[r]`` to ``ptr[r + 1]``.
        weight: Each edge's weight.
        ptr: Where each row's edges start.
        row_type: Each row's edge type.
        node_ptr: Where each node's rows start.
        node_kind: Each node's kind.
        target_kinds: The kind of node that each edge type ends in.
    """

    source: Array
    weight: Array
    ptr: Array
    row_type: Array
    node_ptr: Array
    node_kind: Array
    target_kinds: tuple[int, ...]

    @classmethod
    def of(
        cls, edges: Sequence[tuple[Array, Array]], node_kind: Array, target_kinds: Sequence[int]
    ) -> "Adjacency":
        """Build it.

        Args:
            edges: The ``edge_index`` and ``edge_weight`` of each type.
            node_kind: Each node's kind.
            target_kinds: The kind that each type ends in. Its edges into others are left out.
        """
        types = len(edges)
        source, target = np.hstack([edge_index for edge_index, _ in edges])
        weight = np.concatenate([edge_weight for _, edge_weight in edges]).astype(np.float32)
        edge_type = np.repeat(np.arange(types), [len(edge_weight) for _, edge_weight in edges])
        key = target * types + edge_type
        order = np.argsort(key, kind="stable")
        order = order[(node_kind[target] == np.take(target_kinds, edge_type))[order]]
        degree = np.bincount(key[order], minlength=len(node_kind) * types)
        rows = np.arange(len(degree)) if types == 1 else np.flatnonzero(degree)
        return cls(
            source=source[order],
            weight=weight[order],
            ptr=offsets(degree[rows]),
            row_type=rows % types,
            node_ptr=offsets(np.bincount(rows // types, minlength=len(node_kind))),
            node_kind=node_kind,
            target_kinds=tuple(target_kinds),
        )


@dataclass(frozen=True)
class Hop(Tensors):
    """One layer's messages. Its outputs are the first ``size`` of its inputs.

    Attributes:
        size: The number of targets.
        neighbours: Their rows of the matrix, type after type.
        rows_per_type: How many of those rows each edge type has.
        edges_per_type: How many edges.
        targets_by_kind: With several edge types, the targets of each kind of node.
        target_kinds: The kind of node that each edge type ends in.
    """

    size: int
    neighbours: Neighbours
    rows_per_type: tuple[int, ...]
    edges_per_type: tuple[int, ...]
    targets_by_kind: dict[int, Tensor]
    target_kinds: tuple[int, ...]

    def sum_over_types(self, x: Tensor) -> Tensor:
        """``[size, width]``, from ``x`` with a row for each of the matrix's."""
        rows = self.neighbours.rows
        return x if rows is None else x.new_zeros(self.size, x.size(1)).index_add_(0, rows, x)

    def by_type(self) -> list[Neighbours]:
        """The rows of each edge type."""
        whole = self.neighbours
        if whole.rows is None:
            return [whole]
        starts = offsets(np.array(self.rows_per_type)).tolist()
        parts = zip(
            whole.rows.split(self.rows_per_type),
            whole.source.split(self.edges_per_type),
            whole.weight.split(self.edges_per_type),
            starts,
            strict=False,
        )
        return [
            Neighbours(rows, source, whole.ptr[start:][: len(rows) + 1] - whole.ptr[start], weight)
            for rows, source, weight, start in parts
        ]


@dataclass(frozen=True)
class Field(Tensors):
    """The nodes that the first layer reads, the wanted ones first, and each layer's messages."""

    nodes: Tensor
    hops: list[Hop]


def receptive_field(adjacency: Adjacency, nodes: Array, depth: int) -> Field:
    """All that distinct ``nodes`` depend on in ``depth`` layers of ``adjacency``, unsampled."""
    place = np.full(len(adjacency.node_kind), -1)
    place[nodes] = np.arange(len(nodes))
    hops: list[Hop] = []
    for _ in range(depth):
        hop, added = _hop(adjacency, nodes, place)
        hops.insert(0, hop)
        nodes = np.concatenate([nodes, added])
    return Field(torch.from_numpy(nodes), hops)


def _hop(adjacency: Adjacency, targets: Array, place: Array) -> tuple[Hop, Array]:
    """The messages into ``targets``, and their new senders, each of which gets a ``place``."""
    types = len(adjacency.target_kinds)
    rows = targets
    row_targets = None
    by_kind = {}
    if types > 1:
        counts = adjacency.node_ptr[targets + 1] - adjacency.node_ptr[targets]
        rows = ranges(adjacency.node_ptr[targets], counts)
        order = np.argsort(adjacency.row_type[rows], kind="stable")
        rows = rows[order]
        row_targets = torch.from_numpy(np.repeat(np.arange(len(targets)), counts)[order])
        for kind in dict.fromkeys(adjacency.target_kinds):
            by_kind[kind] = torch.from_numpy(np.flatnonzero(adjacency.node_kind[targets] == kind))
    degrees = adjacency.ptr[rows + 1] - adjacency.ptr[rows]
    edge = ranges(adjacency.ptr[rows], degrees)
    source = adjacency.source[edge]
    reached = np.zeros(len(place), bool)
    reached[source] = True
    added = np.flatnonzero(reached & (place < 0))
    place[added] = len(targets) + np.arange(len(added))
    matrix = place[source], offsets(degrees), adjacency.weight[edge]
    row_type = adjacency.row_type[rows]
    hop = Hop(
        size=len(targets),
        neighbours=Neighbours(row_targets, *map(torch.from_numpy, matrix)),
        rows_per_type=tuple(np.bincount(row_type, minlength=types).tolist()),
        edges_per_type=tuple(np.bincount(row_type, degrees, types).astype(int).tolist()),
        targets_by_kind=by_kind,
        target_kinds=adjacency.target_kinds,
    )
    return hop, added
