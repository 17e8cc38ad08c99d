"""What every model is given. Sizes are Python integers, so no model has to ask the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from kgtool.modalities import MODALITIES
from kgtool.models.bags import Bags
from kgtool.models.tensors import Tensors


@dataclass(frozen=True)
class Visits(Tensors):
    """Visits, each cut to what its samples may see.

    Attributes:
        bags: For each of the model's modalities, one bag per visit.
        elapsed: The days since the patient's previous admission; 0 for the first, or without dates.
        reasons: For the models that ask, one bag per drug token: the rows among the diagnosis
            tokens that the drug was given for.
    """

    bags: dict[str, Bags]
    elapsed: Tensor
    reasons: Bags | None = None

    def __len__(self) -> int:
        return len(self.elapsed)

    @property
    def diagnoses(self) -> Bags:
        return self.bags["diagnoses"]

    @property
    def drugs(self) -> Bags:
        return self.bags["drugs"]

    @property
    def notes(self) -> Bags | None:
        return self.bags.get("notes")

    @property
    def codes(self) -> dict[str, Bags]:
        """The bags whose tokens are rows of the vocabulary."""
        return {name: bags for name, bags in self.bags.items() if MODALITIES[name].kind}

    @property
    def concepts(self) -> dict[str, Bags]:
        """The bags whose tokens are nodes of the graph."""
        return {name: bags for name, bags in self.bags.items() if not MODALITIES[name].kind}

    def sum_over_codes(self, function: Callable[[Bags], Tensor]) -> Tensor:
        """The sum of what ``function`` gives for each modality of codes."""
        return reduce(torch.add, map(function, self.codes.values()))


@dataclass(frozen=True)
class Batch(Tensors):
    """Samples, with each distinct visit held once.

    Attributes:
        visits: All that the samples see.
        sequences: ``[sequences, steps]`` rows of ``visits``, the longest sequence first.
        sequence_lengths: The real steps of each.
        sequence: Each sample's sequence. The prefixes of one patient share theirs.
        length: Sample ``i`` has the history ``sequences[sequence[i], :length[i]]``.
        current: The row of the visible part of each sample's own visit, if the task shows any.
        features: ``[samples, vocabulary.features]``: age and sex, if the model reads them.
    """

    visits: Visits
    sequences: Tensor
    sequence_lengths: tuple[int, ...]
    sequence: Tensor
    length: Tensor
    current: Tensor | None
    features: Tensor

    def __len__(self) -> int:
        return len(self.length)

    @property
    def mask(self) -> Tensor:
        """``[samples, steps]``: which steps of its sequence a sample sees."""
        steps = torch.arange(self.sequences.size(1), device=self.length.device)
        return steps < self.length[:, None]

    def history_mean(self, x: Tensor) -> Tensor:
        """``x``, ``[visits, width]``, averaged over each sample's history; zero without one."""
        weight = (self.mask / self.length.clamp(min=1)[:, None]).to(x.dtype)
        return F.embedding_bag(
            self.sequences[self.sequence], x, None, mode="sum", per_sample_weights=weight
        )

    def history_last(self, x: Tensor) -> Tensor:
        """The row of ``x``, ``[visits, width]``, for each sample's last earlier visit, or zero."""
        last = self.sequences[self.sequence, (self.length - 1).clamp(min=0)]
        return x.index_select(0, last) * (self.length > 0)[:, None]

    def thinned(self, dropout: float, *, keep_last: bool) -> "Batch":
        """Each sample with its own sequence, whose visits are dropped with probability ``dropout``.

        With ``keep_last``, the last one stays.
        """
        mask = self.mask
        kept = torch.rand(mask.shape, device=mask.device) >= dropout
        if keep_last:
            kept |= mask.cumsum(1) == self.length[:, None]
        kept &= mask
        order = kept.int().argsort(dim=1, descending=True, stable=True)
        return replace(
            self,
            sequences=self.sequences[self.sequence].gather(1, order),
            sequence_lengths=(mask.size(1),) * len(self),
            sequence=torch.arange(len(self), device=mask.device),
            length=kept.sum(1),
        )

    def with_features(self, x: Tensor) -> Tensor:
        """``x``, ``[samples, width]``, followed by the features."""
        return torch.cat([x, self.features.to(x.dtype)], 1)
