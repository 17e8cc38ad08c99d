"""A user's table of labels, or MEDS's label files."""

import re
import tempfile
import unicodedata
from pathlib import Path

import pandas as pd

from kgtool.errors import KgtoolError
from kgtool.loaders.files.folders import files_under
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import staging
from kgtool.text_files import FALSE, TRUE

PATIENT = ("patient", "subject_id", "patient_id", "person_id")
VISIT = ("visit", "hadm_id", "visit_id", "visit_occurrence_id")
TIME = ("prediction_time", "time")
VALUES = ("label", "labels", "boolean_value", "integer_value", "categorical_value", "float_value")
MOST_COLUMNS = 1000


def read_label_file(path: Path, *, needs_labels: bool) -> tuple[pd.DataFrame, bool, list[str]]:
    """The rows, whether their labels are lists, and the names of any columns that made those.

    The rows have patient, visit, time and label. Blank ones are left out.

    Args:
        path: A table, or a folder of MEDS's Parquet files.
        needs_labels: A file that has only prediction times is refused.
    """
    with tempfile.TemporaryDirectory() as folder, staging(Path(folder)) as staged:
        table = Table(staged, _shards(path), *PATIENT, *VISIT)
        for names in (PATIENT, VISIT, TIME):
            table.rename(table.first_of(*names) or names[0], names[0])
        if "visit" not in table.header and not {"patient", "prediction_time"} <= {*table.header}:
            raise KgtoolError(f"{path} needs the columns patient and prediction_time, or visit.")
        values = [name for name in VALUES if name in table.header]
        others = [name for name in table.header if name not in ("", *PATIENT, *VISIT, *TIME)]
        columns = values or (sorted({*others} - {"split"}) if needs_labels else [])
        if needs_labels and not 0 < len(columns) <= MOST_COLUMNS:
            raise KgtoolError(
                f"{path} needs the column label, or up to {MOST_COLUMNS:,} columns of 0 and 1."
            )
        own: dict[str, Kind] = {f"label_at_{n}": "name" for n in range(len(columns))}
        for name, place in zip(columns, own, strict=True):
            table.rename(name, place)
        table.read("given", {}, patient="key", visit="key", prediction_time="time", **own)
        # None is a word that a class may have, and that programs write for no value.
        cells = "".join(f", if({c} = 'None', {c}, as_id({c})) AS {c}" for c in own)
        time = "floor(epoch(prediction_time))::BIGINT AS time"
        rows = staged.sql.execute(f"SELECT patient, visit, {time}{cells} FROM given").df()
    rows = rows.astype(dict.fromkeys(["patient", "visit", *own], "str") | {"time": "Int64"})
    rows = rows.dropna(how="all")
    if rows.empty:
        raise KgtoolError(f"{path} has no rows.")
    given = rows[list(own)].set_axis(columns, axis=1)
    is_wide = not values and len(columns) > 1
    label, several = (_joined(given, path), True) if is_wide else _one_column(given, path)
    rows = rows[["patient", "visit", "time"]].assign(
        label=label.astype("str").str.normalize("NFKC")
    )
    rows = rows.sort_values(list(rows.columns), ignore_index=True)
    return rows, several, [_without_separators(name) for name in columns] if is_wide else []


def _shards(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    closed: list[Path] = []
    shards = sorted(file for file in files_under(path, closed) if file.suffix == ".parquet")
    if closed or not shards:
        problem = f"{closed[0]} cannot be read" if closed else f"{path} has no Parquet file"
        raise KgtoolError(f"{problem}. Give a label file, or the folder of one task's in MEDS.")
    return shards


def _one_column(given: pd.DataFrame, path: Path) -> tuple["pd.Series[str]", bool]:
    """Older versions of MEDS have a column for every type, and fill one."""
    filled = given.dropna(axis=1, how="all")
    if filled.shape[1] > 1:
        raise KgtoolError(f"{path} has labels in {' and in '.join(filled.columns)}. Keep one.")
    if not filled.shape[1]:
        return pd.Series(None, given.index, "str"), False
    label = filled.iloc[:, 0]
    if label.str.fullmatch(r"-?\d*[.,]\d+([eE][-+]?\d+)?").any() and label.nunique() > 20:
        raise KgtoolError(
            f"{path} has measurements as labels, and kgtool predicts classes. Put them into bands."
        )
    if label.dropna().str.fullmatch(r"\[.*\]").all():  # lists, from Parquet or from Python
        return label.str.strip("[]").str.replace("'", "").str.replace(",", ";"), True
    return label, label.name == "labels"


def _joined(given: pd.DataFrame, path: Path) -> "pd.Series[str]":
    """The names of each row's true columns. A row with a blank has no label."""
    label = pd.Series(";", given.index, "str")
    for name, cells in given.items():
        is_true = cells.str.lower().isin(TRUE)
        if len(other := cells[~is_true & ~cells.str.lower().isin(FALSE)].dropna()):
            raise KgtoolError(
                f"{path} has no column named label, so each further column counts as one, and "
                f"{name} has {other.iloc[0][:40]!r}. Name a column label, or use only 0 and 1."
            )
        label = label.mask(is_true, label + f"{_without_separators(str(name))};")
    return label.mask(given.isna().any(axis=1))


def _without_separators(name: str) -> str:
    return re.sub("[;|]", "_", unicodedata.normalize("NFKC", name))
