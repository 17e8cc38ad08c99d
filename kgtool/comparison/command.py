"""`kgtool compare`: train what is missing, resample, and tabulate."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from kgtool.caller_state import preserved_environment
from kgtool.comparison.experiment import read_experiment
from kgtool.comparison.plan import Plan, entries_of
from kgtool.comparison.rows import Cell, equal_tasks, rows_of
from kgtool.comparison.table import Comparison
from kgtool.data.export import Export, open_export
from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import RESAMPLES
from kgtool.evaluation.score_text import legend
from kgtool.runs.fit import fit_run, recipe
from kgtool.runs.publishing import publish_if_database_matches, write_metrics
from kgtool.runs.run import Run, finished_runs
from kgtool.runs.task_files import as_list
from kgtool.stored import fingerprint
from kgtool.tasks.task import UnsupportedTask
from kgtool.training.hardware import use_hardware
from kgtool.training.settings import Settings
from kgtool.training.sources import Config
from kgtool.workspace import File, Home, Workspace

DEFAULT_MODELS = ("mlp", "frequency", "no-graph", "mmugl")
_POOLED = "Each patient is tested in one of {} folds, whose predictions are pooled."
logger = logging.getLogger(__name__)


@preserved_environment()
def compare(
    models: Sequence[File] = (),
    *,
    tasks: File | Sequence[File] = (),
    seeds: int | None = None,
    folds: int | None = None,
    exports: Sequence[File] = (),
    reference: str | None = None,
    horizons: Sequence[float] = (),
    config: Config | None = None,
    experiment: File | None = None,
    device: str | None = None,
    publish: bool = True,
    home: Home = None,
) -> Comparison:
    """Run every model on every export, and compare their test scores. Finished runs are reused.

    Args:
        models: Names, settings files or ``module:Class``. By default, ``DEFAULT_MODELS``.
        tasks: As in ``train``. By default, all that the data supports.
        seeds: How many, counted from 0. By default, 3, or 1 with folds.
        folds: Cross-validate: test every patient in one of so many folds, and pool the scores.
        exports: Their folders or names. By default, the latest.
        reference: The model that differences are from, on its first export. By default, the first.
        horizons: Days; each makes a task of its own of every task that has a horizon.
        config: A file or mapping of changes, each for the models that read it.
        experiment: A file that lists the models. The other arguments override its keys.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default, a GPU if one can be used.
        publish: Whether the metrics are written into the graph, if that holds the exports' data.
        home: The workspace.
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
        tasks=as_list(tasks) or plan.tasks,
        folds=plan.folds if folds is None else folds,
        seeds=plan.seeds if seeds is None else seeds,
        horizons=horizons or plan.horizons,
        reference=reference or plan.reference,
    )
    opened = [open_export(path, home=workspace) for path in dict.fromkeys(exports) or [None]]
    config = config or {}
    plan.check(opened, config)
    cells, skipped, is_main_process = _run(plan, opened, config, device, workspace)
    if not cells:
        raise KgtoolError(" ".join(skipped))
    runs = list({run.path: run for cell in cells for run in cell.every_run}.values())
    reference = plan.reference or plan.entries[0].name
    titled, unequal = equal_tasks(cells, plan.chosen)
    graphs = [export.manifest["graph"] for export in opened]
    rows = [row for title, own in titled.items() for row in rows_of(title, own, graphs, reference)]
    notes = [
        f"Test scores in percent, on {opened[0].manifest['dataset']} under the "
        f"{opened[0].manifest['protocol']} protocol. Intervals are from {RESAMPLES:,} resamples of "
        f"patients, and differences are paired, from {reference}.",
        *([_POOLED.format(plan.folds)] if plan.folds else []),
        *([f"Every model has the changes in {_named(config)}."] if config else []),
        *unequal,
        *legend(map(asdict, rows)),
        *dict.fromkeys(caveat for run in runs for caveat in run.caveats),
        *skipped,
    ]
    name = fingerprint(
        [
            reference,
            [[c.entry.name, c.column.title, *(r.path.name for r in c.every_run)] for c in cells],
        ]
    )
    comparison = Comparison(rows, notes, workspace.folder("comparisons") / name[:8])
    if is_main_process:
        comparison.save()
    if is_main_process and publish:
        publish_if_database_matches(runs[0], workspace, lambda db: write_metrics(db, *runs))
    return comparison


def _run(
    plan: Plan,
    exports: list[Export],
    config: Config,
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
    folds = {export.path: [export] for export in exports}
    if plan.folds is not None:
        from kgtool.export.folds import fold_exports  # nothing else here needs DuckDB

        folds = {export.path: fold_exports(export, plan.folds, workspace) for export in exports}
    skipped = []
    with use_hardware(device) as hardware:

        def run(cell: Cell, settings: Settings, export: Export, seed: int) -> Run:
            key = recipe(export, settings, seed)
            if key not in finished:
                fold = f", fold {folds[cell.export.path].index(export) + 1}" if plan.folds else ""
                logger.info("%s, %s, seed %d%s", cell.entry.name, cell.column.title, seed, fold)
                finished[key] = fit_run(
                    export, cell.entry.name, [settings], seed, hardware, workspace
                )
            return finished[key]

        for cell, settings in wanted:
            try:
                for seed in range(plan.seeds_of(cell.entry)):
                    cell.runs.append(
                        [run(cell, settings, e, seed) for e in folds[cell.export.path]]
                    )
            except UnsupportedTask as reason:
                skipped.append(f"{cell.entry.name} is left out. {reason}")
    return (
        [cell for cell, _ in wanted if cell.runs],
        list(dict.fromkeys(skipped)),
        hardware.is_main_process,
    )


def _named(config: Config) -> str:
    return str(config) if isinstance(config, Mapping) else Path(config).name
