"""GNNExplainer (Ying et al., 2019) for a concept's embedding, through its own edge weights."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.graph.neighbours import Hop

STEPS, LEARNING_RATE = 100, 0.1
# Keeping all of the node's own edges costs EDGE_SIZE, whatever its degree. The entropy term is
# weak: a strong one drives every kept edge to 1, and their order is then left to chance.
EDGE_SIZE, EDGE_ENTROPY = 0.3, 0.01


class MaskedEmbedding:
    """One node's embedding as a function of a mask on the directed ``edges`` that reach it.

    Each layer computes only the rows that the next one reads, and the inputs are computed once.
    """

    def __init__(self, concepts: ConceptEmbedding, node: int) -> None:
        field = concepts.field(np.array([node]))
        self.concepts, self.hops = concepts.requires_grad_(False), field.hops
        self.inputs: Tensor = concepts.inputs(field.nodes)
        ends = [
            torch.stack(
                [field.nodes[part.source], part.own(field.nodes).repeat_interleave(part.ptr.diff())]
            )
            for hop in field.hops
            for part in hop.relations
        ]
        keys, rows = (torch.cat(ends, 1).T @ torch.tensor([concepts.mask_token, 1])).unique(
            return_inverse=True
        )
        edges = torch.stack([keys // concepts.mask_token, keys % concepts.mask_token])
        self._free = edges[0] != edges[1]  # a self-loop says nothing about the graph
        self.edges, self._rows = edges[:, self._free], rows.split([part.size(1) for part in ends])
        self.edge_cost = EDGE_SIZE / max(int((self.edges[1] == node).sum()), 1)
        self.whole = self(torch.ones(self.edges.size(1)))
        self.scale = (
            F.mse_loss(self(torch.zeros(self.edges.size(1))), self.whole).sqrt().clamp(min=1e-12)
        )

    def __call__(self, mask: Tensor) -> Tensor:
        mask, rows = torch.ones(len(self._free)).masked_scatter(self._free, mask), iter(self._rows)
        hops = [
            Hop(
                hop.size,
                [replace(part, weight=part.weight * mask[next(rows)]) for part in hop.relations],
            )
            for hop in self.hops
        ]
        return self.concepts.propagate(self.inputs, hops)

    def error(self, mask: Tensor) -> Tensor:
        """The squared change of the embedding, as a share of that without any edge."""
        return F.mse_loss(self(mask) / self.scale, self.whole / self.scale)

    @torch.enable_grad()
    def learn_mask(self, seed: int, steps: int = STEPS) -> Tensor:
        """A weight from 0 to 1 per edge: as few edges as keep the embedding."""
        noise = torch.randn(self.edges.size(1), generator=torch.Generator().manual_seed(seed))
        logits = (noise * (2 / len(self.inputs)) ** 0.5).requires_grad_()
        optimizer = torch.optim.Adam([logits], LEARNING_RATE)
        for _ in range(steps):
            mask = logits.sigmoid()
            entropy = F.softplus(logits) - mask * logits
            optimizer.zero_grad()
            (
                self.error(mask) + self.edge_cost * mask.sum() + EDGE_ENTROPY * entropy.mean()
            ).backward()
            optimizer.step()
        return torch.sigmoid(logits.detach())
