"""The parts of G-BERT (Shang et al., 2019) that differ from MMUGL's, which builds on it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgtool.models.batch import Bags, Batch
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.models.layers.self_attention import Packing, packed_tokens
from kgtool.models.mmugl.heads import AverageHead

ATTENTION_DROPOUT = 0.1


class PreNormLayer(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, Dropout(dropout)
        self.drop_attention = Dropout(min(dropout, ATTENTION_DROPOUT))
        self.qkv, self.out = Dense(width, 3 * width), Dense(width, width)
        self.widen, self.narrow = Dense(width, feed_forward), Dense(feed_forward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor, packing: Packing, wanted: int) -> Tensor:
        """The new states of the first ``wanted`` tokens."""
        attended = packing.attend(self.qkv(self.norms[0](x)), self.heads, self.drop_attention)
        x = x[:wanted] + self.drop(self.out(attended[:wanted]))
        result: Tensor = x + self.drop(self.narrow(F.gelu(self.widen(self.norms[1](x)))))
        return result


class GbertEncoder(nn.Module):
    """Two pre-norm Transformer layers without positions. It gives each bag's CLS state."""

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.drop = nn.LayerNorm(width), Dropout(dropout)
        self.first, self.last = (
            PreNormLayer(width, heads, feed_forward, dropout) for _ in range(2)
        )

    def forward(self, table: Tensor, cls: Tensor, bags: Bags) -> Tensor:
        x, packing = self.drop(self.norm(packed_tokens(table, cls, bags))), Packing.of(bags)
        states: Tensor = self.last(self.first(x, packing, len(x)), packing, len(bags))
        return states


class GbertHead(AverageHead):
    """The averaging head, after a layer of its own for diagnoses and for drugs.

    This is the head that the paper describes. The released one mixes the target's drugs in.
    """

    def __init__(self, width: int, current: int, hidden: tuple[int, ...], labels: int) -> None:
        super().__init__(width, current, hidden, labels)
        self.kinds, self.current = (
            nn.ModuleList(Dense(width // 2, width // 2) for _ in range(2)),
            current,
        )

    def forward(self, x: Tensor, current: Tensor, batch: Batch) -> Tensor:
        parts = zip(self.kinds, x.chunk(2, 1), strict=True)
        x = torch.cat([layer(part).relu() for layer, part in parts], 1)
        return super().forward(
            x, current if batch.current is None else x[batch.current, : self.current], batch
        )
