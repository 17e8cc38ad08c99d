import numpy as np
import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv, GINConv

from kgtool.models.graph.convolutions import Gat, Gcn, Gin
from kgtool.models.graph.neighbours import Relation, receptive_field
from kgtool.models.graph.node2vec import node2vec


def pyg_twin(ours):
    if isinstance(ours, Gin):
        conv = GINConv(torch.nn.Identity())
        conv.nn = ours.transform
    elif isinstance(ours, Gcn):
        conv = GCNConv(8, 8)
        conv.lin.weight, conv.bias = ours.transform.weight, ours.transform.bias
    else:
        conv = GATConv(8, 4, heads=2)
        conv.lin.weight, conv.bias = ours.linear.weight, ours.bias
        conv.att_dst.data, conv.att_src.data = ours.attention.data[:, None]
    return conv


@pytest.mark.parametrize("kind", [Gcn, Gin, Gat])
def test_a_convolution_on_a_receptive_field_equals_pyg_on_the_whole_graph(kind):
    torch.manual_seed(0)
    upper = np.argwhere(np.triu(np.random.default_rng(0).random((20, 20)) < 0.15, 1)).T
    edges, wanted = np.hstack([upper, upper[::-1]]), np.array([7, 2, 20])  # the last has no edges
    ours, x = Gat(8, heads=2) if kind is Gat else kind(8), torch.randn(21, 8, requires_grad=True)
    field = receptive_field([kind.relation(edges, None, np.ones(21, bool))], wanted, 1)
    (part,) = field.hops[0].relations
    outputs = (
        ours(kind.gather(x[field.nodes], part), part),
        pyg_twin(ours)(x, torch.tensor(edges))[wanted],
    )
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(output.square().sum(), x) for output in outputs)
    )


def test_node2vec_keeps_communities_together():
    torch.manual_seed(0)
    community = np.arange(30) // 10
    edges = np.argwhere((community[:, None] == community) & ~np.eye(30, dtype=bool)).T
    vectors = node2vec(Relation.from_edges(edges, None, np.ones(31, bool)), 31, 16)[:30]
    nearest = torch.cdist(vectors, vectors).argsort(1)[:, :10]
    assert (community[nearest] == community[:, None]).all()
