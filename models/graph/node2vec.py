"""Node2Vec (Grover and Leskovec, 2016) with p = q = 1, which needs no compiled extension."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WALKS_PER_NODE = 10
STEPS = 5
BATCH_SIZE = 1024
MIN_BATCHES = 200


@torch.enable_grad()
def node2vec(edge_index: Tensor, nodes: int, width: int) -> Tensor:
    """Vectors that are each drawn to their node's walks, and pushed from random nodes.

    Args:
        edge_index: The edges. Only the first nodes send any.
        nodes: How many of the first nodes get a vector.
        width: Of each vector.
    """
    source = edge_index[0, edge_index[1].argsort(stable=True)]
    ptr = F.pad(edge_index[1].bincount(minlength=nodes).cumsum(0), (1, 0))
    table = nn.Embedding(nodes, width, sparse=True)
    nn.init.normal_(table.weight, std=width**-0.5)
    optimizer = torch.optim.SparseAdam(table.parameters(), 0.01)
    starts = torch.arange(nodes)[ptr.diff()[:nodes] > 0]
    batches = max(WALKS_PER_NODE * nodes // BATCH_SIZE, MIN_BATCHES) if len(starts) else 0
    for _ in range(batches):
        walk = [starts[torch.randint(len(starts), (min(BATCH_SIZE, nodes),))]]
        for _ in range(STEPS):
            first = ptr[walk[-1]]
            degree = ptr[walk[-1] + 1] - first
            edge = first + (torch.rand(len(first)) * degree).long()
            step = source[edge.clamp(max=len(source) - 1)]
            walk.append(torch.where(degree > 0, step, walk[-1]))
        negatives = torch.randint(nodes, (len(first), STEPS))
        vectors = table(torch.cat([torch.stack(walk, 1), negatives], 1))
        near, far = (vectors[:, :1] * vectors[:, 1:]).sum(2).chunk(2, 1)
        optimizer.zero_grad()
        (F.softplus(-near) + F.softplus(far)).mean().backward()
        optimizer.step()
    return table.weight.detach()
