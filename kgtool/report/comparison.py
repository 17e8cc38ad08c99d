"""What a comparison's page shows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kgtool.comparison.table import Comparison, Row, cells
from kgtool.report import charts


def comparison_values(comparison: Comparison) -> dict[str, Any]:
    """Those of ``comparison.html`` for this ``comparison``."""
    by_task = defaultdict[str, dict[str, Row]](dict)
    for row in comparison.headlines:
        by_task[row.task][f"{row.model}, {row.graph}"] = row
    scored = {
        task: own for task, own in by_task.items() if not any(r.too_few for r in own.values())
    }
    found = [
        charts.intervals(task, f"{_metric(own)}, percent", own) for task, own in scored.items()
    ]
    found += _by_horizon(scored)
    return {"notes": comparison.notes, "charts": found, "table": cells(comparison)}


def _by_horizon(tasks: dict[str, dict[str, Row]]) -> Iterator[charts.Chart]:
    """A chart for each task that has titles such as ``readmission, 30 days``."""
    horizons = defaultdict[str, dict[float, dict[str, Row]]](dict)
    for title, own in tasks.items():
        if match := re.match(r"(.+), ([\d.]+) days", title):
            horizons[match[1]][float(match[2])] = own
    for task, by_days in horizons.items():
        series = defaultdict[str, tuple[list[float], list[float | None]]](lambda: ([], []))
        for days, own in sorted(by_days.items()):
            for model, row in own.items():
                series[model][0].append(days)
                series[model][1].append(row.mean)
        metric = _metric(next(iter(by_days.values())))
        yield charts.lines(f"{task.capitalize()} by horizon", "days", metric, series, marker="o")


def _metric(rows: dict[str, Row]) -> str:
    return next(iter(rows.values())).metric
