"""A user's class, named as ``module:Class``."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import TypeVar

from kgtool.errors import KgtoolError

Base = TypeVar("Base")


def names_a_class(name: str) -> bool:
    """Whether ``name`` has the form ``module:Class``."""
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+", name))


def import_class(name: str, base: type[Base], beside: Path | None = None) -> type[Base]:
    """Import a class from Python's path, the working folder, or one more folder.

    Args:
        name: As ``module:Class``.
        base: What it has to be a subclass of.
        beside: That further folder.
    """
    module, _, attribute = name.partition(":")
    folders = [os.fspath(folder.resolve()) for folder in (beside, Path()) if folder]
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise KgtoolError(f"{name} needs the module {error.name}. Install it.") from error
        raise KgtoolError(
            f"{name} was not found: there is no module {module}. Run kgtool in the folder that "
            "holds it, or put that folder on PYTHONPATH."
        ) from error
    finally:
        for folder in folders:
            sys.path.remove(folder)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise KgtoolError(
            f"{module} has no class {attribute} that is a {base.__module__}.{base.__name__}. "
            "Check the name and its base class."
        )
    return found
