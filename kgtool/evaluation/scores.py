"""Predicted scores, sorted once for every metric."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from kgtool.ragged import Array
from kgtool.stored import reading, replacing

ALL_LABELS_UP_TO = 1000
TOP = 100
LOWEST_THRESHOLD = 0.01


@dataclass(frozen=True)
class Scores:
    """One entry per sample and label, by sample and then by falling score.

    ``rank`` counts from 0 over all labels, with ties in label order. ``at_least`` is the number of
    all labels that score as much or more.
    """

    sample: Array
    label: Array
    score: Array
    truth: Array
    rank: Array
    at_least: Array

    @classmethod
    def of(
        cls, score: Tensor, truth: Tensor, first_sample: int = 0, *, prune: bool = False
    ) -> "Scores":
        """Sort them.

        Args:
            score: ``[samples, labels]`` probabilities.
            truth: Their 0 or 1.
            first_sample: The number of the first.
            prune: Past 1,000 labels, keep only those that are true, near the top or above the
                lowest threshold. A ``Scoring`` that ``ranks_labels`` reads no others.
        """
        score, label = score.sort(dim=1, descending=True, stable=True)
        truth = truth.gather(1, label).bool()
        ranks = torch.arange(score.size(1), device=score.device)
        top = TOP if prune and len(ranks) > ALL_LABELS_UP_TO else len(ranks)
        is_near_top = ranks < truth.sum(1, keepdim=True).clamp(min=top)
        keep = truth | (score > LOWEST_THRESHOLD) | is_near_top
        sample, rank = keep.nonzero().T
        at_least = torch.searchsorted(-score, -score, right=True, out_int32=True)
        columns = sample + first_sample, label[keep], score[keep], truth[keep], rank, at_least[keep]
        return cls(*(column.cpu().numpy() for column in columns))

    @classmethod
    def join(cls, parts: list["Scores"]) -> "Scores":
        """The samples of the ``parts``, one after another."""
        parts = parts or [cls.of(torch.zeros(0, 1), torch.zeros(0, 1))]
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )

    def where(self, keep: Array) -> "Scores":
        """The samples that the mask ``keep`` selects."""
        return Scores(*(getattr(self, f.name)[keep] for f in fields(self)))

    def of_samples(self, keep: Array) -> "Scores":
        """The samples marked in ``keep``, numbered afresh."""
        kept = self.where(keep[self.sample])
        return Scores(
            np.cumsum(keep)[kept.sample] - 1, *(getattr(kept, f.name) for f in fields(self)[1:])
        )

    @property
    def samples(self) -> int:
        return int(self.sample[-1]) + 1 if len(self.sample) else 0

    def per_sample(self, values: Array) -> Array:
        """The sum of ``values`` over each sample's entries."""
        return np.bincount(self.sample, values, self.samples)


@dataclass(frozen=True)
class PatientScores:
    """A split's scores with each sample's patient and subgroups: all that resampling needs."""

    scores: Scores
    patient: Array
    subgroups: dict[str, Array]

    def save(self, path: Path) -> None:
        """Write the safetensors file ``path``."""
        arrays = vars(self.scores) | {"patient": self.patient}
        arrays |= {f"subgroup/{name}": members for name, members in self.subgroups.items()}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        with replacing(path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, path: Path) -> "PatientScores":
        """Read what ``save`` wrote to ``path``."""
        with reading(path):
            arrays = safetensors.numpy.load_file(path)
        scores = Scores(*(arrays.pop(f.name) for f in fields(Scores)))
        patient = arrays.pop("patient")
        subgroups = {name.removeprefix("subgroup/"): arrays[name] for name in sorted(arrays)}
        return cls(scores, patient, subgroups)
