"""Exports of earlier formats, brought up to date as they are read. Their files stay as they are."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgtool.data.manifest import ExportManifest
from kgtool.data.order_dates import admissions_are_dates, at_end_of_day, orders_are_dates
from kgtool.data.visits import input_shares, training_visits
from kgtool.datasets import DATASETS
from kgtool.modalities import MODALITIES
from kgtool.ragged import as_lists, list_sizes


def migrate_manifest(about: dict[str, Any], folder: Path) -> None:
    """Add to ``about``, the manifest of the export in ``folder``, what its format lacked."""
    if about["format"] >= 4:
        return
    visits = _with_every_modality(pq.read_table(folder / "visits.parquet"))
    about["dates_only"] = admissions_are_dates(training_visits(visits))
    if about["format"] == 3:
        return
    if about["format"] == 1:
        has_notes = about["statistics"]["mentions"] > 0
        about["extraction"] = {"method": None, "settings": {}} if has_notes else None
        about["orders"]["dates_only"] = orders_are_dates(training_visits(visits))
    about["inputs"] = input_shares(visits)
    reasons = "drug_reasons" in visits.column_names
    about["facts"] = DATASETS[about["dataset"]].facts | {"reasons": reasons}


def migrate_visits(visits: pa.Table, about: ExportManifest) -> pa.Table:
    """The ``visits`` of the export with the manifest ``about``, as they would be written today."""
    if about["format"] == 1 and about["orders"]["dates_only"]:
        visits = at_end_of_day(visits)  # it left them at midnight
    for name, type_ in {"site": pa.string(), "entry": visits["admitted"].type}.items():
        if name not in visits.column_names:
            visits = visits.append_column(name, pa.nulls(len(visits), type_))
    return _with_every_modality(visits)


def _with_every_modality(visits: pa.Table) -> pa.Table:
    """One that kgtool did not have when it wrote the export is empty, and such times are null."""
    nothing = np.zeros(len(visits), int)
    for modality in MODALITIES.values():
        missing = {modality.column: pa.string(), modality.times: visits["admitted"].type}
        for name, type_ in (missing | dict.fromkeys(modality.attributes, pa.float32())).items():
            if name not in visits.column_names:
                sizes = nothing if name == modality.column else list_sizes(visits[modality.column])
                visits = visits.append_column(name, as_lists(sizes, pa.nulls(sizes.sum(), type_)))
    return visits
