"""Which patients train, validate and test."""

import hashlib
import logging
import tempfile
from pathlib import Path

import pyarrow as pa

from kgtool.data import SPLITS
from kgtool.data.visits import with_column
from kgtool.errors import KgtoolError
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import staging

_SPELLINGS = {name: name for name in SPLITS} | {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "eval": "validation",
    "dev": "validation",
    "tuning": "validation",
    "testing": "test",
    "held_out": "test",
}
_ID_COLUMNS = ("patient", "subject_id", "patient_id")
logger = logging.getLogger(__name__)


def hashed(text: str) -> int:
    """A number that follows from the ``text`` alone, and looks random."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def development_split(patient: str) -> str:
    """For a ``patient`` outside the test split: training or validation, as 70 to 15."""
    return "train" if hashed(f"development {patient}") % 85 < 70 else "validation"


def hashed_split(patient: str) -> str:
    """70%, 15% and 15%, by the ``patient``'s id alone, so that adding patients moves nobody."""
    percentile = hashed(patient) % 100
    return SPLITS[(percentile >= 70) + (percentile >= 85)]


def read_split(path: Path) -> dict[str, str]:
    """Read the table ``path``, with the columns ``patient`` (or ``subject_id``) and ``split``."""
    with tempfile.TemporaryDirectory() as folder, staging(Path(folder)) as staged:
        table = Table(staged, path, "split")
        id_ = table.first_of(*_ID_COLUMNS) or "patient"
        table.read("chosen", {id_: "key", "split": "text"})
        rows = staged.sql.execute(f"SELECT {id_}, lower(split) FROM chosen").fetchall()
    chosen: dict[str, str] = {}
    for patient, split in rows:
        if patient is None and split is None:
            continue
        if patient is None or split not in _SPELLINGS:
            raise KgtoolError(
                f"{path} has the patient {patient or '(blank)'} in the split {split or '(blank)'}. "
                f"Each row needs an id and one of: {', '.join(SPLITS)}."
            )
        if chosen.setdefault(patient, _SPELLINGS[split]) != _SPELLINGS[split]:
            raise KgtoolError(f"{path} has the patient {patient} in two splits. Keep one.")
    return chosen


def with_split(visits: pa.Table, chosen: dict[str, str] | None) -> tuple[pa.Table, int]:
    """Fill ``split`` as the user has ``chosen``, else from the source's own, else by hash.

    Returns the visits, and the number of patients left out because the choice omits them.
    """
    patients = visits["patient"].to_pylist()
    if chosen is None:
        own = visits["split"].to_pylist()
        splits = [split or hashed_split(id_) for id_, split in zip(patients, own, strict=True)]
    else:
        splits = [chosen.get(patient) for patient in patients]
        if absent := chosen.keys() - set(patients):
            logger.warning("%d patients of the split file are not in this export.", len(absent))
    if "train" not in splits:
        raise KgtoolError("No patient of this dataset is in the training split. Check --split.")
    column = pa.array(splits, pa.string())
    kept = with_column(visits, "split", column).filter(column.is_valid())
    return kept, len(set(patients)) - len(kept["patient"].unique())
