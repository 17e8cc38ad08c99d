"""The two largest steps of the GNN on a CPU, done a block of rows at a time.

A block's gathered inputs stay in cache, and are gathered again for the gradient, so no copy of
them all is ever made. That halves the memory of a training step.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from kgtool.models.kernels.dense import BLOCK, HAS_ONEDNN, computed_type, product, weight_gradient
from kgtool.models.kernels.sparse import Neighbours, sparse_product, transposed

FROM_ROWS = 8192


def worth_blocks(x: Tensor, rows: int) -> bool:
    """Whether a product of so many ``rows`` of ``x`` is quicker in blocks."""
    return HAS_ONEDNN and x.is_cpu and rows >= FROM_ROWS


class LinearOfRows(torch.autograd.Function):
    """``linear(x[rows], weight, bias)`` for a fixed ``x``."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """``F.linear(x[rows], weight, bias)``."""
        ctx.save_for_backward(x, rows)
        weight = _as_computed(weight)
        bias = _as_computed(bias)
        result = weight.new_empty(len(rows), len(weight))
        for out, some in zip(result.split(BLOCK), rows.split(BLOCK), strict=True):
            out.copy_(product(x.index_select(0, some).to(weight.dtype), weight, bias))
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, Tensor, Tensor]:
        (x, rows) = ctx.saved_tensors
        (gradient,) = gradients
        inputs = (x.index_select(0, some).to(gradient.dtype) for some in rows.split(BLOCK))
        return None, None, weight_gradient(gradient, inputs), gradient.sum(0).float()


class SageStacks(torch.autograd.Function):
    """GraphSAGE layers on one input ``h``, with their weights stacked. One result per layer."""

    @staticmethod
    def forward(
        ctx: Any, h: Tensor, part: Neighbours, weight: Tensor, bias: Tensor
    ) -> tuple[Tensor, ...]:
        """As ``aligned.sage_stacks(h, part, weight, bias)``."""
        weight = _as_computed(weight)
        bias = _as_computed(bias)
        width = h.size(1)
        ctx.save_for_backward(h := h.detach().to(weight.dtype), weight)
        ctx.part = part
        results = tuple(h.new_empty(len(part.ptr) - 1, width) for _ in range(len(weight) // width))
        for rows, around in _products(h, part.source, part.ptr, part.weight):
            block = product(torch.cat([h[rows], around], 1), weight, bias)
            for result, own in zip(results, block.split(width, 1), strict=True):
                result[rows] = own
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        (h, weight) = ctx.saved_tensors
        part = ctx.part
        grad_h = torch.zeros_like(h)
        grad_around = torch.empty_like(gradients[0])
        grad_weight = torch.zeros(weight.shape)
        grad_bias = torch.zeros(len(weight))
        for rows, around in _products(h, part.source, part.ptr, part.weight):
            block = torch.cat([gradient[rows] for gradient in gradients], 1)
            grad_weight += product(block.T, torch.cat([h[rows], around], 1).T)
            grad_bias += block.sum(0)
            grad_h[rows], grad_around[rows] = product(block, weight.T).chunk(2, 1)
        for rows, sent in _products(
            grad_around, *transposed(part.source, part.ptr, part.weight, len(h))
        ):
            grad_h[rows] += sent
        return grad_h, None, grad_weight, grad_bias


def _products(
    x: Tensor, index: Tensor, ptr: Tensor, weight: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    """The sparse product, block by block."""
    for start in range(0, len(ptr) - 1, BLOCK):
        own = ptr[start : start + BLOCK + 1]
        edges = slice(int(own[0]), int(own[-1]))
        yield (
            slice(start, start + len(own) - 1),
            sparse_product(x, index[edges], own - own[0], weight[edges]),
        )


def _as_computed(parameter: Tensor) -> Tensor:
    return parameter.to(computed_type(parameter))
