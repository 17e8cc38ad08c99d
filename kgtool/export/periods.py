"""Whether a dataset's dates can be compared between patients, and when its records end."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.order_dates import DAY
from kgtool.data.visits import seconds
from kgtool.datasets import DATASETS


def has_real_dates(kind: str, visits: pa.Table) -> bool:
    """Not if this ``kind`` of dataset shifts them, or if most ``visits`` are in the future."""
    return DATASETS[kind].real_dates and bool(np.median(seconds(visits["admitted"])) < time.time())


def data_ends(kind: str, visits: pa.Table) -> dict[str, int]:
    """The manifest's ``ends`` for the ``visits`` of a ``kind`` of dataset, if its dates are real.

    Each is the end of the last day with an admission. Training has its own, which no test patient
    can move.
    """
    others = visits.filter(pc.not_equal(visits["split"], "test").fill_null(False))
    others = others if len(others) else visits
    if not has_real_dates(kind, others):
        return {}
    parts = {"training": others, "all": visits}
    return {
        name: int(seconds(own["admitted"]).max() // DAY + 1) * DAY for name, own in parts.items()
    }
