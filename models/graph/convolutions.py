"""Graph convolutions with weights by edge type. A node sums its results over the types.

They equal PyG's layers, and take the same normalisation and softmax from it. They aggregate with
``kernels.sparse``, which makes no message per edge.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.graph.neighbours import Adjacency, Hop
from kgtool.models.kernels import aligned
from kgtool.models.kernels.blocked import SageStacks, worth_blocks
from kgtool.models.kernels.dense import Dense, linear
from kgtool.models.kernels.sparse import Neighbours, aggregate
from kgtool.models.knowledge import Knowledge
from kgtool.models.layers.perceptron import mlp
from kgtool.ragged import Array


class Convolution(nn.Module):
    """The weights of one layer for one edge type, from ``width`` channels to as many."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    @classmethod
    def adjacency(cls, knowledge: Knowledge) -> Adjacency:
        """The edges of ``knowledge``, as this convolution weighs them."""
        edges = []
        for number, edge_type in enumerate(knowledge.edge_types):
            own = knowledge.edge_type == number
            weight = knowledge.edge_weight[own] if edge_type.weighted else None
            edge_index, weight = cls.weigh(knowledge.edge_index[:, own], weight, knowledge.nodes)
            edges.append((edge_index.numpy(), weight.numpy()))
        target_kinds = [edge_type.target_kind for edge_type in knowledge.edge_types]
        return Adjacency.of(edges, knowledge.node_kind.numpy(), target_kinds)

    @staticmethod
    def weigh(edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor]:
        """``edge_index`` and its ``edge_weight`` or 1, with a self-loop on all ``nodes``."""
        from kgtool.models.graph.pyg import add_self_loops, remove_self_loops

        weight = torch.ones(edge_index.size(1)) if edge_weight is None else edge_weight
        return add_self_loops(*remove_self_loops(edge_index, weight), num_nodes=nodes)  # type: ignore[no-any-return]

    @classmethod
    def forward_shared_input(
        cls, layers: Sequence[Sequence[Self]], h: Tensor, hop: Hop
    ) -> list[Tensor]:
        """The result of each of several layers on one input, which is aggregated once.

        Args:
            layers: Each is a convolution per edge type.
            h: ``[inputs, width]``, which may be wider by the zeros of alignment.
            hop: The messages.
        """
        parts = hop.neighbours.aggregate(h[:, : layers[0][0].width]).split(hop.rows_per_type)
        results = []
        for layer in layers:
            messages = [convolution(x) for convolution, x in zip(layer, parts, strict=True)]
            results.append(hop.sum_over_types(torch.cat(messages)))
        return results


class Sage(Convolution):
    """h_i' = W [h_i; Σ_j w_ij h_j] + b: GraphSAGE, or with given weights PyG's ``GraphConv``."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.linear = Dense(2 * width, width)

    @staticmethod
    def weigh(edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor]:
        """Without ``edge_weight``, each of the ``nodes`` takes the mean over ``edge_index``."""
        if edge_weight is None:
            target: Array = edge_index[1].numpy()
            edge_weight = torch.from_numpy(1 / np.bincount(target, minlength=nodes)[target])
        return edge_index, edge_weight

    @classmethod
    def forward_shared_input(
        cls, layers: Sequence[Sequence[Self]], h: Tensor, hop: Hop
    ) -> list[Tensor]:
        neighbours = hop.neighbours
        on_gpu = aligned.worth_aligning(h)
        is_plain = neighbours.rows is None and not neighbours.weight.requires_grad
        if is_plain and (on_gpu or worth_blocks(h, len(neighbours.ptr))):
            weight = torch.cat([only.linear.weight for (only,) in layers])
            bias = torch.cat([only.linear.bias for (only,) in layers])
            stacks = aligned.sage_stacks if on_gpu else SageStacks.apply
            return list(stacks(h, neighbours, weight, bias))
        h = h[:, : layers[0][0].width]
        around = neighbours.aggregate(h)
        if neighbours.rows is not None:
            return [cls._typed(layer, h, around, hop) for layer in layers]
        both = torch.cat([neighbours.own(h), around], 1)
        return [only.linear(both) for (only,) in layers]

    @staticmethod
    def _typed(layer: Sequence["Sage"], h: Tensor, around: Tensor, hop: Hop) -> Tensor:
        """A node's own vector meets the sum of its types' weights, so it is multiplied once."""
        width = h.size(1)
        parts = zip(layer, around.split(hop.rows_per_type), strict=True)
        messages = [linear(x, each.linear.weight[:, width:]) for each, x in parts]
        result = hop.sum_over_types(torch.cat(messages))
        for kind, targets in hop.targets_by_kind.items():
            into = [
                each.linear for each, k in zip(layer, hop.target_kinds, strict=True) if k == kind
            ]
            weight = torch.stack([each.weight[:, :width] for each in into]).sum(0)
            bias = torch.stack([each.bias for each in into]).sum(0)
            result.index_add_(0, targets, linear(h.index_select(0, targets), weight, bias))
        return result


class Gcn(Convolution):
    """h_i' = W Σ_j w_ij h_j / sqrt(d_i d_j) + b."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.transform = Dense(width, width)

    @staticmethod
    def weigh(edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor]:
        from kgtool.models.graph.pyg import gcn_norm

        with_loops = Convolution.weigh(edge_index, edge_weight, nodes)
        return gcn_norm(*with_loops, nodes, add_self_loops=False)  # type: ignore[no-any-return]

    def forward(self, aggregated: Tensor) -> Any:
        """Transform the ``aggregated`` neighbours of each node."""
        return self.transform(aggregated)


class Gin(Convolution):
    """h_i' = MLP(h_i + Σ_j w_ij h_j)."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.transform = mlp(width, width, width)

    def forward(self, aggregated: Tensor) -> Any:
        """Transform the ``aggregated`` neighbours of each node."""
        return self.transform(aggregated)


class Gat(Convolution):
    """h_i' = Σ_j α_ij W h_j + b, α_ij ∝ w_ij exp LeakyReLU(a · [W h_i; W h_j]), in ``heads``."""

    def __init__(self, width: int, heads: int = 1) -> None:
        super().__init__(width)
        self.linear = nn.Linear(width, width, bias=False)
        self.attention = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(2, heads, width // heads))
        )
        self.bias = nn.Parameter(torch.zeros(width))

    @classmethod
    def forward_shared_input(
        cls, layers: Sequence[Sequence[Self]], h: Tensor, hop: Hop
    ) -> list[Tensor]:
        h = h[:, : layers[0][0].width]
        parts = hop.by_type()
        results = []
        for layer in layers:
            messages = [gat(h, part) for gat, part in zip(layer, parts, strict=True)]
            results.append(hop.sum_over_types(torch.cat(messages)))
        return results

    def forward(self, h: Tensor, neighbours: Neighbours) -> Tensor:
        """Attend over each node's ``neighbours``, whose states are rows of ``h``."""
        from kgtool.models.graph.pyg import softmax

        z = self.linear(h).float().unflatten(1, self.attention.shape[1:])
        row = torch.repeat_interleave(neighbours.ptr.diff(), output_size=len(neighbours.source))
        receives = (neighbours.own(z) * self.attention[0]).sum(2).index_select(0, row)
        sends = (z * self.attention[1]).sum(2).index_select(0, neighbours.source)
        weight = neighbours.weight[:, None]
        scores = F.leaky_relu(receives + sends, 0.2) + weight.clamp(min=1e-30).log()
        alpha = softmax(scores, row, num_nodes=len(neighbours.ptr) - 1) * (weight > 0)
        heads = [
            aggregate(x.contiguous(), neighbours.source, neighbours.ptr, w)
            for x, w in zip(z.unbind(1), alpha.T, strict=True)
        ]
        return torch.cat(heads, 1) + self.bias


CONVOLUTIONS: dict[str, type[Convolution]] = {"sage": Sage, "gcn": Gcn, "gat": Gat, "gin": Gin}
