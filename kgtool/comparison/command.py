"""`kgtool compare`: train what is missing, resample, and tabulate."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from kgtool.comparison.plan import Model, Plan, entries_of, read_experiment
from kgtool.comparison.rows import Cell, equal_tasks, rows_of
from kgtool.comparison.table import Comparison
from kgtool.data.export import Export, open_export
from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import RESAMPLES
from kgtool.evaluation.score_text import legend
from kgtool.runs.fit import fit_run, recipe
from kgtool.runs.publishing import if_at_hand, write_metrics
from kgtool.runs.run import finished_runs
from kgtool.stored import fingerprint
from kgtool.tasks.task import UnsupportedTask
from kgtool.training.config import Config
from kgtool.training.hardware import use_hardware
from kgtool.workspace import Home, Workspace

DEFAULT_MODELS = ("mlp", "frequency", "no-graph", "mmugl")
logger = logging.getLogger(__name__)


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
    plan.check(opened, config or {})
    cells, skipped, leads = _run(plan, opened, config, device, workspace)
    if not cells:
        raise KgtoolError(" ".join(skipped))
    runs = list({run.path: run for cell in cells for run in cell.runs}.values())
    reference = plan.reference or plan.entries[0].name
    titled, unequal = equal_tasks(cells)
    graphs = [export.manifest["graph"] for export in opened]
    rows = [row for title, own in titled.items() for row in rows_of(title, own, graphs, reference)]
    notes = [
        f"Test scores in percent, on {opened[0].manifest['dataset']} under the "
        f"{opened[0].manifest['protocol']} protocol. Intervals are from {RESAMPLES:,} resamples of "
        f"patients, and differences are paired, from {reference}.",
        *([f"Every model has the changes in {_named(config)}."] if config else []),
        *unequal,
        *legend(map(asdict, rows)),
        *dict.fromkeys(caveat for run in runs for caveat in run.caveats),
        *skipped,
    ]
    name = fingerprint(
        [reference, [[c.entry.name, c.column.title, *(r.path.name for r in c.runs)] for c in cells]]
    )
    comparison = Comparison(rows, notes, workspace.folder("comparisons") / name[:8])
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
) -> tuple[list[Cell], list[str], bool]:
    wanted = [
        (Cell(entry, export, column, []), plan.resolved(entry, column, config))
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


def _named(config: Config) -> str:
    return str(config) if isinstance(config, Mapping) else Path(config).name
