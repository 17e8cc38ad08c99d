"""Sparse products, for a node's neighbours and for a bag's tokens."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from kgtool.models.kernels.dense import in_float32
from kgtool.models.tensors import Tensors

DENSE_UP_TO = 2**24  # entries


def aggregate(x: Tensor, index: Tensor, ptr: Tensor, weight: Tensor) -> Tensor:
    """Row ``i`` is the sum of ``weight[e] * x[index[e]]`` for ``ptr[i] <= e < ptr[i + 1]``.

    This is a sparse product, so no tensor has a row per edge, forwards or backwards.
    """
    if x.is_cpu and not weight.requires_grad:
        result: Tensor = _FixedProduct.apply(x, index, ptr, weight)
        return result
    x = x.float()  # CUDA has no bfloat16 gradient for the weights
    if x.is_cuda and (len(ptr) - 1) * len(x) <= DENSE_UP_TO:
        return _dense_product(x, index, ptr, weight)
    return sparse_product(x, index, ptr, weight)


def _dense_product(x: Tensor, index: Tensor, ptr: Tensor, weight: Tensor) -> Tensor:
    """For a few long rows, which a GPU's sparse product would walk one entry at a time."""
    row = torch.bucketize(torch.arange(len(index), device=x.device), ptr[1:], right=True)
    matrix = x.new_zeros((len(ptr) - 1) * len(x)).index_add_(
        0, row * len(x) + index, weight.float()
    )
    with in_float32(x):
        return matrix.view(len(ptr) - 1, len(x)) @ x


def sparse_product(x: Tensor, index: Tensor, ptr: Tensor, weight: Tensor) -> Tensor:
    """``aggregate`` of ``x`` by ``index``, ``ptr`` and ``weight``, with PyTorch's own gradient."""
    return F.embedding_bag(
        index, x, ptr, mode="sum", per_sample_weights=weight.to(x.dtype), include_last_offset=True
    )


def transposed(index: Tensor, ptr: Tensor, weight: Tensor, columns: int) -> tuple[Tensor, ...]:
    """The ``index``, ``ptr`` and ``weight`` of the transpose of a matrix with these ``columns``."""
    arrays = weight.float().numpy(), index.numpy(), ptr.numpy()
    matrix = scipy.sparse.csr_array(arrays, (len(ptr) - 1, columns)).tocsc()
    return tuple(map(torch.from_numpy, (matrix.indices, matrix.indptr, matrix.data)))


class _FixedProduct(torch.autograd.Function):
    """The gradient is the transposed product, five times as fast on a CPU as PyTorch's own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, ptr: Tensor, weight: Tensor) -> Tensor:
        ctx.matrix = index, ptr, weight, len(x)
        return sparse_product(x.detach(), index, ptr, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return sparse_product(gradients[0].contiguous(), *transposed(*ctx.matrix)), None, None, None


@dataclass(frozen=True)
class Neighbours(Tensors):
    """A sparse matrix by rows. ``source`` and ``rows``, each row's target, count a layer's inputs.

    Without ``rows``, the targets are the first inputs.
    """

    rows: Tensor | None
    source: Tensor
    ptr: Tensor
    weight: Tensor

    def own(self, h: Tensor) -> Tensor:
        """The targets' own vectors among the inputs ``h``."""
        return h[: len(self.ptr) - 1] if self.rows is None else h.index_select(0, self.rows)

    def aggregate(self, h: Tensor) -> Tensor:
        """Each row's weighted sum of the inputs ``h``."""
        return aggregate(h, self.source, self.ptr, self.weight).to(h.dtype)

    def matrices(self, h: Tensor) -> list[Tensor]:
        """The sparse matrix for ``h`` and its transpose, kept for a GPU's next step."""
        if h.dtype not in self._matrices:
            arrays = (each.cpu().numpy() for each in (self.weight, self.source, self.ptr))
            matrix = scipy.sparse.csr_array(tuple(arrays), (len(self.ptr) - 1, len(h)), copy=True)
            self._matrices[h.dtype] = [_as_tensor(each, h) for each in (matrix, matrix.T.tocsr())]
        return self._matrices[h.dtype]

    @cached_property
    def _matrices(self) -> dict[torch.dtype, list[Tensor]]:
        return {}


def _as_tensor(matrix: scipy.sparse.csr_array, like: Tensor) -> Tensor:
    matrix.sum_duplicates()
    ptr, index = (torch.from_numpy(each).int() for each in (matrix.indptr, matrix.indices))
    weight = torch.from_numpy(matrix.data).to(like.dtype)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        return torch.sparse_csr_tensor(ptr, index, weight, matrix.shape).to(like.device)
