"""Sums and maxima over a visit's tokens.

Attention takes a weighted mean, in which one code fades as others join it. A maximum keeps the
presence of each finding, and a sum keeps their number.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.kernels.dense import Dense
from kgtool.models.kernels.sparse import aggregate

# The deviation of each input. Pretrained embeddings have seen the training labels, so they overfit
# sooner than names do, and enter more weakly.
EMBEDDING_GAIN = 0.1
NAME_GAIN = 0.4


class SetPooling(nn.Module):
    """Gives each concept a vector of its own ``width``, and pools bags of them to twice that.

    The vector is a linear map of the concept's embedding, which is ``inputs`` wide, and of its
    ``names`` row, if there are any: pretraining keeps only the part of a name that pretraining
    needs. The first ``residuals`` codes have a free vector on top. In training, a token is left out
    with probability ``dropout``.
    """

    names: Tensor | None

    def __init__(
        self, inputs: int, width: int, names: Tensor | None, residuals: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.register_buffer("names", names, persistent=False)
        self.adapter = Dense(inputs + (0 if names is None else names.size(1)), width)
        self.residual = nn.Parameter(torch.zeros(residuals, width))

    def vectors(self, embedded: Tensor, nodes: Tensor, reference: Tensor) -> Tensor:
        """``[nodes, width]``, from the ``embedded`` nodes, standardised by ``reference``."""
        centre = reference.mean(0)
        x = (embedded - centre) * (EMBEDDING_GAIN / ((reference - centre).std(correction=0) + 1e-6))
        if self.names is not None:
            x = torch.cat([x, self.names.index_select(0, nodes) * NAME_GAIN], 1)
        vectors: Tensor = self.adapter(x).float()
        return vectors

    def with_residuals(self, codes: Tensor) -> Tensor:
        """The vectors of all ``codes``, with the free vectors added."""
        return codes + F.pad(self.residual, (0, 0, 0, len(codes) - len(self.residual)))

    def forward(self, vectors: Tensor, bags: Bags) -> Tensor:
        """``[bags, 2 * width]``, from the tokens' ``vectors``.

        A negated token counts against the sum, and not in the maximum.
        """
        dropout = self.dropout if self.training else 0
        kept = torch.rand(len(bags.index), device=vectors.device) >= dropout
        affirmed = kept if bags.negated is None else kept & ~bags.negated
        weight = torch.where(affirmed, 1.0, -1.0) * kept * bags.sizes[bags.owner].rsqrt()
        present = F.pad(vectors.relu(), (0, 0, 0, 1))
        rows = torch.where(affirmed, bags.index, len(vectors))
        largest = F.embedding_bag(rows, present, bags.ptr, mode="max", include_last_offset=True)
        return torch.cat([aggregate(vectors, bags.index, bags.ptr, weight), largest], 1)
