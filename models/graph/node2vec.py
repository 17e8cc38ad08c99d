"""Node2Vec (Grover and Leskovec, 2016) with p = q = 1, which needs no compiled extension."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.graph.neighbours import Relation

WALKS_PER_NODE, STEPS, BATCH_SIZE, MIN_BATCHES = 10, 5, 1024, 200


@torch.enable_grad()
def node2vec(relation: Relation, nodes: int, width: int) -> Tensor:
    """Vectors for the first ``nodes``, each drawn to its walks and pushed from random nodes."""
    source, ptr = torch.from_numpy(relation.source), torch.from_numpy(relation.ptr)
    table = nn.Embedding(nodes, width, sparse=True)
    nn.init.normal_(table.weight, std=width**-0.5)
    optimizer = torch.optim.SparseAdam(table.parameters(), 0.01)
    starts = torch.arange(nodes)[ptr.diff()[:nodes] > 0]
    batches = max(WALKS_PER_NODE * nodes // BATCH_SIZE, MIN_BATCHES) if len(starts) else 0
    for _ in range(batches):
        walk = [starts[torch.randint(len(starts), (min(BATCH_SIZE, nodes),))]]
        for _ in range(STEPS):
            first, degree = ptr[walk[-1]], ptr[walk[-1] + 1] - ptr[walk[-1]]
            step = source[
                (first + (torch.rand(len(first)) * degree).long()).clamp(max=len(source) - 1)
            ]
            walk.append(torch.where(degree > 0, step, walk[-1]))
        vectors = table(
            torch.cat([torch.stack(walk, 1), torch.randint(nodes, (len(first), STEPS))], 1)
        )
        near, far = (vectors[:, :1] * vectors[:, 1:]).sum(2).chunk(2, 1)
        optimizer.zero_grad()
        (F.softplus(-near) + F.softplus(far)).mean().backward()
        optimizer.step()
    return table.weight.detach()
