"""A fixed sparse matrix in a network, of which a batch needs some rows."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.kernels.sparse import aggregate
from kgtool.ragged import offsets, ranges


class SparseRows(nn.Module):
    """Products with rows of the ``matrix``, which is not saved with the weights."""

    index: Tensor
    ptr: Tensor
    weight: Tensor

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        matrix.sort_indices()
        self.columns = matrix.shape[1]
        self._ptr = matrix.indptr.astype(np.int64)
        self.register_buffer("ptr", torch.from_numpy(self._ptr), persistent=False)
        self.register_buffer("index", torch.from_numpy(matrix.indices).long(), persistent=False)
        self.register_buffer("weight", torch.from_numpy(matrix.data).float(), persistent=False)

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """``matrix[rows] @ x``. On a GPU the ``rows`` are the first ones, as in ``used_rows``."""
        if rows is None or not rows.is_cpu:
            count = len(self._ptr) - 1 if rows is None else len(rows)
            entries = int(self._ptr[count])
            return aggregate(x, self.index[:entries], self.ptr[: count + 1], self.weight[:entries])
        starts = self._ptr[rows.numpy()]
        sizes = self._ptr[rows.numpy() + 1] - starts
        own = torch.from_numpy(ranges(starts, sizes))
        return aggregate(x, self.index[own], torch.from_numpy(offsets(sizes)), self.weight[own])

    def row(self, number: int) -> dict[int, float]:
        """The entries of the row with this ``number``, by column."""
        own = slice(self._ptr[number], self._ptr[number + 1])
        return dict(zip(self.index[own].tolist(), self.weight[own].tolist(), strict=True))


def used_rows(count: int, bags: Bags, also: Tensor | None = None) -> tuple[Tensor, Bags]:
    """Of so many rows, ``count``, those that the ``bags`` need; and the bags among those.

    The rows that are true in ``also`` are taken too. A GPU takes every row, which it does sooner
    than it could tell the host which it needs.
    """
    if not bags.index.is_cpu:
        return torch.arange(count, device=bags.index.device), bags
    used = torch.zeros(count, dtype=torch.bool).index_fill_(0, bags.index, True)
    if also is not None:
        used[: len(also)] |= also
    return used.nonzero()[:, 0], bags.map(used.cumsum(0) - 1)
