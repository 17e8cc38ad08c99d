"""A label file's rows as prediction points: each in or after a visit, or counted under a reason."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgtool.data.cohort import Cohort
from kgtool.data.order_dates import DAY
from kgtool.errors import KgtoolError
from kgtool.ragged import Array
from kgtool.tasks.task import require_dates


@dataclass(frozen=True)
class Placed:
    """Each point's ``visit``, ``time`` and ``label``, in order; and the ``dropped`` rows."""

    visit: Array
    time: Array
    label: "pd.Series[str]"
    dropped: dict[str, int]


def place_rows(rows: pd.DataFrame, cohort: Cohort, name: str) -> Placed:
    """Find the visit of each row: the one that it names, or the last that had begun at its time.

    Args:
        rows: As in ``LabelTable``.
        cohort: The patients.
        name: The task's, for errors.
    """
    visits = cohort.visits.select(["patient", "visit"]).to_pandas()[~cohort.is_upcoming]
    is_timed = rows["time"].notna().to_numpy()
    names_visit = rows["visit"].notna().to_numpy()
    if is_timed.any():
        require_dates(cohort)
    first = _find(rows["patient"], visits["patient"])
    named = _named_visits(rows, visits)
    # In eICU, the times of a patient's hospital stays cannot be compared.
    start = np.where(names_visit, cohort.first[named], first)
    has_episodes = np.isin(cohort.patient[start], cohort.patient[cohort.flagged("new-episode")])
    time = np.where(is_timed, rows["time"].to_numpy(np.int64, na_value=0), cohort.discharged[named])
    until = cohort.seen_until(time)
    visit = np.where(is_timed, _last_begun(cohort, start, until), named)
    reasons = {
        "no id": rows["patient"].isna().to_numpy() & ~names_visit,
        "no prediction time": ~is_timed & ~names_visit,
        "unknown patient": rows["patient"].notna().to_numpy() & (first < 0),
        "unknown visit": names_visit & (named < 0),
        "no discharge time": ~is_timed & cohort.undischarged[named],
        "discharge before admission": ~is_timed & cohort.flagged("negative-stay")[named],
        "a time without a visit, in one of several hospital stays": has_episodes & ~names_visit,
        "before the patient's first record": visit < start,
        "predicted after the death": until // DAY > cohort.death[start] // DAY,
    }
    kept = np.ones(len(rows), bool)
    dropped = {}
    for reason, applies in reasons.items():
        dropped[reason] = int(np.sum(kept & applies))
        kept &= ~applies
    points = pd.DataFrame({"visit": visit, "time": time, "label": rows["label"].array})[kept]
    points = _distinct(points, cohort, name)
    dropped["repeats another row"] = int(kept.sum()) - len(points)
    return _in_order(points, {reason: count for reason, count in dropped.items() if count})


def with_present(placed: Placed, cohort: Cohort) -> Placed:
    """The points of ``placed``, and the end of each last visit in ``cohort`` that has none."""
    is_real = ~cohort.is_upcoming
    last = np.flatnonzero(is_real & (cohort.is_last | ~np.roll(is_real, -1)))
    last = np.setdiff1d(last, placed.visit)
    own = pd.DataFrame({"visit": placed.visit, "time": placed.time, "label": placed.label})
    more = pd.DataFrame({"visit": last, "time": cohort.last_recorded[last]})
    return _in_order(pd.concat([own, more]), placed.dropped)


def _find(wanted: "pd.Series[str]", keys: "pd.Series[str]") -> Array:
    """The label in ``keys`` of the first that equals each ``wanted`` one; -1 if there is none."""
    distinct = keys.drop_duplicates()
    return np.asarray(
        np.append(distinct.index, -1)[pd.Index(distinct).get_indexer(pd.Index(wanted))]
    )


def _named_visits(rows: pd.DataFrame, visits: pd.DataFrame) -> Array:
    """Where patients share a visit's id, the graph has it as ``ID~PATIENT``."""
    if rows["visit"].isna().all():
        return np.full(len(rows), -1)
    plain = _find(rows["visit"], visits["visit"])
    apart = _find(rows["visit"] + "~" + rows["patient"], visits["visit"])
    found = np.where(apart >= 0, apart, plain)
    owner = visits["patient"].reindex(found).to_numpy()
    return np.where(rows["patient"].isna() | (rows["patient"] == owner), found, -1)


def _last_begun(cohort: Cohort, start: Array, time: Array) -> Array:
    """The last visit admitted by each ``time``, or a row before the patient's ``start``."""
    begun = cohort.first * 2**40 + cohort.admitted
    return np.asarray(begun.searchsorted(start * 2**40 + time, "right") - 1)


def _distinct(points: pd.DataFrame, cohort: Cohort, name: str) -> pd.DataFrame:
    points = points[~points.assign(label=points["label"].str.lower()).duplicated()]
    repeats = points[points.duplicated(["visit", "time"])]
    if len(repeats):
        patient = cohort.visits["patient"][int(repeats["visit"].iloc[0])]
        time = np.datetime64(int(repeats["time"].iloc[0]), "s")
        raise KgtoolError(
            f"The labels of {name} contradict each other in {len(repeats):,} rows, as for patient "
            f"{patient} at {time}. Keep one row for each, with any several labels as a;b."
        )
    return points


def _in_order(points: pd.DataFrame, dropped: dict[str, int]) -> Placed:
    points = points.sort_values(["visit", "time"], ignore_index=True)
    visit, time = (points[column].to_numpy(np.int64) for column in ("visit", "time"))
    return Placed(visit, time, points["label"].astype("str"), dropped)
