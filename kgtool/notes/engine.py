"""An engine for the loaded UMLS: its index is built once, and opened wherever text is read."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from kgtool.database import Database, stored_loads
from kgtool.database.loads import load_problems
from kgtool.errors import KgtoolError
from kgtool.notes.dictionary import read_dictionary
from kgtool.notes.matcher import Matcher
from kgtool.notes.mentions import Found
from kgtool.notes.peer import Peer, require_peer
from kgtool.notes.settings import Matching, digest
from kgtool.sources import select_sources
from kgtool.stored import SCRATCH, scratch_in

FORMAT = 1  # Raise it when the index or the rules change: indexes and mentions are then remade.

_DICTIONARY = "dictionary.sha256"
_INDEX_NAME = re.compile(r"[0-9a-f]{16}-(kgtool|quickumls)-[0-9a-f]{16}")
_ENGINES: dict[str, type[Matcher] | type[Peer]] = {"kgtool": Matcher, "quickumls": Peer}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Engine:
    """All that a worker needs. ``umls`` and ``dictionary`` are hashes of what its index holds."""

    folder: Path
    settings: Matching
    umls: str
    dictionary: str

    @property
    def fingerprint(self) -> str:
        """Equal for engines that find the same mentions."""
        return digest(self.folder.name, self.settings, self.dictionary)

    def __call__(self, text: str) -> Found:
        return _opened(self)(text)


def prepare_engine(db: Database, settings: Matching, *, refresh: bool = False) -> Engine:
    """The engine for these ``settings`` and the graph's UMLS. Builds its index if there is none.

    With ``refresh`` the terms are read from the graph, and the index is rebuilt if any has changed.
    """
    umls = stored_loads(db).get("umls")
    if umls is None:
        raise KgtoolError("Matching needs a dictionary. Run `kgtool load umls` first.")
    if problems := load_problems({"umls": umls}):
        raise KgtoolError(problems[0])
    if settings.engine == "quickumls":
        require_peer()
    sources = select_sources(settings.sources, umls["sources"])
    settings = replace(settings, sources=tuple(sources))
    release = digest(FORMAT, umls["fingerprint"])
    threshold = settings.threshold if settings.engine == "kgtool" else None
    name = f"{release}-{settings.engine}-{digest(sources, settings.types, threshold)}"
    folder = db.workspace.folder("matchers") / name
    stamp = folder / _DICTIONARY
    with FileLock(folder.parent / "lock"):
        indexed = stamp.read_text() if stamp.exists() else None
        if refresh or indexed is None:
            dictionary = read_dictionary(db, sources, settings.accepted_types)
            content = _content_hash(dictionary)
            if content != indexed:
                _log.info("Indexing the terms of %s. This is done once.", ", ".join(sources))
                _remove_outdated(folder.parent, release)
                _install(folder, dictionary, content, settings)
        return Engine(folder, settings, umls["fingerprint"], stamp.read_text())


def _content_hash(dictionary: pa.Table) -> str:
    total = hashlib.sha256()
    for start in range(0, len(dictionary), 100_000):
        total.update(json.dumps(dictionary.slice(start, 100_000).to_pydict()).encode())
    return total.hexdigest()


def _remove_outdated(indexes: Path, release: str) -> None:
    """Delete the indexes of other releases, and what a killed build left."""
    for other in indexes.iterdir():
        is_outdated = _INDEX_NAME.fullmatch(other.name) and not other.name.startswith(release)
        if is_outdated or other.name.startswith(SCRATCH):
            shutil.rmtree(other)


def _install(folder: Path, dictionary: pa.Table, content: str, settings: Matching) -> None:
    with scratch_in(folder.parent) as scratch:
        building = scratch / "new"
        building.mkdir()
        _ENGINES[settings.engine].install(building, dictionary, settings)
        (building / _DICTIONARY).write_text(content)
        if folder.exists():
            folder.rename(scratch / "old")
        building.rename(folder)


@lru_cache(maxsize=2)
def _opened(engine: Engine) -> Callable[[str], Found]:
    if not engine.folder.is_dir():
        raise KgtoolError(
            f"There is no index at {engine.folder}. Every worker must see the workspace there."
        )
    return _ENGINES[engine.settings.engine](engine.folder, engine.settings)
