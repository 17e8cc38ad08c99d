"""Tiny UMLS, MIMIC and G-BERT files, written from a few rows."""

import csv

import pandas as pd

from kgtool.loaders.umls.rrf import COLUMNS


def atom(cui, name, sab="MSH", code="X", tty="PT", **fields):
    row = {"cui": cui, "str": name, "sab": sab, "code": code, "tty": tty, "lat": "ENG"}
    return row | {"ts": "P", "stt": "PF", "ispref": "Y", "aui": f"A{cui}{sab}{code}"} | fields


def relation(cui1, rel, cui2, rela="", sab="MSH", **fields):
    return {"cui1": cui1, "rel": rel, "cui2": cui2, "rela": rela, "sab": sab} | fields


def rrf(table, rows):
    columns = COLUMNS[table].split()
    filled = ({"suppress": "N"} | row for row in rows)
    return "".join("".join(f"{row.get(c, '')}|" for c in columns) + "\n" for row in filled).encode()


def write_release(folder, atoms, relations=(), **tables):
    folder.mkdir(parents=True, exist_ok=True)
    types = [{"cui": cui, "tui": "T047"} for cui in sorted({row["cui"] for row in atoms})]
    for table, rows in ({"MRCONSO": atoms, "MRREL": relations, "MRSTY": types} | tables).items():
        (folder / f"{table}.RRF").write_bytes(rrf(table, rows))
    return folder


def small_release(folder, *, without=(), extra=()):
    """Heart failure's branch of ICD-9, and metoprolol from its NDC to its class."""
    atoms = [
        atom("C1", "Heart diseases", "ICD9CM", "420-429.99", "HT"),
        atom("C2", "Heart failure", "ICD9CM", "428", "HT"),
        atom("C3", "Congestive heart failure", "ICD9CM", "428.0"),
        atom("C4", "Beta blocking agents, selective", "ATC", "C07AB"),
        atom("C5", "metoprolol", "ATC", "C07AB02", "IN"),
        atom("C5", "metoprolol", "RXNORM", "6918", "IN"),
        atom("C6", "metoprolol 50 MG", "RXNORM", "1", "SCDC"),
        atom("C7", "metoprolol 50 MG Oral Tablet", "RXNORM", "866514", "SCD"),
        atom("C8", "Zed's \"big\", 3';5' β-sign \\"),
        *extra,
    ]
    relations = [
        relation("C1", "CHD", "C2", sab="ICD9CM"),
        relation("C3", "PAR", "C2", sab="ICD9CM"),
        relation("C5", "PAR", "C4", sab="ATC"),
        relation("C5", "RO", "C6", "has_ingredient", "RXNORM"),
        relation("C6", "RO", "C7", "consists_of", "RXNORM"),
        relation("C8", "RO", "C2"),
    ]
    ndcs = [{"cui": "C7", "atn": "NDC", "sab": "RXNORM", "atv": "00378003201"}]
    kept = [row for row in atoms if row["cui"] not in without]
    return write_release(folder, kept, relations, MRSAT=ndcs)


HEADERS = {
    "patients": "subject_id gender dob dod",
    "admissions": "subject_id hadm_id admittime dischtime deathtime admission_type diagnosis",
    "diagnoses_icd": "subject_id hadm_id icd9_code",
    "procedures_icd": "subject_id hadm_id icd9_code",
    "prescriptions": "subject_id hadm_id drug ndc route startdate drug_type",
    "noteevents": "subject_id hadm_id row_id text category chartdate charttime storetime iserror",
    "labevents": "subject_id hadm_id itemid charttime valuenum storetime",
    "d_labitems": "itemid label fluid loinc_code",
    "d_icd_diagnoses": "icd9_code long_title",
}
ROWS = {
    "patients": [(1, "F", "2040-03-01")],
    "admissions": [
        (1, 900, "2101-01-20 08:00:00", "2101-01-25 15:00:00"),
        (1, 100, "2103-06-01 09:30:00", "2103-06-04 12:00:00"),
    ],
    "diagnoses_icd": [(1, 900, "4280"), (1, 100, "42822"), (1, 100, "0389")],
}


def write_table(path, header, rows):
    """Short rows are filled up with empty cells."""
    columns = header.split()
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([*row, *[""] * 9][: len(columns)] for row in rows)])
    return path


def write_files(folder, **texts):
    """A CSV file for each text. Its lines may be indented."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        lines = (line.strip(" ") for line in text.strip("\n ").split("\n"))
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_mimic3(folder, **tables):
    """One patient with two visits, unless ``tables`` gives other rows."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (ROWS | tables).items():
        write_table(folder / f"{name}.csv", HEADERS[name], rows)
    return folder


def write_mimic4(folder, diagnoses=((1, 900, "I509", 10),)):
    write_mimic3(folder)
    write_table(folder / "patients.csv", "subject_id anchor_age anchor_year", [(1, 89, 2101)])
    write_table(folder / "diagnoses_icd.csv", "subject_id hadm_id icd_code icd_version", diagnoses)
    return folder


def write_gbert(folder, single=()):
    """Patient 1 trains, 2 validates and 3 tests. Visit 20 comes before visit 10 in the file."""
    visits = [
        (1, 20, ["4280", "0389"], ["C07A", "N02B"]),
        (1, 10, ["4019"], ["C07A"]),
        (2, 30, ["V4582"], ["N02B"]),
        (3, 40, ["E8798"], ["N02B"]),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in {"multi": visits, "single": single}.items():
        frame = pd.DataFrame(rows, columns=["SUBJECT_ID", "HADM_ID", "ICD9_CODE", "ATC4"])
        if rows:
            frame.to_pickle(folder / f"data-{name}-visit.pkl")
    lists = {"train-id": "1", "eval-id": "2", "test-id": "3", "rx-vocab-multi": "N02B\nC07A\nA01A"}
    for name, text in lists.items():
        (folder / f"{name}.txt").write_text(f"{text}\n")
    return folder
