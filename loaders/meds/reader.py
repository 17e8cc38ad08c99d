"""A MEDS dataset: one stream of coded events, from which patients and stays are put together."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.contract import (
    add_events,
    add_patients,
    add_visits,
    describe_visits,
    start_tables,
)
from kgtool.loaders.files.folders import Download, open_download
from kgtool.loaders.files.tables import Table
from kgtool.loaders.meds.patterns import BUILT_IN, Pattern, meaning, read_patterns
from kgtool.loaders.staging import Staged

_UNMATCHED = r"""SELECT regexp_replace(code, '^(\w+)/.*', '\1')[:40] AS start, count(*)
    FROM meds_rows WHERE kind IS NULL AND code IS NOT NULL
    GROUP BY start ORDER BY 2 DESC, 1 LIMIT 5"""


def read_meds(staged: Staged, path: Path, *, patterns: Path | None = None) -> None:
    """Stage the dataset at ``path``. The table of ``patterns`` goes before the built-in ones."""
    start_tables(staged, "meds")
    rules = read_patterns(staged, patterns) if patterns else []
    rules += read_patterns(staged, BUILT_IN)
    with open_download(staged, path) as download:
        table = _read_data(staged, download)
        _read_meanings(staged, download, rules)
        _read_splits(staged, download)
        staged.run("meds/rows")
        add_patients(staged, None, "FROM meds_patients", table.path, "subject_id")
        staged.count("facts of patients", "fact_rows")
        add_visits(staged, None, "FROM meds_visits", table.path, "visit")
        staged.count("admissions and discharges", "stay_rows")
        staged.run("meds/events")
        add_events(staged, "other events", "FROM meds_events", table.path)
    if unmatched := staged.sql.execute(_UNMATCHED).fetchall():
        listed = ", ".join(f"{start} {count:,}" for start, count in unmatched)
        staged.notices.append(f"Commonest codes without a pattern: {listed}. See --patterns.")
    describe_visits(staged, path)


def _read_data(staged: Staged, download: Download) -> Table:
    """A folder with only one table, or that file alone, may stand for the folder ``data``."""
    shards = download.matching(r"/data/.+\.parquet")
    if not shards:
        shards = download.matching(r"^/([^/]+\.parquet|\.)")
    if not shards:
        raise KgtoolError(
            f"{download.path} has no Parquet file under data/. Give a MEDS dataset's folder."
        )
    table = Table(staged, shards, "code")
    table.rename("patient_id", "subject_id")
    table.rename("value", "numeric_value")
    table.rename("end", "end_time")
    table.rename(table.first_of("hadm_id", "visit_id", "visit_occurrence_id") or "", "visit")
    table.read(
        "data_file",
        {"subject_id": "key", "time": "time", "code": "name"},
        numeric_value="number",
        visit="key",
        end_time="time",
    )
    return table


def _read_meanings(staged: Staged, download: Download, rules: list[Pattern]) -> None:
    """Make the table ``meanings``. A code that no pattern fits may have a parent that one does."""
    described = {}
    if paths := download.matching(r"/metadata/codes\.parquet"):
        table = Table(staged, paths, "code")
        table.read("code_file", {"code": "name"}, description="verbatim", parent_codes="verbatim")
        query = """SELECT code, left(description, 300), try_cast(parent_codes AS TEXT[])
            FROM code_file ORDER BY ALL"""
        described = {code: rest for code, *rest in staged.sql.execute(query).fetchall()}
    rows = []
    for code in staged.column("SELECT DISTINCT code FROM data_file WHERE code IS NOT NULL"):
        name, parents = described.get(code, (None, None))
        rows.append((code, name, *meaning(rules, [code, *filter(None, parents or ())])))
    staged.lookup("meanings", "code name kind system cell", rows)


def _read_splits(staged: Staged, download: Download) -> None:
    if paths := download.matching(r"/metadata/subject_splits\.parquet"):
        table = Table(staged, paths, "split")
        table.rename("patient_id", "subject_id")
        table.read("split_file", {"subject_id": "key", "split": "text"})
        others = "lower(split) NOT IN ('train', 'tuning', 'held_out')"
        for split in staged.column(f"SELECT split FROM split_file WHERE {others} LIMIT 1"):
            raise KgtoolError(
                f"{table.path} has the split {split}. Use train, tuning and held_out, or move the "
                "file away."
            )
    else:
        staged.sql.execute("CREATE TABLE split_file (subject_id TEXT, split TEXT)")
