"""What every load does: it checks all of its files before the first write."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from kgtool.database import connect, database_status, stored_loads
from kgtool.database.admin import scratch
from kgtool.database.loads import NO_MAPS, SHARED_MAPS
from kgtool.database.session import exclusive
from kgtool.errors import KgtoolError, require_choice
from kgtool.loaders.drug_maps.reader import read_drug_maps
from kgtool.loaders.staging import Staged, staging
from kgtool.loading.planning import Mode, plan, plan_maps
from kgtool.loading.report import LoadReport, report, sizes
from kgtool.loading.store import METHODS, store
from kgtool.workspace import File, Home, Workspace

log = logging.getLogger(__name__)

Reader = Callable[[Staged], None]
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_RESERVED = re.compile(rf"umls|notes|link|.*{SHARED_MAPS}")


def run_load(
    readers: Mapping[str, Reader], mode: Mode, method: str, home: Home, maps: Sequence[Path] = ()
) -> LoadReport:
    """Read, plan and write.

    Args:
        readers: By the name to load under. The empty name leaves it to the reader.
        mode: What to do about what is loaded under those names.
        method: How to write.
        home: The workspace.
        maps: The drug maps of the one dataset.
    """
    require_choice("method", method, METHODS)
    for name in filter(None, readers):
        _check_name(name)
    workspace = Workspace.at(home)
    database_status(workspace)  # a wrong password shows now, not after minutes of reading
    with exclusive(workspace), scratch(workspace) as folder, ExitStack() as opened:
        log.info("Reading and checking the files")
        if maps:  # the quick check goes first
            staged_maps = opened.enter_context(staging(folder))
            read_drug_maps(staged_maps, [file for file in maps if file != Path(NO_MAPS)])
        sources = [opened.enter_context(staging(folder, name)) for name in readers]
        for read, staged in zip(readers.values(), sources, strict=True):
            read(staged)
        graph = sizes(sources)
        with connect(workspace) as db, db.exclusive():
            loads = stored_loads(db)
            changes = [plan(db, each, loads.get(each.source, {}), mode) for each in sources]
            if maps:
                changes.append(plan_maps(db, staged_maps, sources[0], loads, mode))
            for change in changes:
                if change.removal and change.removal.counts:
                    log.warning("Removing from %s: %s", change.staged.source, change.removal)
            return report(db, changes, graph, store(db, changes, folder, method))


def mode_of(add: bool, replace: bool) -> Mode:
    """What the options ``add`` and ``replace`` ask for."""
    if add and replace:
        raise KgtoolError("Give --add or --replace, not both.")
    return "add" if add else "replace" if replace else "new"


def locate(command: str, path: File | None, where: str) -> Path:
    """The ``path``, or else the variable of this ``command``. ``where`` says how to get it."""
    variable = f"KGTOOL_{command.upper()}"
    if found := path or os.environ.get(variable):
        return Path(found).expanduser()
    raise KgtoolError(f"Give the path of the data, or set {variable}. {where}")


def as_paths(files: File | Iterable[File]) -> list[Path]:
    """One or several ``files``, each once and in order."""
    given = [files] if isinstance(files, str | os.PathLike) else files
    return sorted({Path(file).expanduser() for file in given})


def _check_name(name: str) -> None:
    """A name becomes part of a property's name, in SQL and in Cypher, and of folders' names."""
    if not _NAME.fullmatch(name):
        raise KgtoolError(
            f"The name {name!r} will not do. Give --name up to 60 letters, digits, - and _."
        )
    if _RESERVED.fullmatch(name.lower()):
        raise KgtoolError(f"kgtool uses the name {name} itself. Give another with --name.")
