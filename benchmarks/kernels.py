"""Each hand-written kernel beside the library code that it stands in for, forwards and backwards.

The last line is what typing the same edges costs, beside PyG's layer for each type.
"""

import json
import time
from collections.abc import Callable

import click
import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

from kgtool.models.graph.convolutions import Convolution, Gat, Gcn, Gin, Sage
from kgtool.models.graph.neighbours import Adjacency, receptive_field
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.layers.perceptron import mlp
from kgtool.training.hardware import use_hardware

WIDTH = 256
DEGREE = 6
EDGE_TYPES = 8
TWINS: dict[type[Convolution], Callable[[], nn.Module]] = {
    Sage: lambda: SAGEConv(WIDTH, WIDTH),
    Gcn: lambda: GCNConv(WIDTH, WIDTH, cached=True),
    Gin: lambda: GINConv(mlp(WIDTH, WIDTH, WIDTH)),
    Gat: lambda: GATConv(WIDTH, WIDTH),
}
Layer = Callable[[Tensor], Tensor]


def seconds(layer: Layer, x: Tensor, repeats: int) -> float:
    """The quickest of the repeats."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        layer(x).square().sum().backward()
        times.append(time.perf_counter() - started)
    return min(times)


def convolutions(kind: type[Convolution], edges: list[Tensor], nodes: int) -> tuple[Layer, Layer]:
    """kgtool's layer over the whole graph, and PyG's."""
    weighed = [[part.numpy() for part in kind.weigh(each, None, nodes)] for each in edges]
    adjacency = Adjacency.of(weighed, np.zeros(nodes, int), [0] * len(edges))
    (hop,) = receptive_field(adjacency, np.arange(nodes), 1).hops
    ours = [kind(WIDTH) for _ in edges]
    theirs = [TWINS[kind]() for _ in edges]
    return (
        lambda x: kind.forward_shared_input([ours], x, hop)[0],
        lambda x: sum(conv(x, each) for conv, each in zip(theirs, edges, strict=True)),
    )


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--nodes", default=40_000)
@click.option("--repeats", default=5)
def main(nodes: int, repeats: int) -> None:
    with use_hardware("cpu") as hardware:
        hardware.keep_freed_tensors(64)
        torch.manual_seed(0)
        x = torch.randn(nodes, WIDTH, requires_grad=True)
        edges = torch.randint(nodes, (2, DEGREE * nodes))
        pairs = {
            "linear": (Dense(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)),
            "dropout": (Dropout(0.1), nn.Dropout(0.1)),
            **{kind.__name__.lower(): convolutions(kind, [edges], nodes) for kind in TWINS},
            "sage, typed": convolutions(Sage, list(edges.chunk(EDGE_TYPES, 1)), nodes),
        }
        for name, layers in pairs.items():
            ours, theirs = (seconds(layer, x, repeats) for layer in layers)
            print(json.dumps({"kernel": name, "seconds": ours, "speedup": theirs / ours}))


if __name__ == "__main__":
    main()
