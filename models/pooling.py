"""Sums and maxima over a visit's tokens.

Attention takes a weighted mean, in which one code fades as others join it. A maximum keeps the
presence of each finding, and a sum keeps their number.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Bags
from kgtool.models.dense import Dense
from kgtool.models.neighbours import aggregate


class SetPooling(nn.Module):
    """Maps concept vectors to its own ``width``, and pools bags of them to twice that.

    ``residuals`` is the number of codes that have a free vector on top, for what the graph does not
    say. In training, a token is left out with probability ``dropout``.
    """

    def __init__(self, inputs: int, width: int, residuals: int, dropout: float) -> None:
        super().__init__()
        self.width, self.dropout = width, dropout
        self.adapter = Dense(inputs, width)
        self.residual = nn.Parameter(torch.zeros(residuals, width))

    def vectors(self, concepts: Tensor) -> Tensor:
        vectors: Tensor = self.adapter(F.layer_norm(concepts, concepts.shape[1:]) / 2).float()
        return vectors

    def code_vectors(self, codes: Tensor) -> Tensor:
        return self.vectors(codes) + F.pad(
            self.residual, (0, 0, 0, len(codes) - len(self.residual))
        )

    def forward(self, vectors: Tensor, bags: Bags) -> Tensor:
        """``[bags, 2 * width]``. A negated token counts against the sum, and not in the maximum."""
        kept = torch.rand(len(bags.index), device=vectors.device) >= self.dropout * self.training
        affirmed = kept if bags.negated is None else kept & ~bags.negated
        weight = (2.0 * affirmed - 1) * kept * bags.sizes[bags.owner].rsqrt()
        present = F.pad(vectors.relu(), (0, 0, 0, 1))
        rows = torch.where(affirmed, bags.index, len(vectors))
        largest = F.embedding_bag(rows, present, bags.ptr, mode="max", include_last_offset=True)
        return torch.cat([aggregate(vectors, bags.index, bags.ptr, weight), largest], 1)
