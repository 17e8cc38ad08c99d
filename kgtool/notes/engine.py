"""An engine for the loaded UMLS: its index is built once, and opened wherever text is read."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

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

FORMAT = 1  # Raise it when the index or the rules change: indexes and mentions are then remade.

_ENGINES: dict[str, type[Matcher] | type[Peer]] = {"kgtool": Matcher, "quickumls": Peer}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Engine:
    """All that a worker needs. ``umls`` is the fingerprint of the release behind the index."""

    folder: Path
    settings: Matching
    umls: str

    @property
    def fingerprint(self) -> str:
        """Equal for engines that find the same mentions."""
        return digest(self.folder.name, self.settings)

    def __call__(self, text: str) -> Found:
        return _opened(self)(text)


def prepare_engine(db: Database, settings: Matching) -> Engine:
    """The engine for these settings and the graph's UMLS. Builds its index if there is none."""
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
    if not folder.exists():
        with FileLock(folder.parent / "lock"):
            if not folder.exists():
                _install(db, folder, settings, sources, release)
    return Engine(folder, settings, umls["fingerprint"])


def _install(
    db: Database, folder: Path, settings: Matching, sources: list[str], release: str
) -> None:
    for other in folder.parent.iterdir():
        if other.is_dir() and not other.name.startswith(release):
            shutil.rmtree(other)  # an earlier release's index, or what a killed build left
    _log.info("Indexing the terms of %s. This is done once.", ", ".join(sources))
    dictionary = read_dictionary(db, sources, settings.accepted_types)
    (building := folder.with_name("building")).mkdir()
    _ENGINES[settings.engine].install(building, dictionary, settings)
    building.rename(folder)


@lru_cache(maxsize=2)
def _opened(engine: Engine) -> Callable[[str], Found]:
    if not engine.folder.is_dir():
        raise KgtoolError(
            f"There is no index at {engine.folder}. Every worker must see the workspace there."
        )
    return _ENGINES[engine.settings.engine](engine.folder, engine.settings)
