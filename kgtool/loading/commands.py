"""The loads. Each checks all of its files before the first write."""

import logging
import os
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kgtool.database import connect, database_status, stored_loads
from kgtool.database.admin import scratch
from kgtool.database.loads import NO_MAPS
from kgtool.database.session import exclusive
from kgtool.datasets import by_command
from kgtool.errors import KgtoolError, require_choice
from kgtool.loaders.drug_maps.reader import read_drug_maps
from kgtool.loaders.staging import Staged, staging
from kgtool.loaders.umls.reader import read_umls
from kgtool.loading.planning import Mode, plan, plan_maps
from kgtool.loading.report import LoadReport, report, sizes
from kgtool.loading.store import METHODS, store
from kgtool.workspace import File, Home, Workspace

log = logging.getLogger(__name__)

_WHERE_UMLS = (
    "With a UMLS licence, download the Metathesaurus Full Subset from "
    "https://www.nlm.nih.gov/research/umls/"
)


def load_umls(
    path: File | None = None,
    *,
    sources: str | Iterable[str] | None = None,
    trimmed: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load a UMLS release.

    Args:
        path: Its folder, its META folder or NLM's zip. By default, ``KGTOOL_UMLS``.
        sources: The vocabularies to load. By default, every English one.
        trimmed: Accept tables that are shorter than MRFILES says.
        replace: Put it in the place of another release.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    read = partial(
        read_umls, path=_locate("umls", path, _WHERE_UMLS), sources=sources, trimmed=trimmed
    )
    return _load(read, _mode(False, replace), method, home)


def load_mimic(
    path: File | None = None,
    *,
    notes: File | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load MIMIC-III or IV.

    Args:
        path: Its folder or PhysioNet's zip. By default, ``KGTOOL_MIMIC``.
        notes: MIMIC-IV's separate download of notes.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients, visits and maps to those that are loaded.
        replace: Put them in the place of those that are loaded. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    read = _reader("mimic", path, notes=_optional(notes))
    given = [drug_maps] if isinstance(drug_maps, str | os.PathLike) else drug_maps
    maps = sorted({Path(file).expanduser() for file in given})
    return _load(read, _mode(add, replace), method, home, maps)


def load_gbert(
    path: File | None = None,
    *,
    admissions: File | None = None,
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load the G-BERT benchmark.

    Args:
        path: Its repository's folder or zip, or its data folder. By default, ``KGTOOL_GBERT``.
        admissions: MIMIC-III's ADMISSIONS table, which puts the visits in time order.
        add: Add these patients and visits to those that are loaded.
        replace: Put them in the place of those that are loaded.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    read = _reader("gbert", path, admissions=_optional(admissions))
    return _load(read, _mode(add, replace), method, home)


def load_synthea(
    path: File | None = None,
    *,
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load Synthea's CSV export, with the diagnosis that each treatment is for.

    Args:
        path: Its folder or zip. By default, ``KGTOOL_SYNTHEA``.
        add: Add these patients and visits to those that are loaded.
        replace: Put them in the place of those that are loaded. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset("synthea", path, add=add, replace=replace, method=method, home=home)


def load_dataset(
    name: str,
    path: File | None = None,
    *,
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load any dataset, with the options that all of them have.

    Args:
        name: As after ``kgtool load``, such as ``synthea``.
        path: Its folder or zip. By default, the variable ``KGTOOL_`` with the name in capitals.
        add: Add these patients and visits to those that are loaded.
        replace: Put them in the place of those that are loaded. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return _load(_reader(name, path), _mode(add, replace), method, home)


def _reader(name: str, path: File | None, **options: object) -> Callable[[Staged], None]:
    dataset = by_command()[require_choice("dataset", name, by_command())]
    path = _locate(name, path, dataset.where)
    return partial(pkgutil.resolve_name(dataset.reader), path=path, **options)


def _load(
    read: Callable[[Staged], None], mode: Mode, method: str, home: Home, maps: Sequence[Path] = ()
) -> LoadReport:
    require_choice("method", method, METHODS)
    workspace = Workspace.at(home)
    database_status(workspace)  # a wrong password shows now, not after minutes of reading
    with exclusive(workspace), scratch(workspace) as folder, ExitStack() as opened:
        log.info("Reading and checking the files")
        if maps:  # the quick check goes first
            staged_maps = opened.enter_context(staging(folder))
            read_drug_maps(staged_maps, [file for file in maps if file != Path(NO_MAPS)])
        staged = opened.enter_context(staging(folder))
        read(staged)
        graph = sizes(staged)
        with connect(workspace) as db, db.exclusive():
            loads = stored_loads(db)
            changes = [plan(db, staged, loads.get(staged.source, {}), mode)]
            if maps:
                changes.append(plan_maps(db, staged_maps, staged.source, loads, mode))
            for change in changes:
                if change.removal and change.removal.counts:
                    log.warning("Removing from %s: %s", change.staged.source, change.removal)
            return report(db, changes, graph, store(db, changes, folder, method))


def _mode(add: bool, replace: bool) -> Mode:
    if add and replace:
        raise KgtoolError("Give --add or --replace, not both.")
    return "add" if add else "replace" if replace else "new"


def _locate(name: str, path: File | None, where: str) -> Path:
    variable = f"KGTOOL_{name.upper()}"
    if found := _optional(path or os.environ.get(variable)):
        return found
    raise KgtoolError(f"Give the path of the data, or set {variable}. {where}")


def _optional(path: File | None) -> Path | None:
    return Path(path).expanduser() if path else None
