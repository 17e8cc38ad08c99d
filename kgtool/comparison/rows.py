"""Finished runs into the rows of a comparison. Only equal tasks are paired."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kgtool.comparison.plan import Column, Entry
from kgtool.comparison.pooling import Pooled
from kgtool.comparison.table import Row
from kgtool.data.export import Export
from kgtool.evaluation import BRIER
from kgtool.evaluation.bootstrap import Support, baseline_columns, defined, interval
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.score_text import BASELINES
from kgtool.ragged import Array
from kgtool.runs.run import Run
from kgtool.tasks import Tasks


@dataclass(frozen=True)
class Cell:
    """One model on one export and task. For each seed, ``runs`` has one of each fold."""

    entry: Entry
    export: Export
    column: Column
    runs: list[list[Run]]

    @property
    def every_run(self) -> list[Run]:
        return [run for folds in self.runs for run in folds]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.runs[0][0].manifest["settings"][self.column.task])

    @cached_property
    def stored(self) -> dict[str, list[MetricRow]]:
        """The first seed's test rows by metric, where every fold has one."""
        found = defaultdict[str, list[MetricRow]](list)
        for run in self.runs[0]:
            for row in run.manifest["metrics"]:
                if (row["task"], row["split"]) == (self.column.task, "test"):
                    found[row["metric"]].append(row)
        return {metric: rows for metric, rows in found.items() if len(rows) == len(self.runs[0])}


def equal_tasks(cells: list[Cell], tasks: Tasks) -> tuple[dict[str, list[Cell]], list[str]]:
    """The ``cells`` under the title of their task, and a note on each task that had to be split.

    It is split where its test visits, prediction times or labels differ between cells. Its
    class among the ``tasks`` says which options may be the cause.
    """
    found = defaultdict[str, dict[object, list[Cell]]](dict)
    for cell in cells:
        task = tuple(r.manifest["tasks"][cell.column.task]["fingerprint"] for r in cell.runs[0])
        found[cell.column.title].setdefault(task, []).append(cell)
    titled = {}
    notes = []
    for title, by_task in found.items():
        groups = list(by_task.values())
        if len(groups) == 1:
            titled[title] = groups[0]
            continue
        titled |= {f"{title} ({_difference(group[0], groups, tasks)})": group for group in groups}
        notes.append(
            f"{title} is not the same task for all: its test visits or labels differ. "
            "Each version has its own rows, and no difference is taken between them."
        )
    return titled, notes


def rows_of(title: str, cells: list[Cell], graphs: list[str], reference: str) -> list[Row]:
    """Every metric of one task.

    Args:
        title: The task's.
        cells: Those that share it.
        graphs: The graph of each export of the comparison.
        reference: The model that differences are from.
    """
    pooled = [Pooled.of(cell.runs[0], cell.column.task) for cell in cells]
    values = [_resampled(cell, first) for cell, first in zip(cells, pooled, strict=True)]
    names = [cell.entry.name for cell in cells]
    base = values[names.index(reference)] if reference in names else {}
    rows = []
    for metric in dict.fromkeys(name for found in values for name in found):
        for cell, found, first in zip(cells, values, pooled, strict=True):
            graph = cell.export.manifest["graph"]
            graph = graph if graphs.count(graph) == 1 else cell.export.path.name
            if metric in found:
                other = None if found is base else base.get(metric)
                size = first.support(metric)
                rows.append(_row(cell, title, graph, metric, size, found[metric], other))
    return rows


def _difference(cell: Cell, groups: list[list[Cell]], tasks: Tasks) -> str:
    """What sets the cell's task apart from those of the other groups."""
    firsts = [group[0] for group in groups]
    options = tasks[cell.column.task].model_fields
    varying = [
        name for name in options if any(c.settings[name] != cell.settings[name] for c in firsts)
    ]
    parts = [f"{name} = {json.dumps(cell.settings[name]).removesuffix('.0')}" for name in varying]
    if len({c.export.path for c in firsts}) > 1:
        parts.append(cell.export.path.name)
    return ", ".join(parts) or cell.entry.name


def _resampled(cell: Cell, first: Pooled) -> dict[str, Array]:
    """Each metric as ``[seeds, 1 + resamples]``, the samples as they are first.

    The ``first`` seed's samples are already read.
    """
    seeds = [first.resampled()]
    seeds += [Pooled.of(folds, cell.column.task).resampled() for folds in cell.runs[1:]]
    return {name: np.stack([each[name] for each in seeds]) for name in cell.stored}


def _baselines(rows: list[MetricRow]) -> dict[str, float | None]:
    """Each trivial baseline's mean over the folds that define it, weighted by their samples."""
    means: dict[str, float | None] = {}
    for name, column in BASELINES.items():
        if column in rows[0]:
            values = np.array([row.get(column) for row in rows], float)
            weights = np.array([row["samples"] for row in rows]) * ~np.isnan(values)
            means[name] = (
                float(np.nansum(values * (weights / weights.sum()))) if weights.any() else None
            )
    return means


def _row(
    cell: Cell,
    title: str,
    graph: str,
    metric: str,
    size: Support,
    values: Array,
    base: Array | None,
) -> Row:
    stored = cell.stored[metric]
    strongest = baseline_columns(_baselines(stored), loss=metric.startswith(BRIER))
    seconds = sum(run.seconds(cell.column.task) for run in cell.every_run) / len(cell.runs)
    mean = values.mean(0)
    low, high = (None, None) if size.too_few else interval(mean[1:])
    difference = difference_low = difference_high = None
    if base is not None and not size.too_few:
        paired = mean - base.mean(0)
        difference = defined(paired[0])
        difference_low, difference_high = interval(paired[1:])
    return Row(
        model=cell.entry.name,
        graph=graph,
        task=title,
        metric=metric,
        mean=defined(mean[0]),
        low=low,
        high=high,
        deviation=defined(values[:, 0].std(ddof=1)) if len(values) > 1 else None,
        difference=difference,
        difference_low=difference_low,
        difference_high=difference_high,
        seeds=len(values),
        seconds=seconds,
        samples=size.samples,
        prevalence=size.prevalence,
        events=size.events,
        too_few=size.too_few,
        unscored=sum(row["unscored"] or 0 for row in stored),
        baseline=strongest["baseline"],
        baseline_name=strongest["baseline_name"],
    )
