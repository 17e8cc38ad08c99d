"""The visit encoder of MMUGL (equation 2): one Transformer layer over a set of tokens and CLS."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.kernels.dense import Dense, Dropout, in_float32
from kgtool.models.kernels.sparse import aggregate
from kgtool.models.layers.self_attention import Packing, packed_tokens


class VisitEncoder(nn.Module):
    """A post-norm layer with GELU and a final norm, without positions and without a length limit.

    Its methods take a ``table`` of ``[rows, width]``, the ``[1, width]`` CLS vector, and bags of
    the table's rows. The last channel of a negated token is 2 lower than its row's.

    Args:
        width: That of a token.
        heads: The number of attention heads.
        feed_forward: The width of the hidden layer.
        dropout: Its probability.
    """

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.heads = heads
        self.drop = Dropout(dropout)
        self.qkv = Dense(width, 3 * width)
        self.out = Dense(width, width)
        self.widen = Dense(width, feed_forward)
        self.narrow = Dense(feed_forward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width, eps=1e-8) for _ in range(3))
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.out.bias)

    def attention(self, table: Tensor, cls: Tensor, bags: Bags) -> tuple[Tensor, Tensor]:
        """What CLS gives to each token of the ``bags``, ``[tokens, heads]``, and to itself.

        The query is the same for every bag, so a token's score depends on its row of ``table``
        alone. What CLS gives to itself is ``[bags, heads]``.
        """
        to_query, to_key, _ = self.qkv.weight.view(3, self.heads, -1, self.width)
        query = to_query @ cls[0] + self.qkv.bias.view(3, self.heads, -1)[0]
        direction = (query[:, :, None] * to_key).sum(1).T * query.size(1) ** -0.5
        scores = (table @ direction).index_select(0, bags.index)
        if bags.negated is not None:
            scores = scores - 2 * bags.negated[:, None] * direction[-1]
        own = (cls @ direction).expand(len(bags), -1)
        owner = bags.owner[:, None].expand_as(scores)
        top = own.detach().scatter_reduce(0, owner, scores.detach(), "amax")
        scores = (scores - top.gather(0, owner)).exp()
        own = (own - top).exp()
        total = own.scatter_add(0, owner, scores)
        return scores / total.gather(0, owner), own / total

    def forward(self, table: Tensor, cls: Tensor, bags: Bags) -> Tensor:
        """The CLS state of each of the ``bags`` of ``table``'s rows, in linear time."""
        with in_float32(table):
            weight, own = map(self.drop, self.attention(table, cls, bags))
            mixed = [aggregate(table, bags.index, bags.ptr, column) for column in weight.T]
            inputs = torch.stack(mixed) + own.T[:, :, None] * cls
            if bags.negated is not None:
                negated = torch.zeros_like(own).index_add(
                    0, bags.owner, weight * bags.negated[:, None]
                )
                inputs = inputs - F.pad(2 * negated.T[:, :, None], (self.width - 1, 0))
            mass = own.index_add(0, bags.owner, weight)  # 1, but for dropout
            to_value = self.qkv.weight.view(3, self.heads, -1, self.width)[2]
            bias = self.qkv.bias.view(3, self.heads, -1)[2]
            values = (inputs @ to_value.mT).transpose(0, 1) + mass[:, :, None] * bias
        return self._finish(cls, values.flatten(1))

    def with_token_sum(self, table: Tensor, cls: Tensor, bags: Bags) -> tuple[Tensor, Tensor]:
        """As ``forward(table, bags)``, and the sum of each bag's token states (equation 7)."""
        x = packed_tokens(table, cls, bags)
        count = len(bags)
        states = self._finish(x, Packing.of(bags).attend(self.qkv(x), self.heads, self.drop))
        sums = states.new_zeros(count, self.width).index_add(0, bags.owner, states[count:])
        return states[:count], sums

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.norms[0](x + self.drop(self.out(attended)))
        x = self.norms[1](x + self.drop(self.narrow(self.drop(F.gelu(self.widen(x))))))
        states: Tensor = self.norms[2](x)
        return states
