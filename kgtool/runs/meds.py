"""`kgtool write-meds`: a binary task's predictions, as ``meds-evaluation`` reads them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kgtool.errors import KgtoolError, require_choice
from kgtool.export.split import hashed
from kgtool.runs.evaluation import named_evaluation
from kgtool.runs.run import PREDICTIONS, open_run
from kgtool.stored import replacing, require_writable
from kgtool.workspace import File, Home, Workspace

SCHEMA = pa.schema([
    pa.field("subject_id", pa.int64(), nullable=False),
    pa.field("prediction_time", pa.timestamp("us"), nullable=False),
    pa.field("boolean_value", pa.bool_(), nullable=False),
    ("predicted_boolean_value", pa.bool_()),
    ("predicted_boolean_probability", pa.float32()),
])  # fmt: skip


@dataclass(frozen=True)
class MedsPredictions:
    """The file ``path`` has ``hashed_ids`` if the patients' own are not whole numbers."""

    path: Path
    task: str
    predictions: int
    hashed_ids: bool

    def __str__(self) -> str:
        ids = " MEDS needs numbers as ids, so these are hashes." if self.hashed_ids else ""
        return f"Wrote {self.predictions:,} predictions of {self.task} to {self.path}.{ids}"


def write_meds(
    output: File,
    *,
    run: File | None = None,
    task: str | None = None,
    split: str = "test",
    home: Home = None,
) -> MedsPredictions:
    """Write a binary task's predictions in MEDS's format.

    Args:
        output: The Parquet file.
        run: The folder or name of a run or of an evaluation. By default, the latest run.
        task: By default, its first binary one.
        split: ``test`` or ``validation``.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    require_choice("split", split, ("test", "validation"))
    require_writable(path := Path(output).resolve())
    source = named_evaluation(run, workspace) or open_run(run, home=workspace)
    if path.parent == source.path.resolve() and path.name == PREDICTIONS:
        raise KgtoolError(f"{path} holds the predictions that are read. Name another file.")
    tasks = source.manifest["tasks"]
    binary = [name for name, record in tasks.items() if record["scoring"] == "binary"]
    if not binary:
        raise KgtoolError(
            f"MEDS has a format for binary tasks only, and {source.path.name} has none."
        )
    task = require_choice("binary task", task or binary[0], binary)
    rows = source.predictions
    rows = rows[(rows["task"] == task) & (rows["split"] == split)]
    if "prediction_time" not in rows:
        raise KgtoolError("This run is from an earlier kgtool, and lacks times. Train it again.")
    if rows.empty or rows["prediction_time"].isna().any():
        raise KgtoolError(f"{source.path.name} has no {split} predictions of {task} with a time.")
    hashed_ids = not rows["patient"].str.fullmatch(r"0|-?[1-9][0-9]{0,18}").all() or (
        rows["patient"].map(lambda id_: abs(int(id_)) >= 2**63).any()
    )
    threshold = tasks[task]["thresholds"]["model"] or 0.5
    columns = [
        rows["patient"].map(lambda id_: hashed(id_) // 2 if hashed_ids else int(id_)),
        rows["prediction_time"],
        rows["truth"],
        rows["score"] > threshold,
        rows["score"],
    ]
    table = pd.concat(columns, axis=1, keys=SCHEMA.names).sort_values(SCHEMA.names[:2])
    with replacing(path) as scratch:
        pq.write_table(pa.Table.from_pandas(table, SCHEMA, preserve_index=False), scratch)
    return MedsPredictions(path, task, len(table), bool(hashed_ids))
