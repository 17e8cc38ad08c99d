"""A hash of a user's function or class, with all of the user's code and values that it uses.

It reads the objects in memory, since a notebook's have no file, and a file may have been edited
since it was imported. A library's functions and classes count by name alone.
"""

import copyreg
import dis
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import torch

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_INSTALLED = ("site-packages", "dist-packages")


def hash_user_code(builder: object) -> str:
    """Equal from one process to the next while ``builder``, and what it uses, are the same."""
    total = hashlib.sha256()
    own_package = package_of(builder)
    seen: dict[int, tuple[int, object]] = {}  # holding each value keeps its id from being reused
    pending = [builder]
    while pending:
        value = pending.pop()
        if type(value) in _PLAIN:
            total.update(repr(value).encode())
        elif id(value) in seen:
            total.update(b"the same as %d" % seen[id(value)][0])
        else:
            if not isinstance(value, tuple | frozenset):  # Python shares equal ones as it likes
                seen[id(value)] = len(seen), value
            parts = _parts(value, own_package)
            total.update(f"{type(value).__name__} of {len(parts)}".encode())
            pending += parts
    return total.hexdigest()


def package_of(value: object) -> str:
    """The top package that defines ``value``: a module, a function, a class or else its class."""
    if isinstance(value, partial):
        return package_of(value.func)
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if name not in (None, "builtins"):
        return str(name).partition(".")[0]
    # What `exec` defines without a module's name claims to be built in.
    members = vars(value).values() if isinstance(value, type) else [value]
    return "__main__" if any(isinstance(each, FunctionType) for each in members) else "builtins"


def _parts(value: object, own_package: str) -> list[object]:
    """What a value consists of."""
    match value:
        case FunctionType() | type() | ModuleType() if not _is_users(
            package_of(value), own_package
        ):
            return [value.__name__, vars(value).get("__wrapped__")]
        case FunctionType():
            return _used_by(value, own_package)
        case type():
            return [value.__name__, *value.__bases__, _own_attributes(value)]
        case ModuleType():
            return [_own_attributes(value)]
        case CodeType():
            return [value.co_code, *value.co_names, *value.co_consts]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case dict():
            return [part for item in value.items() for part in item]
        case property():
            return [value.fget]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case torch.ScriptFunction():
            return [value.code]
        case torch.Tensor():
            return _tensor_parts(value)
        case np.ndarray() if value.dtype != object:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).digest()]
    return [type(value), getattr(value, "__wrapped__", None), *_state(value)]


def _tensor_parts(tensor: torch.Tensor) -> list[object]:
    tensor = tensor.detach().cpu()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        return [tuple(tensor.shape), entries.indices(), entries.values()]
    return [(tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()]


def _state(value: object) -> list[object]:
    """What copying it would carry over. A lock, a file and the like have none."""
    reduce = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(2))
    try:
        reduced = reduce(value)
    except Exception:  # any class may refuse in its own way
        return []
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _used_by(function: FunctionType, own_package: str) -> list[object]:
    used: list[object] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has not been assigned
            used.append(cell.cell_contents)
    steps = list(_instructions(function.__code__))
    for step in steps:
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            used.append(function.__globals__[step.argval])
        elif step.opname == "IMPORT_NAME":
            used += _imported(step.argval, function, own_package)
    attributes = [step.argval for step in steps if step.opname.endswith(("ATTR", "METHOD", "FROM"))]
    parts: list[object] = [function.__code__]
    modules: set[ModuleType] = set()
    for value in used:  # grows as it is read: of a user's module, only what is named counts
        if not (isinstance(value, ModuleType) and _is_users(package_of(value), own_package)):
            parts.append(value)
        elif value not in modules:
            modules.add(value)
            used += [vars(value)[name] for name in attributes if name in vars(value)]
    return parts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imported(name: str, function: FunctionType, own_package: str) -> list[ModuleType]:
    """The user's modules that an import within ``function`` may mean, absolute or relative."""
    package = function.__globals__.get("__package__")
    found = []
    for whole in [name, f"{package}.{name}".rstrip(".")] if package else [name]:
        top = whole.partition(".")[0]
        with suppress(ImportError, ValueError):
            if _is_users(top, own_package):
                found += [importlib.import_module(whole), sys.modules[top]]
    return found


def _is_users(package: str, own_package: str) -> bool:
    """Whether it is the builder's own package, or one that is not installed as a library."""
    if package in (own_package, "__main__"):
        return True
    if package == "kgtool" or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(package)
    spec = module.__spec__ if module else importlib.util.find_spec(package)
    return spec is None or not any(folder in repr(spec) for folder in _INSTALLED)


def _own_attributes(owner: object) -> dict[str, object]:
    """Without those that Python sets itself, such as a file's name and a line's number."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    }
