"""The direct path from a patient's codes to the labels that the graph relates them to."""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from kgtool.modalities import MODALITIES
from kgtool.models.bags import Bags
from kgtool.models.batch import Batch
from kgtool.models.graph.lineage import incidence, normalised, present
from kgtool.models.kernels.sparse import aggregate
from kgtool.models.layers.sparse_rows import SparseRows
from kgtool.models.mmugl.sharing import Sharing
from kgtool.models.target import Target

GAIN = 5.0
ENOUGH = 0.4  # of a group's codes must have a relation, for the group to have it


class LabelPath(nn.Module):
    """A free weight for each pair of a label and a code or group that is related to it.

    So hypothyroidism can raise thyroid hormones after a handful of examples, where a weight for
    every pair would drown in noise. It reads the sample's own visit if the ``target`` shows any
    codes of that, and else the earlier ones. The relations are those of the ``sharing``. In
    training, a code is left out with probability ``dropout``.
    """

    finding: Tensor
    ptr: Tensor

    def __init__(self, sharing: Sharing, target: Target, dropout: float) -> None:
        super().__init__()
        assert target.label_of_code is not None
        lineage = sharing.lineage
        vocabulary = lineage.vocabulary
        known = vocabulary.known
        self.codes = len(vocabulary.keys)
        self.dropout = dropout
        shown = [name for name in target.current if MODALITIES[name].kind]
        self.reads_own_visit = bool(shown)

        is_read = np.zeros(known, bool) if shown else np.ones(known, bool)
        for name in shown:
            is_read[vocabulary.rows(name)] = True
        labels = incidence(target.label_of_code[:known, None].tolist(), target.labels + 1)
        related = present(lineage.beside[:known] @ (lineage.above[:known].T @ labels[:, :-1]))
        related = related.multiply(is_read[:, None])
        findings = csr_array(
            scipy.sparse.hstack([sharing.stand_ins, sharing.inherited(lineage.groups)])
        )
        pairs = present(normalised(findings[:known].T.tocsr()) @ related >= ENOUGH)
        used = np.flatnonzero(np.diff(pairs.indptr))
        by_label = pairs[used].T.tocsr()
        by_label.sort_indices()

        self.findings = SparseRows(findings[:, used].T.tocsr())
        self.register_buffer("finding", torch.from_numpy(by_label.indices).long(), persistent=False)
        self.register_buffer("ptr", torch.from_numpy(by_label.indptr).long(), persistent=False)
        self.weight = nn.Parameter(torch.zeros(by_label.nnz, 1))

    def forward(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for the ``batch``."""
        visits = len(batch.visits)
        bags = Bags.cat(batch.visits.codes.values())
        kept = torch.rand(len(bags.index), device=self.ptr.device) >= self.dropout * self.training
        places = bags.index * visits + bags.owner % visits
        has = self.weight.new_zeros(self.codes * visits).index_add_(0, places, kept.float())
        found = self.findings(has.view(self.codes, visits)).clamp(max=1)
        logits = aggregate(found, self.finding, self.ptr, self.weight[:, 0] * GAIN).T
        if self.reads_own_visit and batch.current is not None:
            return logits.index_select(0, batch.current)
        return batch.history_mean(logits.contiguous())
