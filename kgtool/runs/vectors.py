"""The vectors of concepts that a run publishes, for searches by similarity."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor

from kgtool.models.capabilities import EmbedsConcepts
from kgtool.models.knowledge import Knowledge
from kgtool.models.mmugl.model import pooling_of
from kgtool.models.model import Estimator
from kgtool.stored import replacing


@torch.no_grad()
def save_vectors(estimator: Estimator, knowledge: Knowledge, path: Path) -> None:
    """Write to ``path`` those that the ``estimator`` has for known nodes of its ``knowledge``.

    Their mean is taken off, since it would make all of them look alike.
    """
    if not (found := _vectors(estimator, knowledge)):
        return
    nodes, first = np.unique(found[0], return_index=True)
    table = found[1].cpu()[first]
    vectors = (table - table.mean(0)).half().numpy()
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    keys = [knowledge.node_keys[node] for node in nodes]
    with replacing(path) as scratch:
        pq.write_table(pa.table({"key": keys, "vector": column}), scratch)


def _vectors(estimator: Estimator, knowledge: Knowledge) -> tuple[np.ndarray, Tensor] | None:
    """Nodes with their vectors. Of a node's several, the first counts."""
    known = np.arange(knowledge.known_nodes)
    if isinstance(estimator, EmbedsConcepts) and (concepts := estimator.concept_embedding()):
        return known, concepts.table() if concepts.frozen is None else concepts.frozen
    if not (pooling := pooling_of(estimator)):
        return None
    vocabulary = knowledge.vocabulary
    rows = torch.arange(max(vocabulary.known, len(known)), device=pooling.residual.device)
    nodes = vocabulary.node[: vocabulary.known].numpy()
    vectors = pooling.code_vectors(rows[: len(nodes)])
    if not vocabulary.notes:
        return nodes, vectors
    return np.append(nodes, known), torch.cat(
        [vectors, pooling.concept_vectors(rows[: len(known)])]
    )
