"""Vectors for a concept table to start from: Node2Vec's, or those of a file such as Cui2Vec."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from kgtool.errors import KgtoolError
from kgtool.models.graph.node2vec import node2vec
from kgtool.models.knowledge import Knowledge
from kgtool.text_files import not_utf8


@torch.no_grad()
def start_table(table: torch.Tensor, knowledge: Knowledge, vectors: str) -> None:
    """Fill rows of a table, at the scale of its random start, which the other rows keep.

    Args:
        table: A vector for each known node.
        knowledge: The graph.
        vectors: ``node2vec``, or the path of a CSV file.
    """
    if vectors == "node2vec":
        rows = np.arange(len(table))
        found = node2vec(knowledge.edge_index, *table.shape)
    else:
        keys = pd.Series(knowledge.node_keys[: len(table)])
        rows, found = _from_file(Path(vectors), keys, table.size(1))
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
