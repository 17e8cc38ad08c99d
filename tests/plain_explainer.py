"""PyG's GNNExplainer on a copy of a concept embedding: the reference in tests and benchmark."""

import numpy as np
import torch
from torch import nn
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import k_hop_subgraph

from kgtool.models.graph import edge_masks
from kgtool.ragged import owners


class PlainStacks(nn.Module):
    def __init__(self, concepts, scale):
        super().__init__()
        self.scale, self.stacks = scale, nn.ModuleList()
        for stack in concepts.stacks:
            self.stacks.append(
                nn.ModuleList(SAGEConv(concepts.width, concepts.width) for _ in stack)
            )
            for conv, layer in zip(self.stacks[-1], stack, strict=True):
                linear = layer.convolutions[0].linear
                conv.lin_r.weight.data, conv.lin_l.weight.data = (
                    w.contiguous() for w in linear.weight.data.chunk(2, 1)
                )
                conv.lin_l.bias.data = linear.bias.data
        self.requires_grad_(False)

    def forward(self, x, edge_index):
        outputs = []
        for stack in self.stacks:
            h = x
            for number, conv in enumerate(stack):
                h = conv(h.relu() if number else h, edge_index)
            outputs.append(h)
        return torch.stack(outputs).amax(0) / self.scale


def pyg_mask(concepts, node, steps=edge_masks.STEPS):
    """The mask, in the order of ``MaskedEmbedding.edges``."""
    ours = edge_masks.MaskedEmbedding(concepts, node)
    whole = torch.tensor(
        np.stack([concepts.adjacency.source, owners(np.diff(concepts.adjacency.ptr))])
    )
    nodes, edge_index, centre, _ = k_hop_subgraph(node, concepts.depth, whole, relabel_nodes=True)
    algorithm = GNNExplainer(
        steps, edge_masks.LEARNING_RATE, edge_size=ours.edge_cost, edge_ent=edge_masks.EDGE_ENTROPY
    )
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(
        PlainStacks(concepts, ours.scale), algorithm, "model", config, edge_mask_type="object"
    )
    mask = explainer(concepts.inputs(nodes), edge_index, index=centre).edge_mask
    weights = dict(zip(map(tuple, nodes[edge_index].T.tolist()), mask.tolist(), strict=True))
    return torch.tensor([weights[tuple(edge)] for edge in ours.edges.T.tolist()])
