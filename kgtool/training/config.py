"""Layers of settings into those of each task. What a user sets has to be read by something."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kgtool.errors import KgtoolError, require_choice
from kgtool.tasks import TASKS, Tasks
from kgtool.training.architectures import Architecture, architecture_named
from kgtool.training.settings import Settings, checked, defaults, flattened
from kgtool.training.sources import Config, Layer, layers_of, model_name, preset_of
from kgtool.workspace import File


class Given(NamedTuple):
    """A setting, or one of ``inputs``, in a user's layer; ``scope`` is such as ``task.NAME.``."""

    origin: object
    scope: str
    path: str
    input: str | None = None


class Configuration:
    """A model with changes on top.

    Args:
        model: A name, a ``module:Class`` or a settings file.
        changes: Files or mappings, applied in turn. A preset that one builds on is passed over,
            since it would undo the model's own settings.
        name: For messages and runs. By default, the model's.
        tasks: Those from files. They go before registered ones of the same name.
    """

    def __init__(
        self, model: File, *changes: Config, name: str | None = None, tasks: Tasks | None = None
    ) -> None:
        self.tasks = {**TASKS, **(tasks or {})}
        self.name = name or model_name(model)
        self.layers = layers_of(model)
        for change in changes:
            self.layers += [layer for layer in layers_of(change) if not layer.preset]

    def architecture(self, task: str) -> Architecture:
        """The one that the layers choose for this ``task``."""
        for layer, _, values in reversed(list(self._tables(task))):
            if "architecture" in values:
                return architecture_named(values["architecture"], layer.folder)
        return architecture_named("mmugl")

    def settings(self, task: str) -> Settings:
        """Those for the ``task`` with this name."""
        return self.trace(task)[0]

    def trace(self, task: str) -> tuple[Settings, dict[Given, bool]]:
        """The settings for a ``task``, and whether each that a user has given is read in them."""
        architecture = self.architecture(task)
        kind = self.tasks[task]
        values = defaults(architecture.options) | defaults(kind)
        read: dict[Given, bool] = {}
        pending: list[Given] = []
        explicit: set[str] = set()
        for layer, scope, table in self._tables(task):
            changed = []
            implied: dict[str, Any] = {}
            for path, value in _in_order(flattened(table, values)):
                given = Given(layer.origin, scope, path)
                if path in ("inputs", "notes"):
                    wanted = _inputs_after(given, value, values["inputs"])
                    values["inputs"] = [n for n in wanted if n in architecture.options.readable]
                    own = {given._replace(input=n): n in values["inputs"] for n in wanted}
                elif path in values:
                    changed += [given] if _differs(value, values[path]) else []
                    values[path] = value
                    implied |= {} if layer.preset else architecture.options.implied(path, value)
                    explicit |= set() if layer.preset else {path}
                    own = {given: True}
                else:
                    own = {given: path == "architecture"}
                read |= {} if layer.preset else own
            values |= {path: value for path, value in implied.items() if path not in explicit}
            if not layer.preset:  # a later layer may yet give these an effect
                unread = _unread(architecture, values)
                pending += [given for given in changed if given.path in unread]
        settings = Settings.of(architecture, kind, values)
        read |= {given: given.path not in settings.options.unread() for given in pending}
        return settings, read

    def _tables(self, task: str) -> Iterator[tuple[Layer, str, Mapping[str, Any]]]:
        for layer in self.layers:
            own = layer.values.get("task", {})
            if not (isinstance(own, Mapping) and all(isinstance(t, Mapping) for t in own.values())):
                raise KgtoolError(
                    "The setting task holds tables such as [task.diagnosis]. "
                    "Choose one with --task."
                )
            for name in own:
                require_choice("task", name, self.tasks)
            yield layer, "", {key: value for key, value in layer.values.items() if key != "task"}
            if task in own:
                yield layer, f"task.{task}.", own[task]


def resolve(model: File, task: str, *changes: Config) -> Settings:
    """The settings of a ``model`` on a ``task``, with each of ``changes`` applied in turn."""
    configuration = Configuration(model, *changes)
    require_read([configuration])
    return configuration.settings(task)


def require_read(configurations: list[Configuration]) -> None:
    """Refuse a user's setting that none of the ``configurations`` with it reads, on any task."""
    read: dict[Given, bool] = {}
    receivers: dict[Given, dict[str, Settings]] = {}
    for configuration in configurations:
        for task in configuration.tasks:
            settings, own = configuration.trace(task)
            for given, is_read in own.items():
                read[given] = is_read or read.get(given, False)
                receivers.setdefault(given, {})[configuration.name] = settings
    if unread := next((given for given, is_read in read.items() if not is_read), None):
        raise _not_read(unread, receivers[unread], configurations[0].tasks)


def require_same_model(model: File, name: str, config: Config, tasks: Tasks) -> None:
    """Refuse a ``config`` that would turn the ``model`` with this ``name`` into another one.

    The command's ``tasks`` count, and all that are registered.
    """
    other = preset_of(config)
    if other == preset_of(model):
        other = None
    plain = Configuration(model, tasks=tasks)
    changed = Configuration(model, config, tasks=tasks)
    for task in plain.tasks:
        if other is None and changed.architecture(task) != plain.architecture(task):
            other = changed.architecture(task).name
    if other:
        changes = "These changes" if isinstance(config, Mapping) else f"The changes in {config}"
        raise KgtoolError(
            f"{changes} would turn {name} into {other}, under the wrong name. "
            "Give that model as a --model of its own."
        )


def _in_order(items: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """``notes`` changes the ``inputs`` beside it, and so comes after them."""
    return sorted(items, key=lambda item: item[0] == "notes")


def _inputs_after(given: Given, value: object, inputs: Iterable[str]) -> list[str]:
    """``notes`` is short for adding them to the ``inputs``, or taking them out."""
    if given.path == "notes":
        if not isinstance(value, bool):
            raise KgtoolError(
                f"The setting {given.scope}notes must be true or false, not {value!r}."
            )
        return [name for name in inputs if name != "notes"] + (["notes"] if value else [])
    if not (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)):
        raise KgtoolError(
            f'The setting inputs must be a list such as ["diagnoses"], not {value!r}.'
        )
    return list(value)


def _differs(value: object, earlier: object) -> bool:
    return bool(tuple(value) != earlier if isinstance(value, list) else value != earlier)


def _unread(architecture: Architecture, values: dict[str, Any]) -> set[str]:
    """Nothing is, while the settings are only half changed and do not fit together."""
    try:
        return checked(architecture.options, values).unread()
    except KgtoolError:
        return set()


def _not_read(given: Given, receivers: dict[str, Settings], known: Tasks) -> KgtoolError:
    models = " or ".join(receivers)
    kinds = [type(settings.options) for settings in receivers.values()]
    if given.input:
        readable = dict.fromkeys(name for kind in kinds for name in kind.readable)
        choices = f"Choose from: {', '.join(readable)}" if readable else "Leave the setting out"
        return KgtoolError(f"The input {given.input} is not read by {models}. {choices}.")
    paths = list(dict.fromkeys(path for kind in kinds for path in defaults(kind)))
    start = f"The setting {given.scope}{given.path}"
    if given.path in paths:
        return KgtoolError(f"{start} is not read by {models} with its other settings. Remove it.")
    if any(path.startswith(f"{given.path}.") for path in paths):
        return KgtoolError(f"{start} must be a table.")
    tasks = [known[given.scope.split(".")[1]]] if given.scope else known.values()
    paths += dict.fromkeys(path for task in tasks for path in defaults(task))
    table, dot, _ = given.path.partition(".")
    near = [path for path in paths if dot and path.startswith(table + dot)]
    choices = ", ".join(near or dict.fromkeys(path.partition(".")[0] for path in paths))
    return KgtoolError(f"{start} is not read by {models}. Choose from: {choices}.")
