"""Each convolution, on a receptive field, equals PyG's layers on the whole graph."""

import numpy as np
import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

from kgtool.models.graph.convolutions import Gat, Gcn, Gin, Sage
from kgtool.models.graph.neighbours import Adjacency, receptive_field
from kgtool.models.graph.node2vec import node2vec

NODES = 21  # the last has no edges


def pyg_twin(ours):
    if isinstance(ours, Gin):
        conv = GINConv(torch.nn.Identity())
        conv.nn = ours.transform
    elif isinstance(ours, Gcn):
        conv = GCNConv(8, 8)
        conv.lin.weight = ours.transform.weight
        conv.bias = ours.transform.bias
    elif isinstance(ours, Sage):
        conv = SAGEConv(8, 8)
        conv.lin_r.weight.data, conv.lin_l.weight.data = ours.linear.weight.data.chunk(2, 1)
        conv.lin_l.bias = ours.linear.bias
    else:
        conv = GATConv(8, 4, heads=2)
        conv.lin.weight = ours.linear.weight
        conv.bias = ours.bias
        conv.att_dst.data, conv.att_src.data = ours.attention.data[:, None]
    return conv


@pytest.mark.parametrize("types", [1, 3])
@pytest.mark.parametrize("kind", [Sage, Gcn, Gin, Gat])
def test_a_layer_is_the_sum_of_pygs_over_the_edge_types(kind, types):
    torch.manual_seed(0)
    upper = [(torch.rand(NODES - 1, NODES - 1) < 0.12).triu(1).nonzero().T for _ in range(types)]
    edges = [torch.cat([each, each.flip(0)], 1) for each in upper]
    weighed = [[part.numpy() for part in kind.weigh(each, None, NODES)] for each in edges]
    wanted = np.array([7, 2, NODES - 1])
    field = receptive_field(Adjacency.of(weighed, np.zeros(NODES, int), [0] * types), wanted, 1)
    layer = [Gat(8, heads=2) if kind is Gat else kind(8) for _ in edges]
    x = torch.randn(NODES, 8, requires_grad=True)

    (ours,) = kind.forward_shared_input([layer], x[field.nodes], field.hops[0])
    theirs = sum(pyg_twin(conv)(x, each) for conv, each in zip(layer, edges, strict=True))[wanted]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (ours, theirs)))


def test_node2vec_keeps_communities_together():
    torch.manual_seed(0)
    community = np.arange(30) // 10
    edges = np.argwhere((community[:, None] == community) & ~np.eye(30, dtype=bool)).T
    vectors = node2vec(torch.tensor(edges), 31, 16)[:30]
    nearest = torch.cdist(vectors, vectors).argsort(1)[:, :10]
    assert (community[nearest] == community[:, None]).all()
