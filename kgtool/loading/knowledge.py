"""The loads of knowledge: UMLS, and a user's own relations."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.relations.reader import read_relations
from kgtool.loaders.umls.reader import read_umls
from kgtool.loading.commands import Reader, as_paths, locate, mode_of, run_load
from kgtool.loading.report import LoadReport
from kgtool.workspace import File, Home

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
    path = locate("umls", path, _WHERE_UMLS)
    read = partial(read_umls, path=path, sources=sources, trimmed=trimmed)
    return run_load({"": read}, mode_of(False, replace), method, home)


def load_relations(
    files: File | Iterable[File],
    *,
    name: str | None = None,
    replace: bool = False,
    home: Home = None,
) -> LoadReport:
    """Load typed relations between codes or concepts.

    Args:
        files: Tables of ``source``, ``relation`` and ``target``. An end is a CUI or SYSTEM:code.
        name: What to load one file under. By default, each is loaded under its own name.
        replace: Put them in the place of those that are loaded under these names.
        home: The workspace.
    """
    paths = as_paths(files)
    if not paths or (name and len(paths) > 1):
        raise KgtoolError("Give one or more files, and --name only with one.")
    readers: dict[str, Reader] = {}
    for path in paths:
        if (own := name or _name_of(path)) in readers:
            raise KgtoolError(f"Two files are called {own}. Load each with a --name of its own.")
        readers[own] = partial(read_relations, path=path, may_be_empty=replace)
    return run_load(readers, mode_of(False, replace), "auto", home)


def _name_of(path: Path) -> str:
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    return "-".join(re.findall(r"[A-Za-z0-9_]+", stem)).strip("_-")[:60] or "relations"
