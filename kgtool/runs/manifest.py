"""What ``run.json`` holds. It has no patient's data."""

from typing import Any

from typing_extensions import TypedDict

from kgtool.data.manifest import ExportFacts
from kgtool.evaluation.rows import MetricRow

FORMAT = 5


class EpochRecord(TypedDict):
    """``validation`` is the loss or, where it is negative, minus the headline metric."""

    number: int
    loss: float
    validation: float | None


class PretrainingRecord(TypedDict):
    id: str
    epochs: list[EpochRecord]
    metrics: list[dict[str, Any]]
    seconds: float


class SampleCounts(TypedDict):
    """A task's ``samples`` by split, those ``left_out`` by reason, and what is ``noted``."""

    samples: dict[str, int]
    left_out: dict[str, int]
    noted: dict[str, int]


class TaskRecord(SampleCounts):
    """One trained task.

    Attributes:
        fingerprint: Equal for runs whose test visits have the same question and answers.
        code: The hash of the model's code.
        task_class: As ``module:Class``, for a user's task that can be imported.
        task_code: The hash of a user's task.
        definition: A condition's file, or the hash of a label file's rows.
        taken: The key and name of each code that counts as a condition, and the reason.
        inputs: Those that its model asked for and its training data had. Empty before format 3.
        scoring: The name of its metrics.
        labels: Their names, in the order of the model's outputs.
        labels_are_codes: Whether they name codes of the graph.
        thresholds: Those of the model and of the trivial baselines, from validation.
        inferred_links: Whether it used links that were inferred from co-occurrence.
        seconds: Of its training and scoring, without the pretraining.
    """

    fingerprint: str | None
    code: str | None
    task_class: str | None
    task_code: str | None
    definition: dict[str, Any] | None
    taken: list[dict[str, str]]
    inputs: list[str]
    scoring: str
    caveats: list[str]
    labels: list[str]
    labels_are_codes: bool
    thresholds: dict[str, float | None]
    inferred_links: bool
    pretraining: PretrainingRecord | None
    epochs: list[EpochRecord]
    seconds: float


class TrainedOn(ExportFacts):
    """With the ``path`` that the export had."""

    path: str


class RunManifest(TypedDict):
    """``settings``, ``precision``, ``recipes`` and ``skipped`` are by task, as ``tasks`` is."""

    format: int
    id: str
    fingerprint: str
    created: str
    model: str
    seed: int
    processes: int
    device: str
    device_description: str | None
    versions: dict[str, str]
    export: TrainedOn
    settings: dict[str, dict[str, Any]]
    precision: dict[str, str]
    recipes: dict[str, str]
    skipped: dict[str, str]
    metrics: list[MetricRow]
    tasks: dict[str, TaskRecord]
