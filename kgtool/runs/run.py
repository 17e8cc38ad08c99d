"""A finished run on disk. Opening one needs neither PyTorch nor a database."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kgtool.data.graph import GRAPH_FILES
from kgtool.errors import KgtoolError
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.score_text import HEADER, each_baseline, legend, score_cells
from kgtool.runs.manifest import FORMAT, RunManifest, SampleCounts, TaskRecord
from kgtool.runs.migration import migrate_manifest
from kgtool.stored import checked, finished, locate, now, read_manifest, reading
from kgtool.text_table import text_table
from kgtool.workspace import File, Home, Workspace

TRAINED_MARKER = ".trained"  # marks a run that `train` returned, and says when it last did
EXPORT_MANIFEST = "export.json"
PREDICTIONS = "predictions.parquet"
VECTORS = "vectors.parquet"
LABELS = ".labels.parquet"  # after the name of a task that came from a label file
CODES_SHOWN = 12
FILE_ORDER = "Visits are in file order, which is not time order: a history can hold later visits."
INFERRED_LINKS = "MiME's diagnosis-treatment links are inferred from co-occurrence in training."
FORMAT_1 = (
    "kgtool 0.1 made this run. It recorded no intervals, no baseline but frequency, and no count "
    "of the visits that it could not score. Train it again for those."
)
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """Settings, weights, metrics and predictions, fixed in a folder."""

    path: Path
    manifest: RunManifest

    @property
    def metrics(self) -> pd.DataFrame:
        """One row per task, split and metric, with its interval, events and strongest baseline."""
        return pd.DataFrame(self.manifest["metrics"])

    @property
    def predictions(self) -> pd.DataFrame:
        with reading(self.path / PREDICTIONS) as path:
            return pd.read_parquet(path)

    @property
    def files(self) -> list[Path]:
        """Those that kgtool writes into the run's folder, the manifest first."""
        names = ["run.json", TRAINED_MARKER, PREDICTIONS, VECTORS, "report.html"]
        names += [EXPORT_MANIFEST, *GRAPH_FILES]
        for task in self.manifest["tasks"]:
            names += [f"{task}{part}.safetensors" for part in ("", ".fitted", ".scores")]
            names.append(f"{task}{LABELS}")
        return [self.path / name for name in names]

    @property
    def caveats(self) -> list[str]:
        """What a reader of this run's scores has to be told."""
        tasks = self.manifest["tasks"].values()
        applies = {
            FORMAT_1: self.manifest["format"] == 1,
            FILE_ORDER: self.manifest["export"]["order"] == "file",
            INFERRED_LINKS: any(task["inferred_links"] for task in tasks),
        }
        general = [caveat for caveat, holds in applies.items() if holds]
        return general + [caveat for task in tasks for caveat in task["caveats"]]

    def is_label_file(self, task: str) -> bool:
        """Whether a ``task`` came from one."""
        return "label_file" in (self.manifest["tasks"][task]["definition"] or {})

    def seconds(self, task: str) -> float:
        """The time that a ``task`` took to train and score, with the pretraining that it shares."""
        record = self.manifest["tasks"][task]
        return record["seconds"] + (
            record["pretraining"]["seconds"] if record["pretraining"] else 0
        )

    def __str__(self) -> str:
        about = self.manifest
        export = about["export"]
        lines = [
            f"{about['model']} on {export['dataset']}, graph {export['graph']}, protocol "
            f"{export['protocol']}, seed {about['seed']}. Scores are percentages.",
            f"Trained on {about['device_description'] or about['device']}.",
            *self._inputs(),
            *self.caveats,
            "",
            metric_table("validation", self._headlines("validation")),
            "",
            metric_table("test", [row for row in about["metrics"] if row["split"] == "test"]),
            "",
            *legend(about["metrics"]),
            *self._baselines(),
            *(sample_counts(name, task) for name, task in about["tasks"].items()),
            *(taken_codes(name, task["taken"]) for name, task in self._conditions().items()),
            *(f"{name} was skipped: {reason}." for name, reason in about["skipped"].items()),
            f"\nRun: {self.path}",
        ]
        return "\n".join(lines)

    def _inputs(self) -> Iterator[str]:
        tasks = self.manifest["tasks"].values()
        if inputs := dict.fromkeys(name for task in tasks for name in task["inputs"]):
            yield f"Inputs: {', '.join(inputs)}."

    def _conditions(self) -> dict[str, TaskRecord]:
        """Those that a user has defined."""
        tasks = self.manifest["tasks"].items()
        return {name: task for name, task in tasks if task["definition"] and task["taken"]}

    def _headlines(self, split: str) -> list[MetricRow]:
        rows = [row for row in self.manifest["metrics"] if row["split"] == split]
        return [next(row for row in rows if row["task"] == task) for task in self.manifest["tasks"]]

    def _baselines(self) -> Iterator[str]:
        for row in self._headlines("test"):
            if not row["too_few"]:
                yield f"{row['task']} baselines, test {row['metric']}: {each_baseline(row)}."


def open_run(path: File | None = None, *, home: Home = None) -> Run:
    """Open a finished run.

    Args:
        path: Its folder or name. By default, the latest from ``train``, or else from ``compare``.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    folder = locate(path, workspace.path("runs"), "run.json") if path else latest_run(workspace)
    if folder is None:
        raise KgtoolError("There is no finished run yet. Run `kgtool train`.")
    return read_run(folder)


def read_run(folder: Path) -> Run:
    """The finished run in ``folder``."""
    file = folder / "run.json"
    stored = read_manifest(file, "run", FORMAT)
    return Run(folder, checked(RunManifest, stored, file, migrate_manifest))


def mark_latest(run: Run) -> None:
    """Make ``run`` the one that commands take by default."""
    (run.path / TRAINED_MARKER).write_text(now())


def latest_run(workspace: Workspace) -> Path | None:
    """The run that `train` last returned, or else the last that was made, by recorded times."""

    def asked_for(folder: Path) -> tuple[bool, str]:
        marker = folder / TRAINED_MARKER
        return (True, marker.read_text()) if marker.exists() else (False, "")

    return max(reversed(finished(workspace.path("runs"), "run.json")), key=asked_for, default=None)


def finished_runs(workspace: Workspace) -> list[Run]:
    """The workspace's runs, oldest first. A folder that cannot be read as one is passed over."""
    runs = []
    for folder in finished(workspace.path("runs"), "run.json"):
        try:
            runs.append(read_run(folder))
        except KgtoolError as error:
            logger.warning("%s", error)
    return runs


def metric_table(split: str, rows: list[MetricRow]) -> str:
    """The ``rows`` of a ``split`` as text. Where too few give no score, one row says so."""
    lines = []
    unscored = set()
    for row in rows:
        group = row["task"], row["metric"].partition(", ")[2]
        if group not in unscored:
            lines.append([row["task"], row["metric"], *score_cells(row)])
        if row["too_few"]:
            unscored.add(group)
    return text_table([split, "metric", *HEADER], lines, labels=2)


def taken_codes(name: str, taken: list[dict[str, str]]) -> str:
    """A line on the codes that were ``taken`` for the condition with this ``name``."""
    keys = ", ".join(code["key"] for code in taken[:CODES_SHOWN])
    more = f" and {len(taken) - CODES_SHOWN:,} more" if len(taken) > CODES_SHOWN else ""
    return f"{name} takes {keys}{more}. `kgtool report` says why."


def sample_counts(name: str, task: SampleCounts) -> str:
    """A line on what became of the visits of the ``task`` with this ``name``."""
    parts = [", ".join(f"{count:,} {split}" for split, count in task["samples"].items())]
    for title, counts in {"left out": task["left_out"], "among the rest": task["noted"]}.items():
        if listed := ", ".join(f"{reason} {count:,}" for reason, count in counts.items() if count):
            parts.append(f"{title}: {listed}")
    return f"{name} samples: {'; '.join(parts)}."
