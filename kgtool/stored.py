"""Folders that users keep, such as exports and runs: whole or absent, with a format version."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from safetensors import SafetensorError

from kgtool.errors import KgtoolError

SCRATCH = ".kgtool-writing-"
Manifest = TypeVar("Manifest")


def fingerprint(value: object) -> str:
    """A short hash of any ``value`` that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """A short hash of the bytes of the file ``path``."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """A hidden folder in ``parent``. Those that killed commands left go once they are a day old."""
    for left in parent.glob(f"{SCRATCH}*"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > 86_400:
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(dir=parent, prefix=SCRATCH) as folder:
        yield Path(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of ``path`` in one step, once it is written.

    Only its owner can read the file, since most of what kgtool writes is patient data.
    """
    require_writable(path)
    with scratch_in(path.parent) as folder:
        scratch = folder / path.name
        yield scratch
        with scratch.open("r+b") as written:  # Windows syncs only what is open for writing
            os.fsync(written.fileno())  # or a power cut could leave it empty
        scratch.chmod(0o600)
        scratch.replace(path)


def require_writable(path: Path) -> None:
    """Refuse a ``path`` that could not be written, by the name that the user gave it."""
    if not path.parent.is_dir():
        raise KgtoolError(f"Cannot write {path}: the folder {path.parent} does not exist. Make it.")
    if path.is_dir():
        raise KgtoolError(f"Cannot write {path}: it is a folder. Name a file.")
    if not os.access(path.parent, os.W_OK):
        raise KgtoolError(f"Cannot write {path}: permission denied. Choose another folder.")


@contextmanager
def reading(path: Path, step: str = "Copy or train the run again") -> Iterator[Path]:
    """Name the file ``path`` if it turns out to be damaged. ``step`` says what to do."""
    try:
        yield path
    except PermissionError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise KgtoolError(f"{path} is missing, cut off or damaged. {step}.") from error


def require_unchanged(folder: Path, files: Mapping[str, str], step: str) -> None:
    """Refuse a ``folder`` whose ``files`` lack these fingerprints. ``step`` says what to do."""
    for name, expected in files.items():
        if not (folder / name).is_file() or file_fingerprint(folder / name) != expected:
            raise KgtoolError(f"{folder / name} is missing or changed. {step}.")


def write_manifest(path: Path, content: Mapping[str, Any]) -> None:
    """Write ``content`` as the JSON file ``path``."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False), encoding="utf-8")


def read_manifest(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    """Read the manifest ``path`` of an export, a run or another ``kind`` of stored folder.

    One that is beyond the ``newest_format`` is refused.
    """
    try:
        manifest: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        version = manifest["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KgtoolError(
            f"{path.parent} is not a finished {kind}: its {path.name} is missing or unreadable."
        ) from error
    if version > newest_format:
        raise KgtoolError(
            f"The {kind} {path.parent} has format {version}, and this kgtool reads up to format "
            f"{newest_format}. Upgrade kgtool."
        )
    return manifest


def checked(
    kind: type[Manifest],
    stored: dict[str, Any],
    path: Path,
    migrate: Callable[[dict[str, Any]], None] | None = None,
) -> Manifest:
    """A manifest in today's format.

    Args:
        kind: Its ``TypedDict``.
        stored: As it was read.
        path: Its file, for the message if it is damaged.
        migrate: Adds what an earlier format lacked.
    """
    from pydantic import ValidationError  # here, since most commands read no manifest

    try:
        if migrate:
            migrate(stored)
        _adapter(cast(type, kind)).validate_python(stored, strict=True)
    except (KeyError, ValidationError) as error:
        place = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error.args
        raise KgtoolError(
            f"{path} is damaged at {'.'.join(map(str, place))}. Copy or make its folder again."
        ) from None
    return cast(Manifest, stored)


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def locate(wanted: str | os.PathLike[str] | None, within: Path, marker: str) -> Path | None:
    """The folder ``wanted``, by path or by name ``within``; else the latest with ``marker``."""
    if wanted is not None:
        return (within / wanted if (within / wanted).is_dir() else Path(wanted)).resolve()
    return next(reversed(finished(within, marker)), None)


def finished(within: Path, marker: str) -> list[Path]:
    """The folders ``within`` that have the manifest ``marker``, oldest first by its own time.

    A copy such as ``NAME (copy)`` has its original's time, and goes before it.
    """
    manifests = within.glob(f"[!.]*/{marker}")
    ordered = sorted(manifests, key=lambda path: (_created(path), -len(str(path)), path))
    return [path.parent for path in ordered]


def _created(manifest: Path) -> str:
    """A damaged manifest has its file's time, so that an older folder does not stand in for it."""
    try:
        return str(json.loads(manifest.read_bytes())["created"])
    except (ValueError, KeyError, TypeError):
        return datetime.fromtimestamp(manifest.stat().st_mtime, UTC).isoformat()
