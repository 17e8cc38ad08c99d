"""The table of visits, in which each modality is a list of keys with lists of times and flags."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.graph import Graph
from kgtool.errors import KgtoolError
from kgtool.modalities import INPUTS, MODALITIES, Modality
from kgtool.ragged import Array, list_sizes

UPCOMING = "upcoming"  # the flag of the empty visit that stands for a patient's next
FAR_FUTURE = 2**37  # seconds; when that visit begins


def training_visits(visits: pa.Table) -> pa.Table:
    """Those of the ``visits`` that are in the training split."""
    return visits.filter(pc.equal(visits["split"], "train"))


def with_column(visits: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """The ``visits`` with these ``values`` in the column ``name``, which they have."""
    return visits.set_column(visits.column_names.index(name), name, values)


def keys_in(visits: pa.Table, column: str) -> set[str]:
    """The distinct keys in a list ``column`` of the ``visits``."""
    return set(pc.unique(pc.list_flatten(visits[column])).to_pylist())


def tokens_of(graph: Graph, visits: pa.Table, modality: Modality) -> tuple[Array, Array]:
    """A ``modality`` of the ``visits`` as rows of the ``graph``, and how many each visit has."""
    keys = pc.list_flatten(visits[modality.column])
    rows = graph.token_rows(modality, keys)
    if (rows < 0).any():
        absent = keys.filter(rows < 0).to_pandas().value_counts()
        raise KgtoolError(
            f"{absent.index[0]} is in {absent.iloc[0]:,} visits but not in the graph "
            f"({len(absent):,} such in all). Run `kgtool export` again."
        )
    return rows, list_sizes(visits[modality.column])


def has_input(visits: pa.Table, name: str) -> Array:
    """Which of the ``visits`` have anything of the input ``name``."""
    if name in MODALITIES:
        return list_sizes(visits[MODALITIES[name].column]) > 0
    return np.asarray(visits[name].is_valid())


def input_shares(visits: pa.Table, names: Iterable[str] = INPUTS) -> dict[str, float]:
    """The share of the ``visits`` that have each of the inputs ``names``."""
    return {name: float(has_input(visits, name).mean()) for name in names}


def seconds(times: pa.ChunkedArray, otherwise: Array | int = 0) -> Array:
    """The ``times`` as seconds since 1970, and ``otherwise`` where they are null."""
    numbers = times.cast(pa.timestamp("s")).cast(pa.int64()).fill_null(0)
    return np.where(np.asarray(times.is_null()), otherwise, np.asarray(numbers))
