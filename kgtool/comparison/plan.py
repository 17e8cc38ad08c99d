"""What a comparison runs: from the command's options, or from an experiment file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from kgtool.data.export import Export
from kgtool.errors import KgtoolError, require_choice
from kgtool.runs.task_files import chosen_tasks
from kgtool.sources import PAPER, PAPER_CATEGORIES
from kgtool.tasks import TASKS, Tasks
from kgtool.training.config import Configuration, require_read, require_same_model
from kgtool.training.settings import Settings
from kgtool.training.sources import Config, model_name, preset_names, preset_of
from kgtool.workspace import File

SEEDS = 3
_SHARED_FACTS: tuple[Literal["dataset", "split", "protocol"], ...] = (
    "dataset",
    "split",
    "protocol",
)


@dataclass(frozen=True)
class Entry:
    """A named model. It runs on every export, unless ``graph`` picks some."""

    name: str
    base: File
    changes: Mapping[str, Any] = field(default_factory=dict)
    graph: str | None = None
    seeds: int | None = None


@dataclass(frozen=True)
class Column:
    """A task, at one of several horizons if ``title`` says so."""

    title: str
    task: str
    changes: Mapping[str, Any]


@dataclass(frozen=True)
class Plan:
    """Without ``tasks``, all. ``settings`` go to each of the ``entries`` that reads them."""

    entries: list[Entry]
    tasks: Sequence[str] = ()
    seeds: int | None = None
    folds: int | None = None
    horizons: Sequence[float] = ()
    reference: str | None = None
    protocol: str | None = None
    paper_inputs: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def chosen(self) -> Tasks:
        """The tasks by name, with their files read."""
        return chosen_tasks(self.tasks)

    def seeds_of(self, entry: Entry) -> int:
        """How many an ``entry`` runs with. Folds are runs enough."""
        return entry.seeds or self.seeds or (1 if self.folds else SEEDS)

    @property
    def columns(self) -> list[Column]:
        columns = []
        for task in self.chosen.values():
            if not (self.horizons and task.model_construct(horizon_days=1).horizon):
                columns.append(Column(task.name, task.name, {}))
                continue
            for days in self.horizons:
                columns.append(
                    Column(f"{task.name}, {days} days", task.name, {"horizon_days": days})
                )
        return columns

    def resolved(self, entry: Entry, column: Column, config: Config) -> Settings:
        """The settings of an ``entry`` in a ``column``, with the command's ``config``."""
        return self._configuration(entry, config, column.changes).settings(column.task)

    def _configuration(self, entry: Entry, *changes: Config) -> Configuration:
        return Configuration(
            entry.base, self.settings, entry.changes, *changes, name=entry.name, tasks=self.chosen
        )

    def check(self, exports: list[Export], config: Config) -> None:
        """Refuse what could not be compared on ``exports`` with ``config``, before any training."""
        tasks = [column.task for column in self.columns]
        names = [entry.name for entry in self.entries]
        if len(set(names)) < len(names):
            raise KgtoolError(f"Two models have the same name: {', '.join(names)}. Rename a file.")
        require_choice("reference model", self.reference or names[0], names)
        for seeds in (self.seeds, *(entry.seeds for entry in self.entries)):
            if seeds is not None and (type(seeds) is not int or not 1 <= seeds <= 100):
                raise KgtoolError(f"The number of seeds must be from 1 to 100, not {seeds!r}.")
        for fact in _SHARED_FACTS:
            if other := [e for e in exports if e.manifest[fact] != exports[0].manifest[fact]]:
                raise KgtoolError(
                    f"{exports[0].path.name} and {other[0].path.name} differ in their {fact}, so "
                    "their scores cannot be compared. Export both with the same options."
                )
        if self.protocol not in (None, exports[0].manifest["protocol"]):
            raise KgtoolError(f"This experiment needs exports with --protocol {self.protocol}.")
        for entry in self.entries:
            if entry.graph not in (None, *(export.manifest["graph"] for export in exports)):
                raise KgtoolError(f"{entry.name} needs an --export with --graph {entry.graph}.")
            _require_own_name(entry, self.chosen)
            for changes in (self.settings, config):
                require_same_model(entry.base, entry.name, changes, self.chosen)
        require_read([self._configuration(entry, config) for entry in self.entries])
        if self.paper_inputs:
            for export in exports:
                _require_paper_inputs(export, tasks)


def _require_own_name(entry: Entry, tasks: Tasks) -> None:
    """A preset's name stands for that preset, a variant such as ``mmugl-paper``, or its equal."""
    if entry.name not in preset_names():
        return
    base = preset_of(entry.base) or ""
    for task in TASKS:
        own = Configuration(entry.base, entry.changes, tasks=tasks).settings(task)
        named = Configuration(entry.name).settings(task)
        is_variant = f"{base}-".startswith(f"{entry.name}-")
        if own != named and not (is_variant and own.architecture == named.architecture):
            raise KgtoolError(
                f"[models.{entry.name}] is not the model of that name. "
                f'Give it base = "{entry.name}", or another name.'
            )


def _require_paper_inputs(export: Export, tasks: Sequence[str]) -> None:
    about = export.manifest
    steps = []
    if about["extraction"]:
        settings = about["extraction"]["settings"]
        has_categories = PAPER_CATEGORIES.issuperset(settings.get("categories") or ["all"])
        if not (has_categories and PAPER.issuperset(settings["sources"])):
            steps.append("run `kgtool extract --sources paper --categories paper`")
    if not PAPER.issuperset(about.get("sources", ())):
        steps.append("export with --sources paper")
    at_level_3 = export.graph.label_names("drug").str.fullmatch(r"ATC:\w{4}").all()
    if "medication" in tasks and not at_level_3:
        steps.append("export with the G-BERT benchmark's rx-vocab-multi.txt as --labels")
    if steps:
        raise KgtoolError(
            f"This experiment needs the paper's inputs, which {export.path.name} lacks: "
            f"{', then '.join(steps)}."
        )


def entries_of(models: Sequence[File]) -> list[Entry]:
    """One for each of the ``models``, under its own name."""
    return [Entry(model_name(model), model) for model in dict.fromkeys(models)]
