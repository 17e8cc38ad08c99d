"""A run's scores on another dataset, as a folder. Opening one needs no database."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from typing_extensions import TypedDict

from kgtool.errors import KgtoolError
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.score_text import legend
from kgtool.runs.manifest import SampleCounts
from kgtool.runs.run import PREDICTIONS, Run, metric_table, sample_counts, taken_codes
from kgtool.stored import checked, finished, locate, read_manifest, reading
from kgtool.text_table import text_table
from kgtool.workspace import File, Home, Workspace

FORMAT = 1
MANIFEST = "evaluation.json"
COVERAGE_HEADER = ["kind", "codes", "known", "reached through the graph", "not placed"]


class Coverage(TypedDict):
    """The ``codes`` of one ``kind``, and their ``uses`` in visits.

    Each has those that are ``known`` from training, ``reached`` through the graph and ``unplaced``.
    """

    kind: str
    codes: dict[str, int]
    uses: dict[str, int]


class EvaluatedTask(SampleCounts):
    """``scoring`` and ``thresholds`` are the run's, and ``taken`` is as in a run."""

    scoring: str
    thresholds: dict[str, float | None]
    taken: list[dict[str, str]]


class EvaluationManifest(TypedDict):
    """``trained`` is when the ``run`` was made. ``matched`` new codes count as labels."""

    format: int
    created: str
    run: str
    run_path: str
    trained: str
    trained_on: str
    dataset: str
    loads: dict[str, str]
    patients: int
    notices: list[str]
    coverage: list[Coverage]
    matched: int
    metrics: list[MetricRow]
    tasks: dict[str, EvaluatedTask]
    skipped: dict[str, str]


@dataclass(frozen=True)
class Evaluation:
    """Metrics and predictions, fixed in the folder ``path``."""

    path: Path
    manifest: EvaluationManifest

    @property
    def metrics(self) -> pd.DataFrame:
        """As a run's, with the one split ``test``."""
        return pd.DataFrame(self.manifest["metrics"])

    @property
    def predictions(self) -> pd.DataFrame:
        with reading(self.path / PREDICTIONS, "Evaluate the run again") as path:
            return pd.read_parquet(path)

    @property
    def coverage_cells(self) -> list[list[str]]:
        """The rows under ``COVERAGE_HEADER``: numbers of codes, with their share of the uses."""
        rows = []
        for each in self.manifest["coverage"]:
            uses = sum(each["uses"].values())
            parts = [f"{n:,} ({each['uses'][how] / uses:.0%})" for how, n in each["codes"].items()]
            rows.append([each["kind"], f"{sum(each['codes'].values()):,}", *parts])
        return rows

    @property
    def coverage_notes(self) -> str:
        matched = self.manifest["matched"]
        labels = f" {matched:,} new codes count as the labels that they match." if matched else ""
        return f"In brackets is the share of all uses in visits.{labels}"

    def __str__(self) -> str:
        about = self.manifest
        tasks = about["tasks"].items()
        lines = [
            f"{about['run']}, trained on {about['trained_on']}, on {about['patients']:,} patients "
            f"of {about['dataset']}. Nothing was refitted. Scores are percentages.",
            *about["notices"],
            "",
            metric_table(about["dataset"], about["metrics"]),
            "",
            text_table(COVERAGE_HEADER, self.coverage_cells, labels=1),
            "",
            self.coverage_notes,
            *legend(about["metrics"]),
            *(sample_counts(name, task) for name, task in tasks),
            *(taken_codes(name, task["taken"]) for name, task in tasks if task["taken"]),
            *(f"{name} was skipped: {reason}." for name, reason in about["skipped"].items()),
            f"\nEvaluation: {self.path}",
        ]
        return "\n".join(lines)


def open_evaluation(path: File | None = None, *, home: Home = None) -> Evaluation:
    """Open what ``evaluate`` stored.

    Args:
        path: Its folder or name. By default, the latest.
        home: The workspace.
    """
    folder = locate(path, Workspace.at(home).path("evaluations"), MANIFEST)
    if folder is None:
        raise KgtoolError("There is no evaluation yet. Run `kgtool evaluate --dataset NAME`.")
    stored = read_manifest(folder / MANIFEST, "evaluation", FORMAT)
    return Evaluation(folder, checked(EvaluationManifest, stored, folder / MANIFEST))


def named_evaluation(path: File | None, workspace: Workspace) -> Evaluation | None:
    """The evaluation with this ``path`` or name, if it is one."""
    folder = path and locate(path, workspace.path("evaluations"), MANIFEST)
    is_one = isinstance(folder, Path) and (folder / MANIFEST).is_file()
    return open_evaluation(folder, home=workspace) if is_one else None


def evaluations_of(run: Run, workspace: Workspace) -> list[Evaluation]:
    """Those of this very ``run`` in the workspace, oldest first."""
    folders = finished(workspace.path("evaluations"), MANIFEST)
    own = (folder for folder in folders if folder.name.startswith(run.manifest["id"]))
    opened = (open_evaluation(folder, home=workspace) for folder in own)
    return [each for each in opened if each.manifest["trained"] == run.manifest["created"]]
