"""Self-attention within bags. Only the attention itself sees padding, up to the largest bag."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgtool.models.bags import Bags
from kgtool.models.kernels.dense import in_float32


def packed_tokens(table: Tensor, cls: Tensor, bags: Bags) -> Tensor:
    """``[bags + tokens, width]``: each bag's ``cls``, and then all tokens' rows of ``table``."""
    return torch.cat([cls.expand(len(bags), -1), table.index_select(0, bags.index)])


@dataclass(frozen=True)
class Packing:
    """Where the packed tokens lie in a padded ``[bags, steps]`` grid."""

    slots: Tensor
    padding: Tensor

    @classmethod
    def of(cls, bags: Bags) -> "Packing":
        """That of these ``bags``."""
        steps = bags.longest + 1
        device = bags.index.device
        position = torch.arange(len(bags.index), device=device) - bags.ptr[bags.owner] + 1
        slots = [torch.arange(len(bags), device=device) * steps, bags.owner * steps + position]
        return cls(torch.cat(slots), torch.arange(steps, device=device) > bags.sizes[:, None])

    def attend(self, qkv: Tensor, heads: int, dropout: nn.Module) -> Tensor:
        """Self-attention within each bag, with so many ``heads`` and this ``dropout``.

        ``qkv`` is ``[packed, 3 * width]``, and the result ``[packed, width]``.
        """
        count, steps = self.padding.shape
        with in_float32(qkv):
            padded = qkv.new_zeros(count * steps, qkv.size(1), dtype=torch.float32)
            padded.index_copy_(0, self.slots, qkv.float())
            query, key, value = padded.view(count, steps, 3, heads, -1).permute(2, 0, 3, 1, 4)
            scores = query @ key.mT * query.size(-1) ** -0.5
            weight = scores.masked_fill(self.padding[:, None, None], -torch.inf).softmax(-1)
            attended: Tensor = dropout(weight) @ value
        return attended.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self.slots)
