"""A hash of the code behind a model, so that a changed model is never taken for the old one."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import torch

from kgtool import models
from kgtool.stored import fingerprint
from kgtool.training.architectures import architecture_of
from kgtool.training.settings import Settings

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_PLAIN = (bool, int, float, complex, str, bytes, type(None), Path)


def code_fingerprint(settings: Settings) -> str:
    """Of kgtool's models and training, and of the user's architecture if ``settings`` name one."""
    build = architecture_of(settings).build
    package = _package(build)
    own = [] if package == "kgtool" else list(_Walk(package).facts(build))
    return fingerprint([version("kgtool"), _own_source(), own])


@cache
def _own_source() -> str:
    total = hashlib.sha256()
    for folder in (Path(models.__file__).parent, Path(__file__).parent):
        for file in sorted(folder.glob("*.py")):
            total.update(file.read_text(encoding="utf-8").encode())
    return total.hexdigest()


class _Walk:
    """Follows a user's builder to the functions, classes and values that it uses.

    It reads the objects in memory, since a notebook's have no file, and a file may have been edited
    since it was imported. Libraries count by name alone, except the ``package`` of the builder.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: dict[int, object] = {}  # holding each keeps its id from being reused

    def facts(self, value: object) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, np.ndarray | np.generic | torch.Tensor):
            yield fingerprint(repr(value.tolist()))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            yield str(getattr(value, "__name__", type(value).__name__))
            for part in self._parts(value):
                yield from self.facts(part)

    def _parts(self, value: object) -> list[object]:
        match value:
            case list() | tuple():
                return list(value)
            case set() | frozenset():
                return sorted(value, key=repr)
            case dict():
                return [part for item in value.items() for part in item]
            case CodeType():
                return [value.co_code, *value.co_names, *value.co_consts]
            case partial():
                return [value.func, value.args, value.keywords]
            case property():
                return [value.fget]
            case MethodType():
                return [value.__func__, value.__self__]
            case staticmethod() | classmethod():
                return [value.__func__]
            case _ if not self._is_users(value):
                return [getattr(value, "__wrapped__", None)]
            case FunctionType():
                return self._used_by(value)
            case type():
                return [*value.__bases__, _own_attributes(value)]
            case ModuleType():
                return [_own_attributes(value)]
        return [type(value), getattr(value, "__dict__", None)]

    def _used_by(self, function: FunctionType) -> list[object]:
        names = _names(function.__code__)
        return [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            getattr(function, "__wrapped__", None),
            *(cell.cell_contents for cell in function.__closure__ or ()),
            *(function.__globals__[name] for name in names if name in function.__globals__),
        ]

    def _is_users(self, value: object) -> bool:
        package = _package(value)
        if package in (self._package, "__main__"):
            return True
        if package == "kgtool" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return not (file.startswith(_INSTALLED) or "site-packages" in file)


def _package(value: object) -> str:
    """The top package that defines a module, function or class, or else an object's class."""
    if isinstance(value, partial):
        return _package(value.func)
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    # What `exec` defines without a module name claims to be built in.
    is_loose = isinstance(value, FunctionType) or (isinstance(value, type) and _has_code(value))
    if name in (None, "builtins"):
        return "__main__" if is_loose else "builtins"
    return str(name).partition(".")[0]


def _has_code(kind: type) -> bool:
    return any(isinstance(member, FunctionType) for member in vars(kind).values())


def _own_attributes(owner: object) -> dict[str, object]:
    """Without those that Python sets itself, such as a file's name and a line's number."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    }


def _names(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names(each))]
