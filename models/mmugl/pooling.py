"""Each token's vector, and sums and maxima over a visit's tokens.

Attention takes a weighted mean, in which one code fades as others join it. A maximum keeps the
presence of each finding, and a sum keeps their number.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.kernels.dense import Dense
from kgtool.models.kernels.sparse import aggregate
from kgtool.models.layers.sparse_rows import SparseRows
from kgtool.models.mmugl.options import PooledHeadOptions
from kgtool.models.mmugl.sharing import Sharing

# The deviation of each input. Pretrained embeddings have seen the training labels, so they overfit
# sooner than names do, and enter more weakly.
EMBEDDING_GAIN = 0.1
NAME_GAIN = 0.4
START = 1.0  # the deviation of the free vectors, where there is nothing else


class SetPooling(nn.Module):
    """Gives each token a vector, and pools bags of them to twice that width.

    v = W [embedding; name] + gain (Σ own + Σ groups), where the sums are over free vectors.

    Args:
        sharing: Which free vectors each token has.
        embedded: The width of a backbone's embeddings. Without any, note concepts get free vectors.
        options: The width, the parts of the vector, and the dropout of tokens.
    """

    code_names: Tensor | None
    node_names: Tensor | None

    def __init__(self, sharing: Sharing, embedded: int, options: PooledHeadOptions) -> None:
        super().__init__()
        knowledge = sharing.knowledge
        width = options.pooled_width
        self.options = options
        self.sharing = sharing
        names = sharing.code_names() if options.names else None
        node_names = knowledge.standardised_x if options.names else None
        self.register_buffer("code_names", names, persistent=False)
        self.register_buffer("node_names", node_names, persistent=False)
        inputs = embedded + (0 if names is None else names.size(1))
        self.adapter = Dense(inputs, width) if inputs else None

        own = sharing.own if options.residuals else sharing.own[:, :0]
        self.own = SparseRows(own * options.free_gain)
        self.residual = nn.Parameter(torch.zeros(own.shape[1], width))
        self.groups = self.concepts = None
        if sharing.groups.shape[1]:
            self.groups = FreeVectors(SparseRows(sharing.groups * options.free_gain), width)
        if knowledge.vocabulary.notes and options.residuals and not embedded:
            self.concepts = FreeVectors(SparseRows(sharing.concepts() * options.free_gain), width)
        if self.adapter is None:  # from zero, nothing would pass the maximum
            for weight in (self.residual, *([self.concepts.weight] if self.concepts else [])):
                nn.init.normal_(weight, std=START / options.free_gain)

    def code_vectors(self, codes: Tensor, embedded: Tensor | None = None) -> Tensor:
        """``[codes, width]``, with their standardised ``embedded`` vectors if there are any."""
        vectors = self._mapped(codes, self.code_names, embedded)
        if len(self.residual):
            vectors = vectors + self.own(self.residual, codes)
        return vectors if self.groups is None else vectors + self.groups(codes)

    def concept_vectors(self, nodes: Tensor, embedded: Tensor | None = None) -> Tensor:
        """``[nodes, width]``, with their standardised ``embedded`` vectors if there are any."""
        vectors = self._mapped(nodes, self.node_names, embedded)
        return vectors if self.concepts is None else vectors + self.concepts(nodes)

    def forward(self, vectors: Tensor, bags: Bags) -> Tensor:
        """``[bags, 2 * width]``, from the tokens' ``vectors``.

        A negated token counts against the sum, and not in the maximum.
        """
        dropout = self.options.token_dropout if self.training else 0
        kept = torch.rand(len(bags.index), device=vectors.device) >= dropout
        affirmed = kept if bags.negated is None else kept & ~bags.negated
        weight = torch.where(affirmed, 1.0, -1.0) * kept * bags.sizes[bags.owner].rsqrt()
        present = F.pad(vectors.relu(), (0, 0, 0, 1))
        rows = torch.where(affirmed, bags.index, len(vectors))
        largest = F.embedding_bag(rows, present, bags.ptr, mode="max", include_last_offset=True)
        return torch.cat([aggregate(vectors, bags.index, bags.ptr, weight), largest], 1)

    def squared_weights(self) -> Tensor:
        """Their sum, over all that the tokens' vectors are made of."""
        matrices = (each for each in self.parameters() if each.dim() > 1)
        return torch.stack([each.square().sum() for each in matrices]).sum()

    def _mapped(self, rows: Tensor, names: Tensor | None, embedded: Tensor | None) -> Tensor:
        if self.adapter is None:
            return self.residual.new_zeros(len(rows), self.options.pooled_width)
        parts = [] if embedded is None else [embedded]
        if names is not None:
            parts.append(names.index_select(0, rows).mul_(NAME_GAIN))
        vectors: Tensor = self.adapter(torch.cat(parts, 1) if len(parts) > 1 else parts[0])
        return vectors.float()


class FreeVectors(nn.Module):
    """A vector of this ``width`` for each column of a ``matrix``, whose rows sum them."""

    def __init__(self, matrix: SparseRows, width: int) -> None:
        super().__init__()
        self.matrix = matrix
        self.weight = nn.Parameter(torch.zeros(matrix.columns, width))

    def forward(self, rows: Tensor) -> Tensor:
        """``[rows, width]``."""
        vectors: Tensor = self.matrix(self.weight, rows)
        return vectors


def standardised(embedded: Tensor, reference: Tensor) -> Tensor:
    """The ``embedded`` tokens, at the scale that the pools take, by those in ``reference``."""
    centre = reference.mean(0)
    return (embedded - centre) * (EMBEDDING_GAIN / ((reference - centre).std(correction=0) + 1e-6))
