"""A hash of the code behind a model, so that a changed model is never taken for the old one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from kgtool import models
from kgtool.stored import fingerprint
from kgtool.training.architectures import architecture_of
from kgtool.training.settings import Settings
from kgtool.training.user_code import hash_user_code, package_of

# The hash of a user's model after it ran, and what it was before.
_BEFORE_RUNNING: dict[str, str] = {}


def code_fingerprint(settings: Settings) -> str:
    """Of kgtool's models and training, and of the user's architecture if ``settings`` name one."""
    own = hash_user_code(architecture_of(settings).build) if is_users(settings) else None
    found = fingerprint([version("kgtool"), _own_source(), own])
    return _BEFORE_RUNNING.get(found, found)


def is_users(settings: Settings) -> bool:
    """Whether ``settings`` name an architecture that the user has registered."""
    return package_of(architecture_of(settings).build) != "kgtool"


@contextmanager
def running(settings: Settings) -> Iterator[str]:
    """Gives the fingerprint. What the model changes meanwhile, such as a cache, is no edit."""
    before = code_fingerprint(settings)
    yield before
    if is_users(settings):
        _BEFORE_RUNNING[code_fingerprint(settings)] = before


@cache
def _own_source() -> str:
    total = hashlib.sha256()
    for folder in (Path(models.__file__).parent, Path(__file__).parent):
        for file in sorted(folder.glob("*.py")):
            total.update(file.read_text(encoding="utf-8").encode())
    return total.hexdigest()
