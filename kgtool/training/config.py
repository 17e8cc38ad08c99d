"""Model names and TOML files into settings.

A file may name a ``base``, which is a preset or another file, and holds what differs from it.
Tables under ``[task.NAME]`` apply to that task alone.
"""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

from kgtool.errors import KgtoolError, require_choice
from kgtool.text_files import read_text
from kgtool.training import TASKS
from kgtool.training.settings import Settings

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
_PRESETS = Path(__file__).with_name("presets")
_MOST_BASES = 16


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def resolve(model: str | os.PathLike[str], task: str, *changes: Config) -> Settings:
    """The settings of a preset or file on a task, with each of ``changes`` applied in turn."""
    layers = _layers(Path(model))
    for change in changes:
        layers += _changes(change)
    settings = Settings()
    for layer in layers:
        own = layer.pop("task", {})
        if not isinstance(own, Mapping):
            raise KgtoolError(
                "The setting task holds tables such as [task.diagnosis]. Choose one with --task."
            )
        settings = changed(settings, layer)
        for name in own:
            result = changed(settings, own[require_choice("task", name, TASKS)], f"task.{name}.")
            settings = result if name == task else settings
    if settings.backbone.width % settings.backbone.heads:
        raise KgtoolError("The setting backbone.width must be a multiple of backbone.heads.")
    return settings


def preset_of(source: Config) -> str | None:
    """The preset that ``source`` is or builds on, if there is one."""
    files = [] if isinstance(source, Mapping) else _files(Path(source))
    return next((file.stem for file in reversed(files) if file.parent == _PRESETS), None)


def model_name(model: str | os.PathLike[str]) -> str:
    """A preset's name, or a file's. The file keeps its ending where it could pass for a preset."""
    path = Path(model)
    return path.name if path.stem in preset_names() else path.stem


def require_same_model(model: str | os.PathLike[str], name: str, config: Config) -> None:
    """Refuse a ``config`` that would turn the ``model`` with this ``name`` into another one."""
    other = preset_of(config)
    if other == preset_of(model):
        other = None
    for task in TASKS:
        architecture = resolve(model, task, config).architecture
        if other is None and architecture != resolve(model, task).architecture:
            other = architecture
    if other:
        changes = "These changes" if isinstance(config, Mapping) else f"The changes in {config}"
        raise KgtoolError(
            f"{changes} would turn {name} into {other}, under the wrong name. "
            "Give that model as a --model of its own."
        )


def changed(settings: Any, changes: object, prefix: str = "") -> Any:
    """A copy of a settings object with checked new values."""
    if not isinstance(changes, Mapping):
        raise KgtoolError(f"The setting {prefix[:-1]} must be a table, not {changes!r}.")
    kinds, values = {prefix + f.name: f.type for f in fields(settings)}, {}
    for name, value in changes.items():
        kind = kinds[require_choice("setting", prefix + name, kinds)]
        if is_dataclass(kind):
            values[name] = changed(getattr(settings, name), value, f"{prefix}{name}.")
        else:
            values[name] = _checked(prefix + name, value, kind)
    return replace(settings, **values)


def _checked(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        number, (lowest, highest) = arguments
        if type(value) in (int, number) and lowest <= value <= highest:
            return number(value)
        expected = f"{'an integer' if number is int else 'a number'} from {lowest} to {highest:,}"
    elif origin is tuple:
        if isinstance(value, list | tuple):
            return tuple(_checked(name, item, arguments[0]) for item in value)
        expected = "a list"
    elif value in arguments if origin is Literal else type(value) is kind:
        return value
    else:
        expected = " or ".join(arguments) or {bool: "true or false", str: "text"}[kind]
    raise KgtoolError(f"The setting {name} must be {expected}, not {value!r}.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except ValueError as error:
        raise KgtoolError(f"{path} is not a TOML file in UTF-8: {error}.") from error


def _layers(source: Path) -> list[dict[str, Any]]:
    """The file's content after that of its bases."""
    return [_content(file) for file in _files(source)]


def _changes(config: Config) -> list[dict[str, Any]]:
    """As ``_layers``, but without presets, which would undo the model's own settings."""
    if isinstance(config, Mapping):
        return [dict(config)]
    return [_content(file) for file in _files(Path(config)) if file.parent != _PRESETS]


def _content(file: Path) -> dict[str, Any]:
    return {key: value for key, value in read_toml(file).items() if key != "base"}


def _files(source: Path) -> list[Path]:
    """The file of a preset or a path, after those of its bases."""
    files: list[Path] = []
    folder = Path()
    for _ in range(_MOST_BASES):
        preset = str(source) in preset_names()
        path = _PRESETS / f"{source}.toml" if preset else folder / source
        if not path.is_file():
            raise KgtoolError(
                f"{source} is neither a settings file nor a model: {', '.join(preset_names())}."
            )
        files.insert(0, path)
        base = read_toml(path).get("base")
        if base is None:
            return files
        source, folder = Path(str(base)), path.parent
    raise KgtoolError(f"The bases of {source} run in a circle.")
