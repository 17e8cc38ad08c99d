"""What ``--task`` names: a task, a class, a condition's file or a label file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from kgtool.errors import KgtoolError, require_choice
from kgtool.plugins import names_a_class
from kgtool.runs.run import Run
from kgtool.stored import fingerprint
from kgtool.tasks import RESERVED, TASKS, Task, Tasks, task_named
from kgtool.tasks.condition import Condition
from kgtool.tasks.label_file import LabelFile, LabelTable
from kgtool.text_files import read_toml
from kgtool.workspace import File


def as_list(given: File | Iterable[File] | None) -> list[str]:
    """The one or several names or paths that are ``given``, each once."""
    several = [given] if isinstance(given, str | os.PathLike) else given or ()
    return list(dict.fromkeys(os.fspath(each) for each in several))


def chosen_tasks(given: File | Iterable[File] | None) -> Tasks:
    """The tasks that are ``given``, by name; or else all that are registered."""
    tasks: dict[str, type[Task]] = {}
    for each in as_list(given) or list(TASKS):
        task = task_named(each) if each in TASKS or names_a_class(each) else _from_file(Path(each))
        if tasks.setdefault(task.name, task) is not task:
            raise KgtoolError(f"Two tasks would have the name {task.name}. Rename {each}.")
    return tasks


def tasks_of_run(
    run: Run, given: File | Iterable[File] | None, *, needs_labels: bool
) -> dict[str, LabelTable | None]:
    """Those of a run's tasks that are meant, each with the label file that was given for it.

    Args:
        run: A finished one.
        given: Names and files. By default, all of its tasks.
        needs_labels: A file must have more than prediction times.
    """
    trained = run.manifest["tasks"]
    from_files = [name for name in trained if run.is_label_file(name)]
    wanted = as_list(given)
    tasks: dict[str, LabelTable | None] = {} if wanted else dict.fromkeys(trained)
    for each in wanted:
        path = Path(each)
        is_meds_folder = each in from_files and any(path.rglob("*.parquet"))
        if (each in trained and not is_meds_folder) or not path.exists():
            tasks[require_choice("trained task", each, trained)] = None
            continue
        name = name_of_file(path)
        if path.suffix.lower() == ".toml":
            record = trained[require_choice("trained task", name, trained)]
            if _from_file(path).definition != record["definition"]:
                raise KgtoolError(f"{each} is not the condition that the run learned. Train it.")
            tasks[name] = None
            continue
        if name not in from_files and len(from_files) != 1:
            step = f"Name it as one of: {', '.join(from_files)}" if from_files else "Train on one"
            raise KgtoolError(f"{each} matches no label file that the run was trained on. {step}.")
        name = name if name in from_files else from_files[0]
        if tasks.get(name):
            raise KgtoolError(f"Two label files are given for {name}. Give one.")
        tasks[name] = read_label_table(path, needs_labels=needs_labels)
    return tasks


def fingerprint_of(tasks: dict[str, LabelTable | None]) -> str:
    """A hash of the ``tasks`` that ``tasks_of_run`` gave."""
    return fingerprint({task: table and table.fingerprint for task, table in tasks.items()})


def name_of_file(path: Path) -> str:
    """The name of the task that the file or folder ``path`` defines."""
    stem = re.sub(r"(\.(csv|tsv|txt|gz|parquet|toml))+$", "", path.resolve().name.lower())
    name = re.sub(r"[^a-z0-9_]+", "-", stem).strip("-_")[:64] or "labels"
    return f"{name}-task" if name in RESERVED else name


def read_label_table(path: Path, *, needs_labels: bool = True) -> LabelTable:
    """The label file ``path``. Unless it ``needs_labels``, it may have prediction times alone."""
    from kgtool.loaders.label_files import read_label_file  # nothing else here needs DuckDB

    rows, several, names = read_label_file(path, needs_labels=needs_labels)
    return LabelTable(rows, several, tuple(names))


def _from_file(path: Path) -> type[Task]:
    if not path.exists():
        raise KgtoolError(
            f"There is no task named {path}. Choose from: {', '.join(TASKS)}. "
            "Or give a label file, a condition's TOML file or a module:Class."
        )
    name = name_of_file(path)
    if path.suffix.lower() == ".toml":
        return Condition.of(name, read_toml(path))
    table = read_label_table(path)
    return LabelFile.of(name, table, {"label_file": table.fingerprint})
