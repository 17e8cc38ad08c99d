"""Finished runs into the rows of a comparison. Only equal tasks are paired."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from kgtool.comparison.plan import Column, Entry
from kgtool.comparison.table import Row
from kgtool.data.export import Export
from kgtool.evaluation.bootstrap import defined, interval, resample
from kgtool.evaluation.metrics import SCORINGS
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.scores import PatientScores
from kgtool.ragged import Array
from kgtool.runs.run import Run
from kgtool.tasks import TASKS


@dataclass(frozen=True)
class Cell:
    """One model on one export and task, with a run per seed."""

    entry: Entry
    export: Export
    column: Column
    runs: list[Run]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.runs[0].manifest["settings"][self.column.task])

    @property
    def stored(self) -> dict[str, MetricRow]:
        """The first run's test rows, by metric."""
        rows = self.runs[0].manifest["metrics"]
        wanted = self.column.task, "test"
        return {row["metric"]: row for row in rows if (row["task"], row["split"]) == wanted}


def equal_tasks(cells: list[Cell]) -> tuple[dict[str, list[Cell]], list[str]]:
    """The ``cells`` under the title of their task, and a note on each task that had to be split.

    It is split where its test visits, prediction times or labels differ between cells.
    """
    found = defaultdict[str, dict[str | None, list[Cell]]](dict)
    for cell in cells:
        task = cell.runs[0].manifest["tasks"][cell.column.task]["fingerprint"]
        found[cell.column.title].setdefault(task, []).append(cell)
    titled = {}
    notes = []
    for title, by_task in found.items():
        groups = list(by_task.values())
        if len(groups) == 1:
            titled[title] = groups[0]
            continue
        titled |= {f"{title} ({_difference(group[0], groups)})": group for group in groups}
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
    values = [_resampled(cell) for cell in cells]
    names = [cell.entry.name for cell in cells]
    base = values[names.index(reference)] if reference in names else {}
    rows = []
    for metric in dict.fromkeys(name for found in values for name in found):
        for cell, found in zip(cells, values, strict=True):
            graph = cell.export.manifest["graph"]
            graph = graph if graphs.count(graph) == 1 else cell.export.path.name
            if metric in found:
                other = None if found is base else base.get(metric)
                rows.append(_row(cell, title, graph, metric, found[metric], other))
    return rows


def _difference(cell: Cell, groups: list[list[Cell]]) -> str:
    """What sets the cell's task apart from those of the other groups."""
    firsts = [group[0] for group in groups]
    options = TASKS[cell.column.task].model_fields
    varying = [
        name for name in options if any(c.settings[name] != cell.settings[name] for c in firsts)
    ]
    parts = [f"{name} = {json.dumps(cell.settings[name]).removesuffix('.0')}" for name in varying]
    if len({c.export.path for c in firsts}) > 1:
        parts.append(cell.export.path.name)
    return ", ".join(parts) or cell.entry.name


def _resampled(cell: Cell) -> dict[str, Array]:
    """Each metric as ``[seeds, 1 + resamples]``, the samples as they are first."""
    seeds = [_resample_run(run, cell.column.task) for run in cell.runs]
    return {name: np.stack([each[name] for each in seeds]) for name in cell.stored}


def _resample_run(run: Run, task: str) -> dict[str, Array]:
    stored = PatientScores.load(run.path / f"{task}.scores.safetensors")
    rows = [row for row in run.manifest["metrics"] if row["task"] == task]
    threshold = next((row["threshold"] for row in rows if "threshold" in row), None)
    metrics = SCORINGS[run.manifest["tasks"][task]["scoring"]].metrics(threshold)
    groups = {f", {name}": members for name, members in stored.subgroups.items()}
    found: dict[str, Array] = {}
    for suffix, members in {"": np.ones(len(stored.patient), bool), **groups}.items():
        values = resample(metrics, stored.scores.of_samples(members), stored.patient[members])
        found |= {name + suffix: each for name, each in values.items()}
    return found


def _row(cell: Cell, title: str, graph: str, metric: str, values: Array, base: Array | None) -> Row:
    stored = cell.stored[metric]
    mean = values.mean(0)
    low, high = (None, None) if stored["too_few"] else interval(mean[1:])
    difference = difference_low = difference_high = None
    if base is not None and not stored["too_few"]:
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
        seconds=float(np.mean([run.seconds(cell.column.task) for run in cell.runs])),
        samples=stored["samples"],
        prevalence=stored["prevalence"],
        events=stored["events"],
        too_few=stored["too_few"],
        unscored=stored["unscored"],
        baseline=stored["baseline"],
        baseline_name=stored["baseline_name"],
    )
