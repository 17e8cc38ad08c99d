"""A run's scores as text, each with what it rests on."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kgtool.evaluation import FEWEST_EVENTS, FEWEST_PATIENTS, SLOPE
from kgtool.text_table import percent

Row = Mapping[str, Any]
HEADER = ["score", "95% interval", "baseline", "events", "samples", "unscored", "prevalence"]
TOO_FEW = "too few"
BASELINES = {"frequency": "frequency", "last-visit": "last_visit", "history": "history"}


def score_cells(row: Row) -> list[str]:
    """The cells under ``HEADER`` for a ``row`` of a run's metrics."""
    sizes = [
        count(row["events"]),
        count(row["samples"]),
        unscored_share(row["unscored"], row["samples"]),
        percent(row["prevalence"]),
    ]
    if row["too_few"] and row["samples"]:
        return [TOO_FEW, "", "", *sizes]
    shown = baseline(row["baseline"], row["baseline_name"])
    metric = row["metric"]
    return [figure(row["value"], metric), span(row["low"], row["high"], metric), shown, *sizes]


def legend(rows: Iterable[Row]) -> Iterator[str]:
    """Explanations for those of the words in the cells of ``rows`` that need one."""
    rows = list(rows)
    if any(row["too_few"] and row["samples"] for row in rows):
        yield (
            f"{TOO_FEW}: under {FEWEST_EVENTS} events or non-events, or from under "
            f"{FEWEST_PATIENTS} patients, so no score is shown."
        )
    if any(row["metric"] == SLOPE and not row["too_few"] for row in rows):
        yield f"{SLOPE}: a ratio, 1 at best, and under 1 where the scores are too extreme."
    if any(row["unscored"] for row in rows):
        yield "unscored: the share of the task's visits whose record cannot give the answer."


def each_baseline(row: Row) -> str:
    """All the trivial baselines of a ``row``, of which its cells show the strongest."""
    values = {name: row.get(column) for name, column in BASELINES.items()}
    return ", ".join(
        f"{name} {percent(value)}" for name, value in values.items() if value is not None
    )


def baseline(value: float | None, name: str | None) -> str:
    """The ``name`` of a baseline, and its ``value``."""
    return "" if value is None else f"{name} {percent(value)}"


def figure(value: float | None, metric: str, sign: str = "") -> str:
    """A ``metric``'s ``value`` in percent, unless it is a slope. ``sign`` is as in ``percent``."""
    is_slope = value is not None and metric.startswith(SLOPE)
    return f"{value:{sign}.2f}" if is_slope else percent(value, sign)


def span(low: float | None, high: float | None, metric: str = "", sign: str = "") -> str:
    """From ``low`` to ``high``, each as a ``figure`` of the ``metric`` with this ``sign``."""
    return "" if low is None else f"{figure(low, metric, sign)} to {figure(high, metric, sign)}"


def count(number: int | None) -> str:
    """The ``number`` with commas, or nothing."""
    return "" if number is None else f"{number:,}"


def unscored_share(unscored: int | None, samples: int) -> str:
    """How many are ``unscored``, and their share of them and the scored ``samples`` together."""
    if unscored is None:
        return ""
    return f"{unscored:,} ({unscored / (unscored + samples):.0%})" if unscored else "0"
