"""What every model is given. Sizes are Python integers, so no model has to ask the device."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from kgtool.ragged import Array, offsets, owners

Output = Literal["multilabel", "binary", "multiclass"]
MODALITIES = ("diagnoses", "drugs", "notes")


@dataclass(frozen=True)
class Tensors:
    def to(self, device: torch.device) -> Self:
        """Copy to the device without waiting for it."""
        return replace(self, **{f.name: move(getattr(self, f.name), device) for f in fields(self)})


def move(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        pinned = value.pin_memory() if device.type == "cuda" and value.is_cpu else value
        return pinned.to(device, non_blocking=True)
    if isinstance(value, list):
        return [move(item, device) for item in value]
    return value.to(device) if isinstance(value, Tensors) else value


@dataclass(frozen=True)
class Bags(Tensors):
    """Sets of tokens without padding: bag ``i`` is ``index[ptr[i]:ptr[i + 1]]``.

    ``owner`` is each token's bag, and ``longest`` the size of the largest.
    """

    index: Tensor
    ptr: Tensor
    owner: Tensor
    longest: int
    negated: Tensor | None = None

    @classmethod
    def of(cls, index: Array, sizes: Array, negated: Array | None = None) -> "Bags":
        tokens, ptr, owner = map(torch.from_numpy, (index, offsets(sizes), owners(sizes)))
        polarity = None if negated is None else torch.from_numpy(negated)
        return cls(tokens, ptr, owner, int(sizes.max(initial=0)), polarity)

    def __len__(self) -> int:
        return len(self.ptr) - 1

    @property
    def sizes(self) -> Tensor:
        return self.ptr.diff()

    def over(self, index: Tensor) -> "Bags":
        """The same bags with other numbers for their tokens."""
        return replace(self, index=index)

    def __add__(self, other: "Bags") -> "Bags":
        return Bags(
            torch.cat([self.index, other.index]),
            torch.cat([self.ptr, other.ptr[1:] + len(self.index)]),
            torch.cat([self.owner, other.owner + len(self)]),
            max(self.longest, other.longest),
        )

    def multi_hot(self, width: int) -> Tensor:
        """``[bags, width]``. Tokens from ``width`` up are left out."""
        hot = torch.zeros(len(self) * (width + 1), device=self.index.device)
        hot.index_fill_(0, self.owner * (width + 1) + self.index.clamp(max=width), 1)
        return hot.view(len(self), width + 1)[:, :width]


@dataclass(frozen=True)
class Visits(Tensors):
    """One bag per visit and modality: diagnoses and drugs as codes, note concepts as nodes.

    ``reasons``, for the models that ask, has one bag per drug token: the rows among the diagnosis
    tokens that the drug was given for.
    """

    diagnoses: Bags
    drugs: Bags
    notes: Bags | None
    reasons: Bags | None = None

    def __len__(self) -> int:
        return len(self.diagnoses)


@dataclass(frozen=True)
class Batch(Tensors):
    """Samples, with each distinct visit held once and cut to what the sample may see.

    Sample ``i`` has the history ``sequences[sequence[i], :length[i]]``, as rows of ``visits``, so
    the prefixes of one patient share a sequence. The longest sequence comes first. ``current`` is
    the visible part of the sample's own visit, in the tasks that show any.
    """

    visits: Visits
    sequences: Tensor
    sequence_lengths: tuple[int, ...]
    sequence: Tensor
    length: Tensor
    current: Tensor | None

    def __len__(self) -> int:
        return len(self.length)

    @property
    def mask(self) -> Tensor:
        """``[samples, steps]``: which steps of its sequence a sample sees."""
        steps = torch.arange(self.sequences.size(1), device=self.length.device)
        return steps < self.length[:, None]

    def history_mean(self, x: Tensor) -> Tensor:
        """``[visits, width] → [samples, width]``; zero where there is no history."""
        weight = (self.mask / self.length.clamp(min=1)[:, None]).to(x.dtype)
        return F.embedding_bag(
            self.sequences[self.sequence], x, None, mode="sum", per_sample_weights=weight
        )

    def history_last(self, x: Tensor) -> Tensor:
        """``[visits, width] → [samples, width]``; zero where there is no history."""
        last = self.sequences[self.sequence, (self.length - 1).clamp(min=0)]
        return x.index_select(0, last) * (self.length > 0)[:, None]


@dataclass(frozen=True)
class Vocabulary:
    """The codes: first the known diagnoses, then the known drugs, then any that training lacks."""

    keys: list[str]
    ancestors: list[list[str]]
    is_drug: list[bool]
    node: Tensor
    diagnoses: int
    drugs: int
    notes: bool

    @property
    def known(self) -> int:
        return self.diagnoses + self.drugs


@dataclass(frozen=True)
class Target:
    """What a model predicts, and from what.

    ``prior`` is each label's frequency in training. ``label_of_code`` is the label that a code
    stands for, or the number of labels if none; it is absent where labels are not codes.
    ``current`` names the modalities of the sample's own visit that are visible. ``ordered`` is
    false where the order of visits is not that of time.
    """

    output: Output
    prior: Tensor
    label_of_code: Tensor | None
    current: tuple[str, ...]
    ordered: bool

    @property
    def labels(self) -> int:
        return len(self.prior)

    @property
    def prior_logits(self) -> Tensor:
        prior = self.prior.clamp(1e-6, 1 - 1e-6)
        return prior.log() if self.output == "multiclass" else prior.logit()
