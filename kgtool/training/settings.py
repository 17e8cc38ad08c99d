"""Everything that shapes one model's training on one task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from kgtool.data.cohort import Cohort
from kgtool.data.inputs import Inputs
from kgtool.data.model_graph import ModelGraph
from kgtool.data.preprocessing import Preprocessing
from kgtool.errors import KgtoolError
from kgtool.evaluation.problem import Problem
from kgtool.models.knowledge import Knowledge
from kgtool.models.model import Estimator
from kgtool.models.options import LearnerOptions, ModelOptions
from kgtool.models.target import Target
from kgtool.options import Checked, validated
from kgtool.tasks import Task
from kgtool.training.architectures import Architecture


@dataclass(frozen=True)
class Settings:
    """An ``architecture`` with its ``options``, and a ``task`` with its own."""

    architecture: Architecture
    options: ModelOptions
    task: Task

    @classmethod
    def of(
        cls, architecture: Architecture, task: type[Task], values: Mapping[str, Any]
    ) -> "Settings":
        """Those of the ``values`` that the ``architecture`` or the ``task`` has, checked."""
        return cls(architecture, checked(architecture.options, values), checked(task, values))

    def values(self) -> dict[str, Any]:
        """All of them, as a settings file would give them."""
        return self._with_task(self.options.model_dump(mode="json"))

    def record(self) -> dict[str, Any]:
        """All that a result depends on."""
        return self._with_task(self.options.record())

    def build(self, knowledge: Knowledge, target: Target) -> Estimator:
        """A new estimator on this ``knowledge``, for this ``target``."""
        estimator = self.architecture.build(knowledge, target, self.options)
        if not isinstance(estimator, Estimator):
            raise KgtoolError(
                f"{self.architecture.name} must be a subclass of Model or Estimator, "
                "from kgtool.models.model."
            )
        return estimator

    def problem(self, inputs: Inputs, trained: Target | None = None) -> Problem:
        """The task on these ``inputs``, maybe for a model that has been ``trained`` on others."""
        every_visit = isinstance(self.options, LearnerOptions) and self.options.every_visit
        return Problem(self.task, inputs, every_visit, self.options.slices, trained)

    def _with_task(self, options: dict[str, Any]) -> dict[str, Any]:
        own = self.task.model_dump(mode="json")
        return {"architecture": self.architecture.name} | options | own


def make_problems(cohort: Cohort, settings: list[Settings]) -> list[Problem]:
    """One on the ``cohort`` for each of the ``settings``. Those that read the same share it."""
    shared: dict[tuple[Any, ...], Inputs] = {}
    problems = []
    for each in settings:
        asked = each.options.inputs, each.options.node_share, each.architecture.traits.needs_links
        if asked not in shared:
            preprocessing = Preprocessing.fit(cohort, *asked)
            shared[asked] = Inputs(cohort, ModelGraph(cohort.graph, preprocessing))
        problems.append(each.problem(shared[asked]))
    return problems


def defaults(options: type[BaseModel]) -> dict[str, Any]:
    """The default of each setting of a class of ``options``, by its dotted path."""
    if missing := [name for name, field in options.model_fields.items() if field.is_required()]:
        raise KgtoolError(f"The option {missing[0]} of {options.__name__} needs a default.")
    return dict(_leaves(options()))


def _leaves(options: BaseModel, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options:
        if isinstance(value, BaseModel):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def flattened(values: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Nested ``values`` by dotted path. A table that is one of the ``settings`` stays whole."""
    pending = [(str(name), value) for name, value in values.items()]
    for path, value in pending:  # grows as it is read
        if isinstance(value, Mapping) and path not in settings:
            pending += [(f"{path}.{name}", inner) for name, inner in value.items()]
        else:
            yield path, value


def checked(options: type[Checked], values: Mapping[str, Any]) -> Checked:
    """An instance of ``options`` with those of the ``values`` that it has."""
    own = defaults(options)
    own |= {path: value for path, value in flattened(values, own) if path in own}
    nested: dict[str, Any] = {}
    for path, value in own.items():
        *tables, name = path.split(".")
        table = nested
        for each in tables:
            table = table.setdefault(each, {})
        table[name] = value
    return validated(options, nested, "The setting")
