"""The tasks: which visits are predicted, when, from what, and with which labels."""

import re
from collections.abc import Mapping

from kgtool.errors import KgtoolError, require_choice
from kgtool.plugins import import_class, names_a_class
from kgtool.tasks.diagnosis import Diagnosis
from kgtool.tasks.heart_failure import HeartFailure
from kgtool.tasks.labels import Labels
from kgtool.tasks.length_of_stay import LengthOfStay
from kgtool.tasks.medication import Medication
from kgtool.tasks.mortality import Mortality
from kgtool.tasks.readmission import Readmission
from kgtool.tasks.task import Task

__all__ = ["TASKS", "Labels", "Task", "Tasks", "register_task", "task_named"]

_BUILT_IN = (Medication, Diagnosis, HeartFailure, Readmission, LengthOfStay, Mortality)
TASKS: dict[str, type[Task]] = {task.name: task for task in _BUILT_IN}
RESERVED = ("graph", "pretraining")  # a run has files and metrics under these names
_TAKEN = (*TASKS, *RESERVED)
Tasks = Mapping[str, type[Task]]


def register_task(task: type[Task]) -> type[Task]:
    """Add a task of your own, under its name. This also serves as a decorator.

    Args:
        task: A subclass of ``kgtool.Task``.
    """
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise KgtoolError(f"register_task takes a subclass of kgtool.Task, not {task!r}.")
    name = getattr(task, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name)):
        raise KgtoolError(
            f"{task.__name__} needs a name of up to 64 small letters, digits and dashes, "
            'such as name = "long-stay".'
        )
    if name in _TAKEN and TASKS.get(name) is not task:
        raise KgtoolError(f"The name {name} is taken. Give {task.__name__} another one.")
    TASKS[name] = task
    return task


def task_named(name: str) -> type[Task]:
    """The task with this ``name``. One that is given as ``module:Class`` is registered."""
    if names_a_class(name):
        return register_task(import_class(name, Task))
    return TASKS[require_choice("task", name, TASKS)]
