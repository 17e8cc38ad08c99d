"""The G-BERT medication benchmark, with its split and labels."""

from pathlib import Path

import pyarrow as pa

from kgtool.errors import KgtoolError
from kgtool.loaders.checks import check_codes
from kgtool.loaders.contract import describe_stays, start_tables
from kgtool.loaders.files.folders import Download, open_download
from kgtool.loaders.files.pickles import read_frame
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged
from kgtool.text_files import read_text

_SPLITS = {"train": "train-id.txt", "validation": "eval-id.txt", "test": "test-id.txt"}
_COLUMNS = ["SUBJECT_ID", "HADM_ID", "ICD9_CODE", "ATC4"]


def read_gbert(staged: Staged, path: Path, *, admissions: Path | None = None) -> None:
    """Stage the benchmark at ``path``. Visits keep its order, unless ``admissions`` dates them."""
    start_tables(staged, "gbert")
    with open_download(staged, path) as download:
        _read_benchmark(staged, download, admissions)


def _read_benchmark(staged: Staged, download: Download, admissions: Path | None) -> None:
    def needed(name: str) -> Path:
        if file := download.file(name):
            return file
        raise KgtoolError(
            f"{download.path} has no {name}. Give the G-Bert repository or its data folder."
        )

    multi = needed("data-multi-visit.pkl")
    single = download.file("data-single-visit.pkl")
    pickles = [multi, single] if single else [multi]
    staged.sql.register("frames", pa.concat_tables(_rows(file) for file in pickles))
    split = [(id_, name) for name, file in _SPLITS.items() for id_ in _words(needed(file))]
    staged.lookup("id_files", "id split", split)
    labels = sorted(set(_words(needed("rx-vocab-multi.txt"))))
    _read_times(staged, admissions)
    staged.run("gbert/benchmark")
    _check(staged, multi, admissions)
    for file in pickles:
        staged.count(file.stem, f"(FROM visit_rows WHERE file = '{file.name.lower()}')")
    describe_stays(staged)
    staged.sql.execute(
        "INSERT INTO codes SELECT 'ATC:' || code, 'ATC', code, code FROM unnest(?) t(code)",
        [labels],
    )
    staged.properties = {"labels": labels, "order": "time" if admissions else "file"}
    if not admissions:
        staged.notices.append(
            "Visits are in the file's order, which is not time order; see --admissions."
        )


def _words(path: Path) -> list[str]:
    if words := read_text(path).split():
        return words
    raise KgtoolError(f"{path} is empty. Download it again.")


def _rows(path: Path) -> pa.Table:
    frame = read_frame(path)
    lists = pa.list_(pa.string())
    try:
        patients, visits, diagnoses, drugs = (frame[column] for column in _COLUMNS)
        return pa.table({
            "file": pa.array([path.name.lower()] * len(frame), pa.string()),
            "place": pa.array(range(len(frame)), pa.int64()),
            "patient": pa.array(map(str, patients), pa.string()),
            "id": pa.array(map(str, visits), pa.string()),
            "diagnoses": pa.array(map(list, diagnoses), lists),
            "drugs": pa.array(map(list, drugs), lists),
        })  # fmt: skip
    except (KeyError, TypeError, pa.ArrowInvalid):
        raise KgtoolError(
            f"{path} needs the columns {', '.join(_COLUMNS)}, as published."
        ) from None


def _read_times(staged: Staged, admissions: Path | None) -> None:
    if admissions is None:
        columns = "hadm_id TEXT, admittime TIMESTAMP, dischtime TIMESTAMP"
        staged.sql.execute(f"CREATE TABLE admission_file ({columns})")
    elif admissions.is_file():
        staged.files.append(admissions)
        Table(staged, admissions, "hadm_id").read(
            "admission_file", {"hadm_id": "digits", "admittime": "time", "dischtime": "time"}
        )
    else:
        raise KgtoolError(f"{admissions} is not a file. Give MIMIC-III's ADMISSIONS table.")


def _check(staged: Staged, multi: Path, admissions: Path | None) -> None:
    check_codes(staged, multi, "ICD9CM", "diagnosis_rows")
    faults = {
        "FROM diagnosis_rows WHERE NOT well_formed(system, code)": "malformed diagnosis codes",
        "FROM order_rows WHERE atc !~ '[A-Z]\\d\\d[A-Z]'": "malformed ATC codes",
        "FROM people WHERE split IS NULL": "patients in none of the three id files",
        "SELECT id FROM people GROUP BY id HAVING count(*) > 1": "patients in two id files",
        "SELECT id FROM stays GROUP BY id HAVING count(*) > 1": "visits with more than one row",
    }
    for query, fault in faults.items():
        if count := staged.size(f"({query})"):
            raise KgtoolError(f"{multi.parent} has {count:,} {fault}. Download it again.")
    if admissions and (count := staged.size("(FROM stays WHERE admitted IS NULL)")):
        raise KgtoolError(
            f"{admissions} lacks the times of {count:,} of the benchmark's visits. "
            "Give the ADMISSIONS table of the full MIMIC-III."
        )
