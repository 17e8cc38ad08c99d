"""Code vectors from the codes' own trees, as GRAM and G-BERT make them."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from kgtool.models.knowledge import Vocabulary


class Ontology(nn.Module):
    """A free vector of this ``width`` for each known code of the ``vocabulary``, and each ancestor.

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
        keys = dict.fromkeys([path[0] for path in known] + [key for path in known for key in path])
        row = {key: number for number, key in enumerate(keys)}
        self.size = len(row)
        ancestry = np.full((len(paths), max(map(len, known))), self.size)
        for own, (code, *above) in zip(ancestry, paths, strict=True):
            rows = [row.get(code, self.size), *(row[key] for key in above if key in row)]
            own[: len(rows)] = rows[: len(own)]
        self.register_buffer("ancestry", torch.from_numpy(ancestry), persistent=False)
        self.child_parent = sorted({(row[a], row[b]) for path in known for a, b in pairwise(path)})
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.size + 1, width)))
