"""Sets of tokens without padding."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from kgtool.models.tensors import Tensors
from kgtool.ragged import Array, offsets, owners


@dataclass(frozen=True)
class Bags(Tensors):
    """Bag ``i`` is ``index[ptr[i]:ptr[i + 1]]``.

    Attributes:
        index: Each token's row among the codes or, for notes, among the nodes.
        ptr: Where each bag starts, and then the number of tokens.
        owner: Each token's bag.
        longest: The size of the largest bag.
        attributes: Flags and values with an entry per token. Every method carries them along.
    """

    index: Tensor
    ptr: Tensor
    owner: Tensor
    longest: int
    attributes: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, index: Array, sizes: Array, **attributes: Array) -> "Bags":
        """From the tokens' ``index`` and ``attributes`` end to end, and the bags' ``sizes``."""
        return cls(
            index=torch.from_numpy(index),
            ptr=torch.from_numpy(offsets(sizes)),
            owner=torch.from_numpy(owners(sizes)),
            longest=int(sizes.max(initial=0)),
            attributes={name: torch.from_numpy(each) for name, each in attributes.items()},
        )

    @staticmethod
    def cat(parts: Iterable["Bags"]) -> "Bags":
        """The bags of all ``parts`` in turn. An attribute is zero in the parts that lack it."""
        first, *others = parts
        return sum(others, first)

    def __len__(self) -> int:
        return len(self.ptr) - 1

    def __add__(self, other: "Bags") -> "Bags":
        attributes = {}
        for name, like in (self.attributes | other.attributes).items():
            parts = [b.attributes.get(name, like.new_zeros(len(b.index))) for b in (self, other)]
            attributes[name] = torch.cat(parts)
        return Bags(
            index=torch.cat([self.index, other.index]),
            ptr=torch.cat([self.ptr, other.ptr[1:] + len(self.index)]),
            owner=torch.cat([self.owner, other.owner + len(self)]),
            longest=max(self.longest, other.longest),
            attributes=attributes,
        )

    @property
    def sizes(self) -> Tensor:
        return self.ptr.diff()

    @property
    def negated(self) -> Tensor | None:
        return self.attributes.get("negated")

    def with_index(self, index: Tensor) -> "Bags":
        """The same bags, with ``index`` as the numbers of their tokens."""
        return replace(self, index=index)

    def map(self, table: Tensor) -> "Bags":
        """Each token replaced by its entry in ``table``, or by all those in its row."""
        if table.dim() == 1:
            return self.with_index(table[self.index])
        count = table.size(1)

        def repeated(x: Tensor) -> Tensor:
            return x[:, None].expand(-1, count).flatten()

        return Bags(
            index=table[self.index].flatten(),
            ptr=self.ptr * count,
            owner=repeated(self.owner),
            longest=self.longest * count,
            attributes={name: repeated(each) for name, each in self.attributes.items()},
        )

    def take(self, tokens: Array, sizes: Array) -> "Bags":
        """New bags of these ``sizes``, of the tokens at the places ``tokens``. On the CPU only."""
        attributes = {name: each.numpy()[tokens] for name, each in self.attributes.items()}
        return Bags.of(self.index.numpy()[tokens], sizes, **attributes)

    def multi_hot(self, width: int) -> Tensor:
        """``[bags, width]``. Tokens from ``width`` up are left out."""
        hot = torch.zeros(len(self) * (width + 1), device=self.index.device)
        hot.index_fill_(0, self.owner * (width + 1) + self.index.clamp(max=width), 1)
        return hot.view(len(self), width + 1)[:, :width]
