"""One score, with all that it rests on, as runs store it."""

from typing import NotRequired

from typing_extensions import TypedDict

from kgtool.evaluation import FEWEST_EVENTS


class MetricRow(TypedDict):
    """docs/tasks.md explains the columns. kgtool 0.1 recorded no interval, patients or events."""

    task: str
    split: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    baseline: float | None
    baseline_name: str
    frequency: float | None
    last_visit: NotRequired[float | None]
    history: NotRequired[float | None]
    samples: int
    patients: int | None
    events: int | None
    prevalence: float | None
    too_few: bool
    unscored: int | None
    threshold: NotRequired[float | None]


def events_from_prevalence(prevalence: float | None, entries: int) -> tuple[int, bool]:
    """The events among so many ``entries`` at this ``prevalence``, and whether they are too few.

    This is for stored scores of format 1, which did not count them.
    """
    events = round((prevalence or 0) * entries)
    return events, min(events, entries - events) < FEWEST_EVENTS
