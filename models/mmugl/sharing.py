"""Whose free vectors each token is made of: its own, its groups', and those of its stand-ins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor

from kgtool.models.graph.lineage import Lineage, normalised, present
from kgtool.models.knowledge import Knowledge
from kgtool.models.mmugl.options import EdgeOptions
from kgtool.ragged import in_parts

NAMESAKES = 8
NAME_SHARPNESS = 20  # of the softmax over the names' cosines
GROUP_GAIN = 1.4  # of all of a code's groups together, beside its own vector
NEIGHBOUR_GAIN = 1.0  # likewise, of a note concept's neighbours


@dataclass(frozen=True)
class Sharing:
    """Sparse matrices for the tokens of some ``knowledge``, by the ``options``.

    With ``namesakes``, a new code that the graph does not place borrows from the known codes with
    the nearest names, and more from the common ones.
    """

    knowledge: Knowledge
    options: EdgeOptions
    namesakes: bool

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.knowledge, rewired=self.options.rewired)

    @cached_property
    def stand_ins(self) -> csr_array:
        """``[codes, known]``. The row of a new code sums to 1, or is empty."""
        if self.options.stand_ins:
            return self.lineage.stand_ins
        vocabulary = self.knowledge.vocabulary
        shape = len(vocabulary.keys), vocabulary.known
        return csr_array(scipy.sparse.eye_array(*shape, dtype=np.float32))

    @cached_property
    def own(self) -> csr_array:
        """``[codes, known]``: the ``stand_ins``, and the namesakes of the codes without any."""
        names = self.knowledge.standardised_x
        if names is None or not self.namesakes:
            return self.stand_ins
        vocabulary = self.knowledge.vocabulary
        kinds = np.array(vocabulary.kinds)
        is_unplaced = np.diff(self.stand_ins.indptr) == 0
        found = self.stand_ins
        for kind in np.intersect1d(kinds[is_unplaced], kinds[: vocabulary.known]):
            known = np.flatnonzero(kinds[: vocabulary.known] == kind)
            theirs = F.normalize(names[vocabulary.node[known]].double())
            for rows in in_parts(np.flatnonzero(is_unplaced & (kinds == kind)), 1024):
                cosines = F.normalize(names[vocabulary.node[rows]].double()) @ theirs.T
                logits = cosines * NAME_SHARPNESS + vocabulary.uses[known].log() / 2
                best, columns = logits.topk(min(NAMESAKES, len(known)))
                shares = best.softmax(1).float().numpy().ravel()
                places = rows.repeat(best.size(1)), known[columns.numpy().ravel()]
                found = found + csr_array((shares, places), found.shape)
        return found

    @cached_property
    def groups(self) -> csr_array:
        """``[codes, groups]``. A code with stand-ins has theirs."""
        if not self.options.groups:
            return self.stand_ins[:, :0]
        return self.inherited(normalised(self.lineage.groups, 0.5) * GROUP_GAIN)

    def inherited(self, matrix: csr_array) -> csr_array:
        """A ``matrix`` with a row per code, where those with stand-ins have the mean of theirs."""
        is_unplaced = np.diff(self.stand_ins.indptr) == 0
        own = scipy.sparse.diags_array(is_unplaced, dtype=np.float32) @ matrix
        return csr_array(self.stand_ins @ matrix[: self.stand_ins.shape[1]] + own)

    def code_names(self) -> Tensor | None:
        """``[codes, width]``. A code that borrows others' free vectors has their names too."""
        names = self.knowledge.standardised_x
        if names is None:
            return None
        vocabulary = self.knowledge.vocabulary
        x = names[vocabulary.node]
        borrows = np.flatnonzero(np.diff(self.own.indptr))[vocabulary.known :]
        x[borrows] = torch.from_numpy(self.own[borrows] @ x[: vocabulary.known].numpy())
        return x

    def concepts(self) -> csr_array:
        """``[nodes, known nodes]``: each node itself if it is known, and its neighbours."""
        knowledge = self.knowledge
        shape = knowledge.nodes, knowledge.known_nodes
        itself = csr_array(scipy.sparse.eye_array(*shape, dtype=np.float32))
        if not self.options.neighbours:
            return itself
        source, target = knowledge.edge_index.numpy()
        neighbours = present(csr_array((np.ones(len(source)), (target, source)), shape))
        return itself + normalised(neighbours, 0.5) * NEIGHBOUR_GAIN
