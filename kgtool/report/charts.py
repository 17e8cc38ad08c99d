"""Charts as images that a page can hold within itself.

Each takes its ``title``, and the captions ``x`` and ``y`` of its axes.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgtool.comparison.table import Row

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kgtool",
    "text.parse_math": False,
}
Series = Mapping[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Chart:
    title: str
    source: str


@rc_context(_STYLE)
def lines(
    title: str, x: str, y: str, series: Series, *, diagonal: bool = False, marker: str = ""
) -> Chart:
    """A line for each of the ``series``, with a ``marker`` at each point, over any ``diagonal``."""
    axes = Figure((3.6, 2.8), layout="constrained").subplots()
    drawn = [axes.plot(*points, marker=marker, markersize=4)[0] for points in series.values()]
    if diagonal:
        axes.plot([0, 1], [0, 1], color="lightgray", linestyle="--", zorder=0)
    if any(series):
        axes.legend(drawn, list(series), fontsize=8)
    axes.set(xlabel=x, ylabel=y)
    return _chart(title, axes)


@rc_context(_STYLE)
def bars(title: str, x: str, names: Sequence[str], series: Mapping[str, Sequence[float]]) -> Chart:
    """For each of the ``names``, a horizontal bar from each of the ``series``."""
    axes = Figure((3.6, 2.8), layout="constrained").subplots()
    height = 0.8 / len(series)
    for number, (name, values) in enumerate(series.items()):
        axes.barh([row + number * height for row in range(len(names))], values, height, label=name)
    axes.set_yticks([row + 0.4 - height / 2 for row in range(len(names))], names)
    axes.set(xlabel=x)
    axes.figure.legend(loc="outside upper right", ncols=2, fontsize=8)
    return _chart(title, axes)


@rc_context(_STYLE)
def intervals(title: str, x: str, rows: Mapping[str, Row]) -> Chart:
    """The mean and the interval of each of a comparison's ``rows``, in percent."""
    axes = Figure((5.4, 0.9 + 0.25 * len(rows)), layout="constrained").subplots()
    for place, row in enumerate(rows.values()):
        if row.mean is not None:
            axes.plot(100 * row.mean, place, "o", color="C0")
        if row.low is not None and row.high is not None:
            axes.hlines(place, 100 * row.low, 100 * row.high, color="C0")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel=x, ylim=(len(rows) - 0.5, -0.5))
    return _chart(title, axes)


def _chart(title: str, axes: Axes) -> Chart:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return Chart(title, f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}")
