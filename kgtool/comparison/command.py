"""`kgtool compare`: train what is missing, resample, and tabulate."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kgtool.comparison.bootstrap import RESAMPLES, Estimate, draw_patients, estimates, interval
from kgtool.comparison.plan import Column, Entry, Model, Plan, entries_of, read_experiment
from kgtool.comparison.table import Comparison, Row
from kgtool.errors import KgtoolError
from kgtool.export.folder import Export, open_export
from kgtool.publishing import if_at_hand, write_metrics
from kgtool.stored import fingerprint
from kgtool.training.config import Config
from kgtool.training.fit import fit_run, recipe
from kgtool.training.hardware import use_hardware
from kgtool.training.run import Run, finished_runs
from kgtool.training.tasks import UnsupportedTask
from kgtool.workspace import Home, Workspace

DEFAULT_MODELS = ("mlp", "frequency", "no-graph", "mmugl")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Cell:
    """One model on one export and task, with a run per seed."""

    entry: Entry
    export: Export
    column: Column
    runs: list[Run]


def compare(
    models: Sequence[Model] = (),
    *,
    tasks: str | Sequence[str] = (),
    seeds: int | None = None,
    exports: Sequence[str | os.PathLike[str]] = (),
    reference: str | None = None,
    horizons: Sequence[float] = (),
    config: Config | None = None,
    experiment: str | os.PathLike[str] | None = None,
    device: str | None = None,
    publish: bool = True,
    home: Home = None,
) -> Comparison:
    """Run every model with seeds 0 to ``seeds - 1`` on every export, and compare their test scores.

    Finished runs in the workspace are reused. Differences are from ``reference``, by default the
    first model, on its first export. The other arguments override an ``experiment`` file's.
    """
    workspace = Workspace.at(home)
    if experiment and models:
        raise KgtoolError("An experiment file names its own models. Leave out --model.")
    plan = (
        read_experiment(Path(experiment))
        if experiment
        else Plan(entries_of(models or DEFAULT_MODELS))
    )
    plan = replace(
        plan,
        tasks=[tasks] if isinstance(tasks, str) else tasks or plan.tasks,
        seeds=plan.seeds if seeds is None else seeds,
        horizons=horizons or plan.horizons,
        reference=reference or plan.reference,
    )
    opened = [open_export(path, home=workspace) for path in dict.fromkeys(exports) or [None]]
    plan.check(opened)
    cells, skipped, leads = _run(plan, opened, config, device, workspace)
    if not cells:
        raise KgtoolError(" ".join(skipped))
    runs = list({run.path: run for cell in cells for run in cell.runs}.values())
    reference = plan.reference or plan.entries[0].name
    notes = [
        f"Test scores in percent, on {opened[0].manifest['dataset']} under the "
        f"{opened[0].manifest['protocol']} protocol. Intervals are from {RESAMPLES:,} resamples of "
        f"patients, and differences are paired, from {reference}.",
        *dict.fromkeys(caveat for run in runs for caveat in run.caveats),
        *skipped,
    ]
    name = fingerprint(
        [reference, [[c.entry.name, c.column.title, *(r.path.name for r in c.runs)] for c in cells]]
    )
    comparison = Comparison(
        _rows(cells, opened, reference), notes, workspace.folder("comparisons") / name[:8]
    )
    if leads:
        comparison.save()
    if leads and publish:
        if_at_hand(runs[0], workspace, lambda db: write_metrics(db, *runs))
    return comparison


def _run(
    plan: Plan,
    exports: list[Export],
    config: Config | None,
    device: str | None,
    workspace: Workspace,
) -> tuple[list[_Cell], list[str], bool]:
    wanted = [
        (_Cell(entry, export, column, []), plan.resolved(entry, column, config))
        for column in plan.columns
        for entry in plan.entries
        for export in exports
        if entry.graph in (None, export.manifest["graph"])
    ]
    finished = {
        run.manifest["recipes"][task]: run
        for run in finished_runs(workspace)
        for task in run.manifest["tasks"]
    }
    skipped = []
    with use_hardware(device) as hardware:
        for cell, settings in wanted:
            name, task = cell.entry.name, cell.column.task
            try:
                for seed in range(cell.entry.seeds or plan.seeds):
                    key = recipe(cell.export, task, settings, seed)
                    if key not in finished:
                        logger.info("%s, %s, seed %d", name, cell.column.title, seed)
                        finished[key] = fit_run(
                            cell.export, name, {task: settings}, seed, hardware, workspace
                        )
                    cell.runs.append(finished[key])
            except UnsupportedTask as reason:
                skipped.append(f"{name} is left out. {reason}")
    return [cell for cell, _ in wanted if cell.runs], list(dict.fromkeys(skipped)), hardware.leads


def _rows(cells: list[_Cell], exports: list[Export], reference: str) -> list[Row]:
    patients = exports[0].visits.select(["patient", "split"]).to_pandas().drop_duplicates("patient")
    draws = draw_patients(patients["split"].to_numpy())
    graphs = [export.manifest["graph"] for export in exports]
    rows: list[Row] = []
    for title in dict.fromkeys(cell.column.title for cell in cells):
        own = [
            (cell, estimates(cell.runs, cell.column.task, draws))
            for cell in cells
            if cell.column.title == title
        ]
        base = next((found for cell, found in own if cell.entry.name == reference), {})
        for metric in dict.fromkeys(name for _, found in own for name in found):
            for cell, found in own:
                graph = cell.export.manifest["graph"]
                graph = graph if graphs.count(graph) == 1 else cell.export.path.name
                if metric in found:
                    other = None if found is base else base.get(metric)
                    rows.append(_row(cell, graph, metric, found[metric], other))
    return rows


def _row(cell: _Cell, graph: str, metric: str, found: Estimate, base: Estimate | None) -> Row:
    task = cell.column.task
    (stored,) = (
        r
        for r in cell.runs[0].manifest["metrics"]
        if (r["task"], r["split"], r["metric"]) == (task, "test", metric)
    )
    difference = (
        (
            _number(found.seeds.mean() - base.seeds.mean()),
            *interval(found.resampled - base.resampled),
        )
        if base
        else (None, None, None)
    )
    return Row(
        cell.entry.name,
        graph,
        cell.column.title,
        metric,
        _number(found.seeds.mean()),
        *interval(found.resampled),
        _number(found.seeds.std(ddof=1)) if len(cell.runs) > 1 else None,
        *difference,
        seeds=len(cell.runs),
        samples=stored["samples"],
        prevalence=stored["prevalence"],
        seconds=float(np.mean([run.seconds(task) for run in cell.runs])),
    )


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
