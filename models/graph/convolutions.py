"""Graph convolutions on one relation, all on the same neighbour aggregation.

Each is in two halves. ``gather`` has no parameters, so stacks with the same input share it.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.graph.neighbours import Neighbours, Relation, aggregate
from kgtool.models.kernels import aligned
from kgtool.models.kernels.blocked import SageStacks, worth_blocks
from kgtool.models.kernels.dense import Dense, mlp
from kgtool.ragged import Array, owners


class Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    @staticmethod
    def relation(edge_index: Array, edge_weight: Array | None, receives: Array) -> Relation:
        """The edges as this convolution weighs them: by default as given, with self-loops."""
        apart, loops = edge_index[0] != edge_index[1], np.flatnonzero(receives)
        weight = np.ones(len(apart)) if edge_weight is None else edge_weight
        edges = np.hstack([edge_index[:, apart], [loops, loops]])
        return Relation.from_edges(edges, np.append(weight[apart], np.ones(len(loops))), receives)

    @classmethod
    def together(cls, convolutions: list[Any], h: Tensor, part: Neighbours) -> list[Tensor]:
        """The results of several of this kind on one input."""
        gathered = cls.gather(h[:, : convolutions[0].width], part)  # less any alignment
        return [convolution(gathered, part) for convolution in convolutions]

    @staticmethod
    def gather(h: Tensor, part: Neighbours) -> Tensor:
        return aggregate(h, part.source, part.ptr, part.weight).to(h.dtype)


class Sage(Convolution):
    """h_i' = W [h_i; Σ_j w_ij h_j] + b: GraphSAGE, or with given weights PyG's ``GraphConv``."""

    relation = staticmethod(Relation.from_edges)

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.linear = Dense(2 * width, width)

    @classmethod
    def together(cls, convolutions: list[Any], h: Tensor, part: Neighbours) -> list[Tensor]:
        on_gpu, plain = (
            aligned.worth_aligning(h),
            part.rows is None and not part.weight.requires_grad,
        )
        if not (plain and (on_gpu or worth_blocks(h, len(part.ptr)))):
            return super().together(convolutions, h, part)
        weights, biases = zip(*(each.linear.parameters() for each in convolutions), strict=True)
        stacks = aligned.sage_stacks if on_gpu else SageStacks.apply
        return list(stacks(h, part, torch.cat(weights), torch.cat(biases)))

    @staticmethod
    def gather(h: Tensor, part: Neighbours) -> Tensor:
        return torch.cat([part.own(h), Convolution.gather(h, part)], 1)

    def forward(self, gathered: Tensor, part: Neighbours) -> Tensor:
        result: Tensor = self.linear(gathered)
        return result


class Gcn(Convolution):
    """h_i' = W Σ_j w_ij h_j / sqrt(d_i d_j) + b."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.transform: nn.Module = Dense(width, width)

    @staticmethod
    def relation(edge_index: Array, edge_weight: Array | None, receives: Array) -> Relation:
        plain = Convolution.relation(edge_index, edge_weight, receives)
        target = owners(np.diff(plain.ptr))
        degree = np.bincount(target, plain.weight, len(receives)).clip(min=1)
        weight = plain.weight / np.sqrt(degree[plain.source] * degree[target])
        return Relation.from_edges(np.stack([plain.source, target]), weight, receives)

    def forward(self, gathered: Tensor, part: Neighbours) -> Tensor:
        result: Tensor = self.transform(gathered)
        return result


class Gin(Convolution):
    """h_i' = MLP(h_i + Σ_j w_ij h_j)."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.transform = mlp(width, width, width)

    def forward(self, gathered: Tensor, part: Neighbours) -> Tensor:
        result: Tensor = self.transform(gathered)
        return result


class Gat(Convolution):
    """h_i' = Σ_j α_ij W h_j + b, α_ij ∝ w_ij exp LeakyReLU(a · [W h_i; W h_j])."""

    def __init__(self, width: int, heads: int = 1) -> None:
        super().__init__(width)
        self.linear = nn.Linear(width, width, bias=False)
        self.attention = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(2, heads, width // heads))
        )
        self.bias = nn.Parameter(torch.zeros(width))

    @staticmethod
    def gather(h: Tensor, part: Neighbours) -> Tensor:
        return h

    def forward(self, gathered: Tensor, part: Neighbours) -> Tensor:
        z = self.linear(gathered).float().unflatten(1, self.attention.shape[1:])
        target = torch.repeat_interleave(part.ptr.diff(), output_size=len(part.source))
        receives, sends = (part.own(z) * self.attention[0]).sum(2), (z * self.attention[1]).sum(2)
        scores = F.leaky_relu(
            receives.index_select(0, target) + sends.index_select(0, part.source), 0.2
        )
        owner = target[:, None].expand_as(scores)
        top = torch.zeros_like(receives).scatter_reduce(
            0, owner, scores.detach(), "amax", include_self=False
        )
        scores = (scores - top.gather(0, owner)).exp() * part.weight[:, None]
        weight = scores / torch.zeros_like(top).scatter_add(0, owner, scores).gather(
            0, owner
        ).clamp(min=1e-30)
        heads = [
            aggregate(x.contiguous(), part.source, part.ptr, w)
            for x, w in zip(z.unbind(1), weight.T, strict=True)
        ]
        return torch.cat(heads, 1) + self.bias


CONVOLUTIONS: dict[str, type[Convolution]] = {"sage": Sage, "gcn": Gcn, "gat": Gat, "gin": Gin}
