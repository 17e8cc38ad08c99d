"""What a comparison runs: from the command's options, or from an experiment file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kgtool.data.export import Export
from kgtool.errors import KgtoolError, require_choice
from kgtool.sources import PAPER, PAPER_CATEGORIES
from kgtool.training import TASKS
from kgtool.training.config import (
    Config,
    model_name,
    preset_names,
    preset_of,
    read_toml,
    require_same_model,
    resolve,
)
from kgtool.training.settings import Settings

Model = str | os.PathLike[str]
_EXPERIMENT_KEYS = (
    "base",
    "tasks",
    "seeds",
    "horizons",
    "reference",
    "protocol",
    "paper_inputs",
    "settings",
    "models",
)


@dataclass(frozen=True)
class Entry:
    """A named model. It runs on every export, unless ``graph`` picks some."""

    name: str
    base: Model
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
    entries: list[Entry]
    tasks: Sequence[str] = TASKS
    seeds: int = 3
    horizons: Sequence[float] = ()
    reference: str | None = None
    protocol: str | None = None
    paper_inputs: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        columns = []
        for task in dict.fromkeys(self.tasks):
            horizons = self.horizons if require_choice("task", task, TASKS) == "readmission" else ()
            columns += [Column(f"{task}, {d} days", task, {"horizon_days": d}) for d in horizons]
            columns += [] if horizons else [Column(task, task, {})]
        return columns

    def resolved(self, entry: Entry, column: Column, config: Config | None) -> Settings:
        return resolve(
            entry.base, column.task, self.settings, entry.changes, config or {}, column.changes
        )

    def check(self, exports: list[Export], config: Config) -> None:
        """Refuse what could not be compared on ``exports`` with ``config``, before any training."""
        names = [entry.name for entry in self.entries]
        if len(set(names)) < len(names):
            raise KgtoolError(f"Two models have the same name: {', '.join(names)}. Rename a file.")
        require_choice("reference model", self.reference or names[0], names)
        for seeds in (self.seeds, *(e.seeds for e in self.entries if e.seeds is not None)):
            if type(seeds) is not int or not 1 <= seeds <= 100:
                raise KgtoolError(f"The number of seeds must be from 1 to 100, not {seeds!r}.")
        for fact in ("dataset", "split", "protocol"):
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
            _require_own_name(entry)
            for changes in (self.settings, config):
                require_same_model(entry.base, entry.name, changes)
        for export in exports if self.paper_inputs else ():
            _require_paper_inputs(export, self.tasks)


def _require_own_name(entry: Entry) -> None:
    """A preset's name stands for that preset, a variant such as ``mmugl-paper``, or its equal."""
    if entry.name not in preset_names():
        return
    base = preset_of(entry.base) or ""
    for task in TASKS:
        own, named = resolve(entry.base, task, entry.changes), resolve(entry.name, task)
        is_variant = f"{base}-".startswith(f"{entry.name}-")
        if own != named and not (is_variant and own.architecture == named.architecture):
            raise KgtoolError(
                f"[models.{entry.name}] is not the model of that name. "
                f'Give it base = "{entry.name}", or another name.'
            )


def _require_paper_inputs(export: Export, tasks: Sequence[str]) -> None:
    about = export.manifest
    steps = []
    if about.get("extraction"):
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


def entries_of(models: Sequence[Model]) -> list[Entry]:
    return [Entry(model_name(model), model) for model in dict.fromkeys(models)]


def read_experiment(path: Path) -> Plan:
    """Each ``[models.NAME]`` holds changes to its ``base``, and may set ``graph`` or ``seeds``."""
    content = read_toml(path)
    for key in content:
        require_choice("experiment key", key, _EXPERIMENT_KEYS)
    base, models = content.pop("base", "mmugl"), content.pop("models", None)
    if not (
        isinstance(models, dict) and models and all(isinstance(m, dict) for m in models.values())
    ):
        raise KgtoolError(f"{path} needs one table or more such as [models.mine].")
    for key, kind in {"tasks": list, "horizons": list, "settings": dict}.items():
        if not isinstance(content.get(key, kind()), kind):
            raise KgtoolError(f"In {path}, {key} must be a {'list' if kind is list else 'table'}.")
    entries = []
    for name, changes in models.items():
        own, graph, seeds = (
            changes.pop("base", base),
            changes.pop("graph", None),
            changes.pop("seeds", None),
        )
        beside = path.parent / str(own)
        entries.append(Entry(name, beside if beside.is_file() else str(own), changes, graph, seeds))
    return Plan(entries, **content)
