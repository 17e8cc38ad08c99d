"""Records that have a date but no time, as MIMIC-III's drug orders do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.visits import seconds, with_column
from kgtool.ragged import as_lists, list_sizes

DAY = 86_400


def orders_are_dates(visits: pa.Table) -> bool:
    """Whether most orders of the ``visits`` start at midnight."""
    starts = seconds(pc.list_flatten(visits["drug_times"]).drop_null())
    return bool(2 * np.sum(starts % DAY == 0) > len(starts))


def admissions_are_dates(visits: pa.Table) -> bool:
    """Whether most of the ``visits`` were loaded without a clock, and so begin at a day's end."""
    admitted = seconds(visits["admitted"].drop_null())
    return bool(2 * np.sum(admitted % DAY == DAY - 1) > len(admitted))


def at_end_of_day(visits: pa.Table) -> pa.Table:
    """``visits`` with each order at midnight moved to when it had certainly started.

    That is the end of its day or, on the day of discharge, the discharge.
    """
    sizes = list_sizes(visits["drug_times"])
    times = pc.list_flatten(visits["drug_times"])
    start = seconds(times)
    discharge = np.repeat(seconds(visits["discharged"]), sizes)
    end = np.where(discharge // DAY == start // DAY, discharge, start + DAY - 1)
    moved = np.where(start % DAY == 0, end, start)
    flat = pa.array(moved, pa.timestamp("s"), mask=np.asarray(times.is_null()))
    column = as_lists(sizes, flat).cast(visits["drug_times"].type)
    return with_column(visits, "drug_times", column)
