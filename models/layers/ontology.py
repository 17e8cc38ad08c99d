"""Code vectors from the codes' own trees, as GRAM and G-BERT make them."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from kgtool.models.batch import Vocabulary
from kgtool.models.graph.convolutions import Gat
from kgtool.models.graph.neighbours import Neighbours
from kgtool.models.kernels.dense import Dense


class Ontology(nn.Module):
    """A free vector for each known code and each of their ancestors.

    A row of ``ancestry`` holds a code and then its ancestors, with ``size`` for those that have no
    vector. So a code that training lacks is made from its known ancestors.
    """

    ancestry: Tensor

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        paths = [
            [key, *above] for key, above in zip(vocabulary.keys, vocabulary.ancestors, strict=True)
        ]
        known = paths[: vocabulary.known]
        keys = dict.fromkeys(
            vocabulary.keys[: vocabulary.known] + [key for path in known for key in path]
        )
        row = {key: number for number, key in enumerate(keys)}
        self.size = len(row)
        ancestry = np.full((len(paths), max(map(len, known))), self.size)
        for own, (code, *above) in zip(ancestry, paths, strict=True):
            rows = [row.get(code, self.size), *(row[key] for key in above if key in row)][
                : len(own)
            ]
            own[: len(rows)] = rows
        self.register_buffer("ancestry", torch.from_numpy(ancestry), persistent=False)
        self.child_parent = sorted({(row[a], row[b]) for path in known for a, b in pairwise(path)})
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.size + 1, width)))


class AncestorAttention(Ontology):
    """g_i = Σ_j softmax_j(u · tanh(W [e_i; e_j] + b)) e_j, over i and its ancestors (GRAM)."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__(vocabulary, width)
        self.own, self.other = Dense(width, width), Dense(width, width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, codes: Tensor) -> Tensor:
        rows = self.ancestry[codes]
        hidden = self.own(self.weight[rows[:, 0]])[:, None] + nn.functional.embedding(
            rows, self.other(self.weight)
        )
        real = (rows < self.size)[:, :, None]
        weight = self.score(hidden.tanh()).float().masked_fill(~real, -1e30).softmax(1) * real
        vectors: Tensor = (weight * nn.functional.embedding(rows, self.weight)).sum(1)
        return vectors


class TwoStageAttention(Ontology):
    """One GAT per tree, from children to parents and then from ancestors to codes (G-BERT).

    A type vector for diagnoses or drugs is added to the result.
    """

    source: Tensor
    ptr: Tensor
    is_drug: Tensor

    def __init__(self, vocabulary: Vocabulary, width: int, heads: int) -> None:
        super().__init__(vocabulary, width)
        self.gats = nn.ModuleList(Gat(width, heads) for _ in range(2))
        self.types = nn.Parameter(0.02 * torch.randn(2, width))
        edges = np.array(self.child_parent, np.int64).reshape(-1, 2).T
        upward = Gat.relation(edges, None, np.ones(self.size + 1, bool))
        buffers = {
            "source": upward.source,
            "ptr": upward.ptr,
            "is_drug": np.array(vocabulary.is_drug),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        rows = self.ancestry[codes]
        ptr = torch.arange(len(codes) + 1, device=codes.device) * rows.size(1)
        up = Neighbours(None, self.source, self.ptr, torch.ones_like(self.source).float())
        down = Neighbours(rows[:, 0], rows.flatten(), ptr, (rows < self.size).flatten().float())
        diagnoses, drugs = (
            gat(gat(self.weight, up), down) + kind
            for gat, kind in zip(self.gats, self.types, strict=True)
        )
        return torch.where(self.is_drug[codes, None], drugs, diagnoses)
