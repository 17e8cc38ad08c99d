"""The concept embedding of MMUGL (Burger et al., 2023, equations 1 and 10 to 13)."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgtool.models.graph.convolutions import Convolution, Sage
from kgtool.models.graph.neighbours import Adjacency, Field, Hop, receptive_field
from kgtool.models.kernels import aligned
from kgtool.models.kernels.blocked import LinearOfRows, worth_blocks
from kgtool.models.kernels.dense import Dense, computed_type


class Lookup(NamedTuple):
    """The vectors of ``nodes`` and then the mask's, with the row of each token asked for."""

    table: Tensor
    nodes: Tensor
    rows: list[Tensor]


class NameInputs(nn.Module):
    """A linear map of the fixed name embeddings ``x`` to this ``width``.

    On a GPU its rows are ``aligned``.
    """

    x: Tensor

    def __init__(self, x: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("x", x, persistent=False)
        self.projection = Dense(x.size(1), width)
        self._as_type: dict[torch.dtype, Tensor] = {}

    def forward(self, nodes: Tensor) -> Tensor:
        """``[nodes, width]``."""
        if aligned.worth_aligning(self.x):
            if (kind := computed_type(self.x)) not in self._as_type:
                self._as_type[kind] = self.x.to(kind)
            return aligned.project(self._as_type[kind].index_select(0, nodes), self.projection)
        if worth_blocks(self.x, len(nodes)):
            result: Tensor = LinearOfRows.apply(self.x, nodes, *self.projection.parameters())
            return result
        return self.projection.forward(self.x.index_select(0, nodes))


class TableInputs(nn.Module):
    """A free vector of this ``width`` for each ``known`` node, and zero for the others."""

    def __init__(self, known: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(known, width)))

    def forward(self, nodes: Tensor) -> Tensor:
        """``[nodes, width]``."""
        return rows_or_zero(self.weight, nodes)


def rows_or_zero(table: Tensor, rows: Tensor) -> Tensor:
    """These ``rows`` of the ``table``, and zero for those past its end."""
    return table.index_select(0, rows.clamp(max=len(table) - 1)) * (rows < len(table))[:, None]


class GraphLayer(nn.Module):
    """A ``convolution`` of this ``width`` for each of so many ``edge_types``."""

    def __init__(self, convolution: type[Convolution], width: int, edge_types: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(convolution(width) for _ in range(edge_types))
        if convolution is Sage:  # start as its two square layers would
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -(width**-0.5), width**-0.5)


class ConceptEmbedding(nn.Module):
    """The element-wise maximum of several GNNs over shared inputs; at depth 0, the inputs.

    The token ``mask_token``, one past the last node, and ``cls`` are free vectors that bypass the
    GNN.

    Args:
        inputs: Gives ``[nodes, width]`` for some nodes.
        nodes: How many there are.
        known: How many of them, the first ones, training may depend on.
        width: Of each vector.
        adjacency: The edges, as the convolution weighs them. Depth 0 needs none.
        convolution: The kind of layer.
        depth: The layers of each GNN.
        stacks: The number of GNNs.
    """

    frozen: Tensor | None

    def __init__(
        self,
        inputs: nn.Module,
        *,
        nodes: int,
        known: int,
        width: int,
        adjacency: Adjacency | None = None,
        convolution: type[Convolution] = Sage,
        depth: int = 0,
        stacks: int = 1,
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.mask_token = nodes
        self.known = known
        self.width = width
        self.adjacency = adjacency
        self.convolution = convolution
        self.depth = depth
        edge_types = len(adjacency.target_kinds) if adjacency else 0
        self.stacks = nn.ModuleList(
            nn.ModuleList(GraphLayer(convolution, width, edge_types) for _ in range(depth))
            for _ in range(stacks if depth else 0)
        )
        self.cls = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, width)))
        self.mask = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, width)))
        self.register_buffer("frozen", None, persistent=False)
        self._whole: Field | None = None

    def forward(self, field: Field) -> Tensor:
        """The vectors of the nodes that ``field`` was made for, ``[nodes, width]``."""
        return self.propagate(self.inputs(field.nodes), field.hops)

    def propagate(self, inputs: Tensor, hops: list[Hop]) -> Tensor:
        """The GNN's output, from its ``inputs`` and the ``hops`` of their field."""
        if not hops:
            return inputs[:, : self.width].float()
        convolve = self.convolution.forward_shared_input
        stacks: Any = self.stacks
        first, *deeper = zip(*([each.convolutions for each in own] for own in stacks), strict=True)
        states = convolve(first, inputs, hops[0])
        for layers, hop in zip(deeper, hops[1:], strict=True):
            pairs = zip(layers, states, strict=True)
            states = [convolve([layer], h.relu_(), hop)[0] for layer, h in pairs]
        return reduce(_maximum, states)[:, : self.width].float()

    def field(self, nodes: np.ndarray) -> Field:
        """All that the vectors of the distinct ``nodes`` depend on."""
        if self.adjacency is None:
            return Field(torch.from_numpy(nodes), []).to(self.cls.device)
        return receptive_field(self.adjacency, nodes, self.depth).to(self.cls.device)

    def lookup(self, tokens: list[Tensor]) -> Lookup:
        """Embed the nodes that the ``tokens`` name.

        A CPU embeds only their receptive field. A GPU embeds the whole graph, which it does sooner
        than it could tell the host which nodes it needs.
        """
        frozen = self.frozen
        if not self.cls.is_cpu:
            return self._lookup_in_whole(tokens)
        used = torch.zeros(self.mask_token + 1, dtype=torch.bool)
        nodes = used.index_fill_(0, torch.cat(tokens), True)[:-1].nonzero()[:, 0]
        row = torch.full_like(used, len(nodes), dtype=torch.long)
        row[nodes] = torch.arange(len(nodes))
        vectors = (
            self(self.field(nodes.numpy())) if frozen is None else frozen.index_select(0, nodes)
        )
        return Lookup(torch.cat([vectors, self.mask]), nodes, [row[part] for part in tokens])

    def _lookup_in_whole(self, tokens: list[Tensor]) -> Lookup:
        """A row per node or, where that is fewer, per token."""
        vectors = self.frozen
        if vectors is None:
            self._whole = self._whole or self.field(np.arange(self.mask_token))
            vectors = self(self._whole)
        sizes = [len(part) for part in tokens]
        rows = torch.arange(min(sum(sizes), len(vectors)), device=vectors.device)
        if len(rows) == len(vectors):
            return Lookup(torch.cat([vectors, self.mask]), rows, tokens)
        every = torch.cat(tokens)
        nodes = every.clamp(max=len(vectors) - 1)
        rows = rows.masked_fill(every == self.mask_token, len(rows))
        table = torch.cat([vectors.index_select(0, nodes), self.mask])
        return Lookup(table, nodes, list(rows.split(sizes)))

    def table(self) -> Tensor:
        """Every node's vector.

        Training nodes are embedded separately, so that held-out ones cannot change their rounding.
        """
        parts = np.split(np.arange(self.mask_token), [self.known])
        return torch.cat([self(self.field(nodes)) for nodes in parts if len(nodes)])

    @torch.no_grad()
    def freeze(self) -> None:
        """Stop training, and compute every vector once."""
        self.requires_grad_(False)
        self.frozen = self.table()


def _maximum(a: Tensor, b: Tensor) -> Tensor:
    """As ``torch.maximum``, whose gradient spends most of its time on ties."""
    return b + (a - b).relu_()
