"""PyTorch's layers, made quick on a CPU or exact on a GPU.

PyTorch gives float32 products to MKL, which on AMD processors runs at half the speed of oneDNN.
Both come with PyTorch. oneDNN, which also serves bfloat16, compiles a kernel for each new shape,
so the rows of a batch are padded to one of a few sizes.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)
_WORTH_A_KERNEL = 4_000_000  # multiplications
BLOCK = 2048  # rows that stay in cache
_WORTH_PADDING = 8192  # rows; with more, the copy costs more than a new kernel


def computed_type(x: Tensor) -> torch.dtype:
    """The type in which products are computed on the device of ``x``."""
    kind = x.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32


def in_float32(x: Tensor) -> torch.autocast:
    """Switch autocast off on the device of ``x``.

    Small products, such as attention's, gain nothing from bfloat16.
    """
    return torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False)


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear(x, weight, bias)``, through oneDNN in float32."""
    if x.dtype != torch.float32:
        return F.linear(x, weight, bias)
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return result


def weight_gradient(gradient: Tensor, inputs: Iterable[Tensor]) -> Tensor:
    """``gradient.T @ inputs``.

    The inputs come in parts of ``BLOCK``, so that transposing them costs little.
    """
    parts = zip(gradient.split(BLOCK), inputs, strict=True)
    return reduce(Tensor.add_, (product(rows.T, x.T).float() for rows, x in parts))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(
        ctx: Any, *gradients: Tensor
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        (x, weight) = ctx.saved_tensors
        (gradient,) = gradients
        grad_x = product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return grad_x, None, None
        grad_bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return grad_x, weight_gradient(gradient, x.split(BLOCK)), grad_bias


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear(x, weight, bias)``, with the same results."""
    large = x.dim() == 2 and x.numel() * len(weight) > _WORTH_A_KERNEL
    if not (HAS_ONEDNN and x.is_cpu and large):
        return F.linear(x, weight, bias)
    rows = len(x)
    padding = -rows % max(32, 1 << rows.bit_length() >> 5) if rows < _WORTH_PADDING else 0
    x = F.pad(x, (0, 0, 0, padding)) if padding else x
    plain = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    result: Tensor = (_Linear.apply if plain else F.linear)(x, weight.contiguous(), bias)
    return result[:rows] if padding else result


class Dense(nn.Linear):
    """``nn.Linear``, with the same parameters and results."""

    def forward(self, x: Tensor) -> Tensor:
        """``x @ weight.T + bias``."""
        return linear(x, self.weight, self.bias)


class Dropout(nn.Dropout):
    """``nn.Dropout`` from 16 random bits an element, which a CPU draws ten times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        """``x``, with values dropped in training."""
        if not (x.is_cpu and self.training and self.p):
            return F.dropout(x, self.p, self.training)
        bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1)
        kept = bits.view(np.uint16)[: x.numel()] >= round(self.p * 2**16)
        return x * torch.from_numpy(kept.view(np.uint8)).view(x.shape).to(x.dtype) / (1 - self.p)
