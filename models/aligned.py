"""The GNN's products on a GPU, with rows widened by zeros to a multiple of 8.

With notes the GNN is 255 wide, and at an odd width a GPU falls back to kernels that are several
times slower.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.dense import computed_type
from kgtool.models.neighbours import Neighbours


def worth_aligning(x: Tensor) -> bool:
    return x.is_cuda


def project(x: Tensor, linear: nn.Linear) -> Tensor:
    weight = F.pad(linear.weight, (0, 0, 0, -linear.out_features % 8))
    return F.linear(x, weight, _widened(linear.bias))[:, : linear.out_features]


def sage_layers(linears: list[nn.Linear], h: Tensor, part: Neighbours) -> list[Tensor]:
    """GraphSAGE layers on one input. The results stay widened, for the next layer."""
    h = _widened(h.to(computed_type(h)))
    own, around, results = part.own(h), part.product(h), []
    for linear in linears:
        halves = linear.weight.to(h.dtype).unflatten(1, (2, -1))
        spare = h.size(1) - len(halves)
        to_own, to_around = F.pad(halves, (0, spare, 0, 0, 0, spare)).unbind(1)
        results.append(F.linear(own, to_own, _widened(linear.bias)).addmm_(around, to_around.T))
    return results


def _widened(x: Tensor) -> Tensor:
    spare = -x.size(-1) % 8
    return F.pad(x, (0, spare)) if spare else x
