"""A training step recorded once as a CUDA graph, and replayed on each batch.

A step is some 700 small kernels, which Python launches several times slower than a GPU runs them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from kgtool.models.tensors import move, tensors_in


class Replay:
    """``backward(*arguments)`` sets the gradients of ``weights`` and returns the loss.

    It must not read from the device, and every batch must have the shapes of ``example``.
    """

    def __init__(
        self,
        backward: Callable[..., Tensor],
        example: tuple[Any, ...],
        weights: list[nn.Parameter],
    ) -> None:
        device = weights[0].device
        arguments = [move(part, device) for part in example]
        self.graph = torch.cuda.CUDAGraph()
        stream = _side_stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([device]):  # a resumed run records at another step
            with torch.cuda.stream(stream):
                backward(*arguments)  # whatever is set up on first use
            with torch.cuda.graph(self.graph, stream=stream):
                self.loss = backward(*arguments)
        self.inputs = list(tensors_in(arguments))
        self.gradients = [(weight, weight.grad) for weight in weights]

    def __call__(self, *arguments: Any) -> Tensor:
        for recorded, value in zip(self.inputs, tensors_in(list(arguments)), strict=True):
            recorded.copy_(value.pin_memory(), non_blocking=True)
        self.graph.replay()
        for weight, gradient in self.gradients:
            weight.grad = gradient
        return self.loss.clone()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all recordings, since cuBLAS keeps 64 MB for each stream that it has seen."""
    return torch.cuda.Stream(device)
