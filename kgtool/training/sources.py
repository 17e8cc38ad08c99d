"""Where settings come from: models' names, TOML files and mappings.

A file may name a ``base``, which is a model or another file, and holds what differs from it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from kgtool.errors import KgtoolError
from kgtool.plugins import names_a_class
from kgtool.text_files import read_toml
from kgtool.training.architectures import ARCHITECTURES, BUILT_IN, architecture_named
from kgtool.training.settings import defaults
from kgtool.workspace import File

Config: TypeAlias = File | Mapping[str, Any]
_PRESETS = Path(__file__).with_name("presets")
_MOST_BASES = 16


@dataclass(frozen=True)
class Layer:
    """Settings that go on top of earlier ones.

    Attributes:
        values: As nested tables. Those under ``task.NAME`` apply to that task alone.
        origin: The same wherever the same file or mapping is used.
        preset: The name of the model, if kgtool and not the user has written the values.
        folder: That of a user's file.
    """

    values: Mapping[str, Any]
    origin: object
    preset: str | None = None
    folder: Path | None = None


def preset_names() -> list[str]:
    """kgtool's own models: the architectures, and variants of them."""
    return sorted({*BUILT_IN, *(path.stem for path in _PRESETS.glob("*.toml"))})


def model_name(model: File) -> str:
    """The name of a ``model``. A file keeps its ending where it could pass for a preset."""
    if names_a_class(str(model)) or str(model) in (*preset_names(), *ARCHITECTURES):
        return str(model)
    path = Path(model)
    return path.name if path.stem in preset_names() else path.stem


def layers_of(source: Config) -> list[Layer]:
    """Those of the bases of a ``source``, and then its own."""
    if isinstance(source, Mapping):
        return [Layer(source, id(source))]
    layers: list[Layer] = []
    name = os.fspath(source)
    folder = Path()
    for _ in range(_MOST_BASES):
        layer, base = _layer(name, folder)
        layers.insert(0, layer)
        if base is None:
            return layers
        name = str(base)
        folder = layer.folder or folder
    raise KgtoolError(f"The bases of {source} run in a circle.")


def preset_of(source: Config) -> str | None:
    """The preset that ``source`` is or builds on, if there is one."""
    return next((layer.preset for layer in reversed(layers_of(source)) if layer.preset), None)


def _layer(name: str, folder: Path) -> tuple[Layer, object]:
    """One layer, and the base that it names."""
    if name in preset_names() and (preset := _PRESETS / f"{name}.toml").is_file():
        values = read_toml(preset)
        return Layer(values, name, preset=name), values.pop("base", None)
    if name in ARCHITECTURES or names_a_class(name):
        # Its defaults are spelt out for a file that keeps them under another architecture.
        values = defaults(architecture_named(name, folder).options)
        del values["inputs"]
        return Layer(values | {"architecture": name}, name, preset=name), None
    path = folder / name
    if not path.is_file():
        raise KgtoolError(
            f"{name} is neither a settings file, a module:Class nor a model: "
            f"{', '.join(preset_names())}."
        )
    values = read_toml(path)
    return Layer(values, path.resolve(), folder=path.parent), values.pop("base", None)
