"""A finished run on disk. Opening one needs neither PyTorch nor a database."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kgtool.errors import KgtoolError
from kgtool.stored import locate, read_manifest
from kgtool.text_table import percent, text_table
from kgtool.workspace import Home, Workspace

FORMAT = 1
ASKED_FOR = ".trained"  # marks a run that `train` returned, and when
VECTORS = "vectors.parquet"
FILE_ORDER = "Visits are in file order, which is not time order: a history can hold later visits."
INFERRED_LINKS = "MiME's diagnosis-treatment links are inferred from co-occurrence in training."


@dataclass(frozen=True)
class Run:
    """Settings, weights, metrics and predictions, fixed in a folder."""

    path: Path
    manifest: dict[str, Any]

    @property
    def metrics(self) -> pd.DataFrame:
        """One row per task, split and metric, with the frequency baseline's value beside it."""
        return pd.DataFrame(self.manifest["metrics"])

    @property
    def predictions(self) -> pd.DataFrame:
        return pd.read_parquet(self.path / "predictions.parquet")

    @property
    def caveats(self) -> list[str]:
        """What a reader of this run's scores has to be told."""
        inferred = any(task["inferred_links"] for task in self.manifest["tasks"].values())
        applies = {FILE_ORDER: self.manifest["export"]["order"] == "file", INFERRED_LINKS: inferred}
        return [caveat for caveat, holds in applies.items() if holds]

    def seconds(self, task: str) -> float:
        """The time that a task took to train and score, with the pretraining that it shares."""
        record = self.manifest["tasks"][task]
        return float(record["seconds"] + (record["pretraining"] or {}).get("seconds", 0))

    def __str__(self) -> str:
        about = self.manifest
        export = about["export"]
        lines = [
            f"{about['model']} on {export['dataset']}, graph {export['graph']}, protocol "
            f"{export['protocol']}, seed {about['seed']}. Scores are percentages.",
            *self.caveats,
            "",
            self._table(),
            "",
            *(_counts(name, task) for name, task in about["tasks"].items()),
            *(f"{name} was skipped: {reason}." for name, reason in about["skipped"].items()),
            f"\nRun: {self.path}",
        ]
        return "\n".join(lines)

    def _table(self) -> str:
        rows = {(row["task"], row["metric"], row["split"]): row for row in self.manifest["metrics"]}
        lines = []
        for (task, metric, split), row in rows.items():
            if split == "test":
                shares = rows[task, metric, "validation"]["value"], row["value"], row["frequency"]
                cells = [*map(percent, shares), row["samples"], percent(row["prevalence"])]
                lines.append([task, metric, *cells])
        header = [
            "task",
            "metric",
            "validation",
            "test",
            "frequency baseline",
            "test samples",
            "prevalence",
        ]
        return text_table(header, lines, labels=2)


def open_run(path: str | os.PathLike[str] | None = None, *, home: Home = None) -> Run:
    """Open a run by its folder or name, or else the latest, one from `train` for choice."""
    workspace = Workspace.at(home)
    folder = locate(path, workspace.root / "runs", "run.json") if path else latest_run(workspace)
    if folder is None:
        raise KgtoolError("There is no finished run yet. Run `kgtool train`.")
    return Run(folder, read_manifest(folder / "run.json", "run", FORMAT))


def latest_run(workspace: Workspace) -> Path | None:
    runs = workspace.root / "runs"
    return locate(None, runs, ASKED_FOR) or locate(None, runs, "run.json")


def finished_runs(workspace: Workspace) -> list[Run]:
    return [open_run(file.parent) for file in sorted(workspace.root.glob("runs/[!.]*/run.json"))]


def _counts(name: str, task: dict[str, Any]) -> str:
    parts = [", ".join(f"{count:,} {split}" for split, count in task["samples"].items())]
    for title, counts in {"left out": task["left_out"], "among the rest": task["noted"]}.items():
        if listed := ", ".join(f"{reason} {count:,}" for reason, count in counts.items() if count):
            parts.append(f"{title}: {listed}")
    return f"{name} samples: {'; '.join(parts)}."
