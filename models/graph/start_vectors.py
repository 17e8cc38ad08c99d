"""Vectors for a concept table to start from: Node2Vec's, or those of a file such as Cui2Vec."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from kgtool.data.cohort import Cohort
from kgtool.errors import KgtoolError
from kgtool.models.graph.concepts import ConceptEmbedding, TableInputs
from kgtool.models.graph.neighbours import Relation
from kgtool.models.graph.node2vec import node2vec
from kgtool.text_files import not_utf8


@torch.no_grad()
def start_table(concepts: ConceptEmbedding, cohort: Cohort, vectors: str) -> None:
    """Fill the table's rows, at the scale of its random start, which the other rows keep."""
    if not isinstance(concepts.inputs, TableInputs):
        raise KgtoolError("backbone.vectors fills a table, so it needs backbone.names = false.")
    table, nodes = concepts.inputs.weight, cohort.export.graph.nodes
    if vectors == "node2vec":
        edges = np.hstack([each.edge_index for each in cohort.edges.values()])
        relation = Relation.from_edges(edges, None, np.ones(len(nodes), bool))
        rows, found = np.arange(len(table)), node2vec(relation, *table.shape)
    else:
        rows, found = _from_file(Path(vectors), nodes["key"][: len(table)], table.size(1))
    table[rows, : found.size(1)] = (found * (table.std().item() / found.std())).to(table.device)


def _from_file(path: Path, keys: "pd.Series[str]", width: int) -> tuple[np.ndarray, torch.Tensor]:
    """The rows of the nodes that the file has, and at most ``width`` principal components."""
    try:
        given = pd.read_csv(path, index_col=0, encoding="utf-8-sig").dropna(how="all")
        given = given[~given.index.duplicated()].astype(np.float32)
    except UnicodeError:
        raise not_utf8(path) from None
    except ValueError as error:
        raise KgtoolError(
            f"{path} must be a CSV table with a CUI and then numbers in each row."
        ) from error
    rows = np.flatnonzero(keys.isin(given.index))
    x = torch.tensor(given.reindex(keys.iloc[rows]).to_numpy())
    if len(x) < 2 or not x.isfinite().all():
        raise KgtoolError(
            f"{path} has no whole vectors for this graph's nodes. It needs the umls graph, and a "
            "CSV table with a CUI and then numbers in each row."
        )
    x -= x.mean(0)
    return rows, x @ torch.linalg.svd(x, full_matrices=False).Vh[:width].T
