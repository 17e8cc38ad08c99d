"""A public function documents its arguments: under ``Args:``, or by name in its docstring."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import kgtool

# Commands document their options in --help.
LEFT_OUT = ("kgtool.cli", "kgtool.__main__")
# These mean the same everywhere, and the architecture page explains them.
SHARED = {"db", "staged", "workspace", "rng"}


def public_modules():
    packages = [kgtool, import_module("kgtool.loaders"), import_module("kgtool.models")]
    found = (pkgutil.walk_packages(p.__path__, f"{p.__name__}.") for p in packages)
    names = {module.name for modules in found for module in modules}
    return [import_module(name) for name in sorted(names) if not name.startswith(LEFT_OUT)]


def public_functions(module):
    """Each with its name and its text. A method that overrides another is documented there."""
    for name, value in vars(module).items():
        if name.startswith("_") or getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isclass(value):
            yield from public_methods(value)
        elif inspect.isfunction(function := inspect.unwrap(value)):
            yield name, function, inspect.getdoc(function)


def public_methods(owner):
    for name, value in list(vars(owner).items()):
        method = getattr(value, "__func__", value)
        if not (inspect.isfunction(method) and Path(method.__code__.co_filename).is_file()):
            continue
        if name == "__init__" and method.__module__ == owner.__module__:
            texts = [kind.__doc__ or "" for kind in owner.__mro__]
            yield owner.__name__, method, "\n".join([*texts, method.__doc__ or ""])
        elif not name.startswith("_"):
            texts = [
                getattr(kind, name).__doc__ or "" for kind in owner.__mro__ if name in dir(kind)
            ]
            yield f"{owner.__name__}.{name}", method, "\n".join(texts)


def arguments(function):
    names = inspect.signature(function).parameters
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def undocumented(function, text, module):
    """What several functions of a module take may stand once, in the module's docstring."""
    explained = SHARED | set(re.findall(r"``(\w+)``", module.__doc__ or ""))
    return [
        name
        for name in arguments(function)
        if name not in explained
        and not re.search(rf"\b{name.replace('_', '[_ ]')}\b", text or "", re.IGNORECASE)
    ]


def test_every_public_function_names_its_arguments():
    missing = [
        f"{module.__name__}.{name}: {', '.join(names)}"
        for module in public_modules()
        for name, function, text in public_functions(module)
        if (names := undocumented(function, text, module))
    ]
    assert not missing, "\n".join(missing)


def interface():
    stub = ast.parse(Path(kgtool.__file__).with_suffix(".pyi").read_text())
    names = [alias.name for statement in stub.body for alias in statement.names]
    return [name for name in names if inspect.isfunction(inspect.unwrap(getattr(kgtool, name)))]


@pytest.mark.parametrize("name", interface())
def test_a_function_of_the_interface_lists_exactly_its_arguments(name):
    function = getattr(kgtool, name)
    _, _, section = inspect.getdoc(function).partition("\nArgs:\n")
    listed = re.findall(r"^    \**(\w+): ", section.split("\n\n")[0], re.MULTILINE)
    assert listed == arguments(function)
