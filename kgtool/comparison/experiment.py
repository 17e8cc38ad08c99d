"""An experiment file, which lists the models and tasks of a comparison."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kgtool.comparison.plan import Entry, Plan
from kgtool.errors import require_choice
from kgtool.options import Options, validated
from kgtool.plugins import names_a_class
from kgtool.tasks import TASKS
from kgtool.text_files import read_toml


class _Model(BaseModel):
    """Any further keys are changes to the settings of its ``base``."""

    model_config = ConfigDict(extra="allow")

    base: str | None = None
    graph: str | None = None
    seeds: int | None = None


class _Experiment(Options):
    base: str = "mmugl"
    tasks: list[str] = Field(default_factory=list)
    seeds: int | None = None
    folds: int | None = None
    horizons: list[int | float] = Field(default_factory=list)
    reference: str | None = None
    protocol: str | None = None
    paper_inputs: bool = False
    settings: dict[str, Any] = Field(default_factory=dict)
    models: dict[str, _Model] = Field(min_length=1)


def read_experiment(path: Path) -> Plan:
    """The plan in the file ``path``. Each ``[models.NAME]`` holds changes to its ``base``."""
    content = read_toml(path)
    for key in content:
        require_choice("experiment key", key, _Experiment.model_fields)
    experiment = validated(_Experiment, {"models": {}} | content, f"In {path},")
    entries = []
    for name, model in experiment.models.items():
        base = model.base or experiment.base
        beside = path.parent / base
        source = beside if beside.is_file() else base
        entries.append(Entry(name, source, model.model_extra or {}, model.graph, model.seeds))
    tasks = [
        task if task in TASKS or names_a_class(task) else str(path.parent / task)
        for task in experiment.tasks
    ]
    return Plan(entries, tasks, **experiment.model_dump(exclude={"base", "models", "tasks"}))
