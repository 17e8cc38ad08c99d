"""A multilayer perceptron."""

from itertools import pairwise

from torch import nn

from kgtool.models.kernels.dense import Dense


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers through the given ``widths``, with ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [Dense(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
