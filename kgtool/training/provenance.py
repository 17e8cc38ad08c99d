"""Hashes of the code behind a result, so that a changed model is never taken for the old one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from kgtool.stored import fingerprint
from kgtool.tasks import Task
from kgtool.training.architectures import Architecture
from kgtool.training.settings import Settings
from kgtool.training.user_code import hash_user_code, package_of

_PACKAGES = ("models", "data", "tasks", "evaluation", "training")
# The hash of a user's code after it ran, and what it was before.
_BEFORE_RUNNING: dict[str | None, str | None] = {}


def model_fingerprint(architecture: Architecture) -> str:
    """Of kgtool's own code, and of the ``architecture``'s if that is a user's."""
    return fingerprint([version("kgtool"), _own_source(), _users_hash(architecture.build)])


def task_fingerprint(task: Task) -> str | None:
    """Of the code of a ``task``, if that is a user's."""
    return _users_hash(type(task))


@contextmanager
def running(settings: Settings) -> Iterator[None]:
    """What the user's code in ``settings`` changes meanwhile, such as a cache, is no edit."""
    code = settings.architecture.build, type(settings.task)
    before = [_users_hash(each) for each in code]
    yield
    for each, earlier in zip(code, before, strict=True):
        _BEFORE_RUNNING[_users_hash(each)] = earlier


def _users_hash(code: object) -> str | None:
    if package_of(code) == "kgtool":
        return None
    found = hash_user_code(code)
    return _BEFORE_RUNNING.get(found, found)


@cache
def _own_source() -> str:
    paths = [Path(str(files("kgtool") / "modalities.py"))]
    for package in _PACKAGES:
        paths += sorted(Path(str(files(f"kgtool.{package}"))).rglob("*.py"))
    return hashlib.sha256("".join(p.read_text("utf-8") for p in paths).encode()).hexdigest()
