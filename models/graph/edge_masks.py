"""GNNExplainer (Ying et al., 2019) for a concept's embedding, through its own edge weights."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.kernels.sparse import Neighbours

STEPS = 100
LEARNING_RATE = 0.1
# Keeping all of the node's own edges costs EDGE_SIZE, whatever its degree. The entropy term is
# weak: a strong one drives every kept edge to 1, and their order is then left to chance.
EDGE_SIZE = 0.3
EDGE_ENTROPY = 0.01


class MaskedEmbedding:
    """A ``node``'s embedding in ``concepts``, as a function of a mask on the edges that reach it.

    Each layer computes only the rows that the next one reads, and the inputs are computed once.
    """

    def __init__(self, concepts: ConceptEmbedding, node: int) -> None:
        field = concepts.field(np.array([node]))
        self.concepts = concepts.requires_grad_(False)
        self.hops = field.hops
        self.inputs: Tensor = concepts.inputs(field.nodes)
        ends = [_ends(hop.neighbours, field.nodes) for hop in field.hops]
        nodes = concepts.mask_token
        source, target = torch.cat(ends, 1)
        keys, rows = (source * nodes + target).unique(return_inverse=True)
        edges = torch.stack([keys // nodes, keys % nodes])
        self._free = edges[0] != edges[1]  # a self-loop says nothing about the graph
        self._rows = rows.split([each.size(1) for each in ends])
        self.edges = edges[:, self._free]
        self.edge_cost = EDGE_SIZE / max(int((self.edges[1] == node).sum()), 1)
        self.whole = self(torch.ones(self.edges.size(1)))
        self.scale = (
            F.mse_loss(self(torch.zeros(self.edges.size(1))), self.whole).sqrt().clamp(min=1e-12)
        )

    def __call__(self, mask: Tensor) -> Tensor:
        mask = torch.ones(len(self._free)).masked_scatter(self._free, mask)
        hops = []
        for hop, rows in zip(self.hops, self._rows, strict=True):
            masked = replace(hop.neighbours, weight=hop.neighbours.weight * mask[rows])
            hops.append(replace(hop, neighbours=masked))
        return self.concepts.propagate(self.inputs, hops)

    def error(self, mask: Tensor) -> Tensor:
        """The squared change of the embedding under a ``mask``, relative to that without edges."""
        return F.mse_loss(self(mask) / self.scale, self.whole / self.scale)

    @torch.enable_grad()
    def learn_mask(self, seed: int, steps: int = STEPS) -> Tensor:
        """A weight from 0 to 1 per edge: as few edges as keep the embedding.

        It takes so many ``steps`` of Adam, from a start that the ``seed`` draws.
        """
        noise = torch.randn(self.edges.size(1), generator=torch.Generator().manual_seed(seed))
        logits = (noise * (2 / len(self.inputs)) ** 0.5).requires_grad_()
        optimizer = torch.optim.Adam([logits], LEARNING_RATE)
        for _ in range(steps):
            mask = logits.sigmoid()
            entropy = F.softplus(logits) - mask * logits
            loss = self.error(mask) + self.edge_cost * mask.sum() + EDGE_ENTROPY * entropy.mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return torch.sigmoid(logits.detach())


def _ends(neighbours: Neighbours, nodes: Tensor) -> Tensor:
    """``[2, edges]``, as nodes of the whole graph."""
    targets = neighbours.own(nodes).repeat_interleave(neighbours.ptr.diff())
    return torch.stack([nodes[neighbours.source], targets])
