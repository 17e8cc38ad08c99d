"""An export's patients in folds, each with a graph, labels and lab levels of its own."""

import logging
from typing import Any

import pandas as pd

from kgtool.data.export import Export, open_export
from kgtool.database import Database, connect, finished_loads, has_database
from kgtool.database.loads import dataset_facts, loaded_datasets, own_maps
from kgtool.errors import KgtoolError
from kgtool.export.build import Builder
from kgtool.export.labels import LabelList
from kgtool.export.patient_query import with_entry
from kgtool.export.records import read_records
from kgtool.export.split import development_split, hashed, with_split
from kgtool.modalities import MODALITIES
from kgtool.stored import finished
from kgtool.workspace import Workspace

MOST_FOLDS = 20
_OPTIONS = ("dataset", "graph", "protocol", "extraction", "sources", "query")
_STEP = "Export again, or run this where that export was made"
logger = logging.getLogger(__name__)


def fold_exports(export: Export, folds: int, workspace: Workspace) -> list[Export]:
    """One for each of so many ``folds`` of an ``export``, which is that one's test split.

    What training knows depends on who trains, so each is made afresh from the database. They are
    kept in the workspace's ``folds/``, and need no database afterwards.
    """
    if type(folds) is not int or not 2 <= folds <= MOST_FOLDS:
        raise KgtoolError(f"The number of folds must be from 2 to {MOST_FOLDS}, not {folds!r}.")
    fold_of = _assigned(export, folds)
    name = f"{export.manifest['fingerprint']}-{folds}"
    parents = [workspace.folder("folds") / f"{name}-{fold + 1}" for fold in range(folds)]
    if missing := [n for n, parent in enumerate(parents) if not finished(parent, "manifest.json")]:
        if not has_database(workspace):
            raise KgtoolError(f"Folds are made from the database, and there is none. {_STEP}.")
        with connect(workspace) as db, db.exclusive():
            builder = _builder(db, export)
            for fold in missing:
                logger.info("Exporting fold %d of %d", fold + 1, folds)
                chosen = {
                    patient: "test" if own == fold else development_split(patient)
                    for patient, own in fold_of.items()
                }
                parents[fold].mkdir(mode=0o700, exist_ok=True)
                builder.build(with_split(builder.records.visits, chosen)[0]).write(parents[fold])
    folders = [finished(parent, "manifest.json")[-1] for parent in parents]
    return [open_export(folder, home=workspace) for folder in folders]


def _builder(db: Database, export: Export) -> Builder:
    """With the export's patients and options."""
    about = export.manifest
    dataset = about["dataset"]
    loads = finished_loads(db, notes=bool(about["extraction"]))
    _require_same_loads(db, export, loads)
    options = {key: value for key, value in about.items() if key in _OPTIONS}
    options |= dataset_facts(loads[dataset])
    columns = export.visits.select(["patient", "entry"]).to_pydict()
    entry = dict(zip(columns["patient"], columns["entry"], strict=True))
    modalities = [name for name in MODALITIES if name != "notes" or about["extraction"]]
    records = read_records(
        db, dataset, modalities, with_reasons=about["facts"]["reasons"], patients=list(entry)
    )
    listed = LabelList.of(export) if "labels" in about else None
    encoder = about.get("encoder", "")
    return Builder(db, loads, options, with_entry(records, entry), encoder, listed=listed)


def _require_same_loads(db: Database, export: Export, loads: dict[str, dict[str, Any]]) -> None:
    """Other datasets may have come since, but no other knowledge."""
    about = export.manifest
    others = set(loaded_datasets(db)) - {about["dataset"]}
    unrelated = {*others, *map(own_maps, others), *([] if about["extraction"] else ["notes"])}
    for source in sorted({about["dataset"], *loads} - unrelated):
        if source not in loads or loads[source]["fingerprint"] != about["loads"].get(source):
            raise KgtoolError(f"{source} is not loaded as it was for {export.path.name}. {_STEP}.")


def _assigned(export: Export, folds: int) -> dict[str, int]:
    """Each patient's fold. Under a split by site, it follows from their first visit's site."""
    by = export.manifest.get("split_rule", {}).get("by")
    if by == "time" or "cohort" in export.manifest:
        raise KgtoolError(
            f"Folds would undo the split of {export.path.name}, which is by time or a paper's. "
            "Export without it, or leave out --folds."
        )
    table = export.visits.select(["patient", "site"]).to_pandas().drop_duplicates("patient")
    group: pd.Series[str] = table["site"].fillna("") if by == "site" else table["patient"]
    sizes = group.value_counts().to_dict()
    if len(sizes) < folds:
        what = "sites" if by == "site" else "patients"
        raise KgtoolError(f"{len(sizes)} {what} are too few for {folds} folds. Ask for fewer.")
    filled = [0] * folds
    fold_of = {}
    for key in sorted(sizes, key=lambda key: (-sizes[key], hashed(f"fold {key}"))):
        fold_of[key] = filled.index(min(filled))
        filled[fold_of[key]] += sizes[key]
    return dict(zip(table["patient"], group.map(fold_of), strict=True))
