"""The two largest steps of the GNN on a GPU, with rows widened by zeros to a multiple of 8.

With notes the GNN is 255 wide, and at an odd width a GPU falls back to kernels that are several
times slower. Results stay widened from layer to layer.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.kernels.dense import computed_type
from kgtool.models.kernels.sparse import Neighbours


def worth_aligning(x: Tensor) -> bool:
    """Whether padding the rows of ``x`` pays on its device."""
    return x.is_cuda


def project(x: Tensor, linear: nn.Linear) -> Tensor:
    """``linear(x)``, with zero columns up to a multiple of 8."""
    spare = -linear.out_features % 8
    return F.linear(x, F.pad(linear.weight, (0, 0, 0, spare)), F.pad(linear.bias, (0, spare)))


def sage_stacks(h: Tensor, part: Neighbours, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    """GraphSAGE layers on one input ``h``, with their weights stacked. One result per layer.

    ``part`` holds the neighbours. ``weight`` and ``bias`` have one layer's rows after another.
    """
    width = weight.size(1) // 2
    h = h.to(computed_type(h))
    spare = -width % 8
    h = F.pad(h, (0, spare)) if h.size(1) % 8 else h
    weight = F.pad(weight.view(-1, width, 2, width), (0, spare, 0, 0, 0, spare))
    bias = F.pad(bias.view(-1, width), (0, spare))
    results: tuple[Tensor, ...] = _SageStacks.apply(h, part, weight.to(h.dtype), bias.to(h.dtype))
    return results


class _SageStacks(torch.autograd.Function):
    """Each product adds into its result, which spares a pass over the whole graph."""

    @staticmethod
    def forward(
        ctx: Any, h: Tensor, part: Neighbours, weight: Tensor, bias: Tensor
    ) -> tuple[Tensor, ...]:
        matrix, ctx.transpose = part.matrices(h)
        around = matrix @ h
        ctx.save_for_backward(h, around, weight)
        return tuple(
            F.linear(h[: len(around)], w[:, 0], b).addmm_(around, w[:, 1].T)
            for w, b in zip(weight, bias, strict=True)
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        h, around, weight = ctx.saved_tensors
        own = h[: len(around)]
        ones = h.new_ones(len(around))
        grad_around = gradients[0] @ weight[0, :, 1]
        for gradient, w in zip(gradients[1:], weight[1:], strict=True):
            grad_around.addmm_(gradient, w[:, 1])
        grad_h = ctx.transpose @ grad_around
        for gradient, w in zip(gradients, weight, strict=True):
            grad_h[: len(around)].addmm_(gradient, w[:, 0])
        grad_weight = [torch.stack([each.T @ own, each.T @ around], 1) for each in gradients]
        return grad_h, None, torch.stack(grad_weight), torch.stack([ones @ g for g in gradients])
