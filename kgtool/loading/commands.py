"""The loads. Each checks all of its files before the first write."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from kgtool.database import connect, database_status
from kgtool.database.admin import scratch
from kgtool.database.session import exclusive
from kgtool.errors import KgtoolError, require_choice
from kgtool.loaders.drug_maps import read_drug_maps
from kgtool.loaders.gbert import read_gbert
from kgtool.loaders.mimic import read_mimic
from kgtool.loaders.staging import Staged, staging
from kgtool.loaders.synthea import read_synthea
from kgtool.loaders.umls import read_umls
from kgtool.loading.report import LoadReport, report
from kgtool.loading.store import METHODS, store
from kgtool.workspace import File, Home, Workspace

log = logging.getLogger(__name__)


_WHERE = {
    "umls": "With a UMLS licence, download the Metathesaurus Full Subset from "
    "https://www.nlm.nih.gov/research/umls/",
    "mimic": "MIMIC is at https://physionet.org, where its 100-patient demos need no login",
    "gbert": "The benchmark is the data folder of https://github.com/jshang123/G-Bert",
    "synthea": "Synthea and its sample exports are at https://synthea.mitre.org",
}


def load_umls(
    path: File | None = None,
    *,
    sources: str | Iterable[str] | None = None,
    trimmed: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load a release folder, its META folder or NLM's zip: every English source, or ``sources``."""
    read = partial(read_umls, path=_locate("umls", path), sources=sources, trimmed=trimmed)
    return _load([read], replace, method, home)


def load_mimic(
    path: File | None = None,
    *,
    notes: File | None = None,
    drug_maps: File | Iterable[File] = (),
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load MIMIC-III or IV. ``notes`` is MIMIC-IV's separate download."""
    readers = [partial(read_mimic, path=_locate("mimic", path), notes=_optional(notes))]
    given = [drug_maps] if isinstance(drug_maps, str | os.PathLike) else drug_maps
    if maps := sorted({Path(file).expanduser() for file in given}):
        readers.insert(0, partial(read_drug_maps, paths=maps))  # the quick check goes first
    return _load(readers, replace, method, home)


def load_gbert(
    path: File | None = None,
    *,
    admissions: File | None = None,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load the G-BERT benchmark. MIMIC-III's ``admissions`` table puts its visits in time order."""
    read = partial(read_gbert, path=_locate("gbert", path), admissions=_optional(admissions))
    return _load([read], replace, method, home)


def load_synthea(
    path: File | None = None, *, replace: bool = False, method: str = "auto", home: Home = None
) -> LoadReport:
    """Load Synthea's CSV export, with the diagnosis that each treatment is for."""
    return _load([partial(read_synthea, path=_locate("synthea", path))], replace, method, home)


def _load(
    readers: Iterable[Callable[[Staged], None]], replace: bool, method: str, home: Home
) -> LoadReport:
    require_choice("method", method, METHODS)
    workspace = Workspace.at(home)
    database_status(workspace)  # a wrong password shows now, not after minutes of reading
    with exclusive(workspace), scratch(workspace) as folder, ExitStack() as opened:
        log.info("Reading and checking the files")
        parts: list[Staged] = []
        for read in readers:
            parts.insert(0, opened.enter_context(staging(folder)))
            read(parts[0])
        with connect(workspace) as db:
            return report(db, parts, store(db, parts, folder, replace=replace, method=method))


def _locate(name: str, path: File | None) -> Path:
    variable = f"KGTOOL_{name.upper()}"
    if found := _optional(path or os.environ.get(variable)):
        return found
    raise KgtoolError(f"Give the path of the data, or set {variable}. {_WHERE[name]}")


def _optional(path: File | None) -> Path | None:
    return Path(path).expanduser() if path else None
