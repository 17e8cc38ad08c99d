"""Lists of different lengths, held as flat arrays.

``sizes`` has the length of each list.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows = TypeVar("Rows", bound=Array | list[Any])


def offsets(sizes: Array) -> Array:
    """Where each list starts, followed by the total length."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def owners(sizes: Array) -> Array:
    """The list that each item belongs to."""
    return np.repeat(np.arange(len(sizes)), sizes)


def ranges(starts: Array, sizes: Array) -> Array:
    """The concatenation of ``arange(start, start + size)``, over ``starts`` and ``sizes``."""
    ends = np.cumsum(sizes)
    return np.asarray(np.arange(sizes.sum()) + np.repeat(starts - (ends - sizes), sizes))


def in_parts(rows: Rows, size: int) -> list[Rows]:
    """Consecutive slices of at most ``size`` rows; none if there are no rows."""
    return [cast(Rows, rows[start : start + size]) for start in range(0, len(rows), size)]


def list_sizes(lists: pa.ChunkedArray) -> Array:
    """The length of each of the Arrow ``lists``."""
    return np.asarray(pc.list_value_length(lists), dtype=np.int64)


def as_lists(sizes: Array, items: Array | pa.Array) -> pa.Array:
    """Cut the ``items`` into Arrow lists."""
    return pa.ListArray.from_arrays(offsets(sizes).astype(np.int32), items)


def from_rows(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.RecordBatch:
    """A batch of this ``schema`` from ``rows`` of Python values."""
    return pa.record_batch(list(zip(*rows, strict=True)) or [()] * len(schema), schema)
