"""The usual ways in and out of Neo4j, which kgtool's loads and export are compared with.

In: pandas, then ``UNWIND … MERGE`` on indexed keys, 10,000 rows a transaction. Out: one record for
each edge. They build the same nodes and edges as kgtool, less the code trees and drug classes, and
they check nothing.
"""

import csv
from pathlib import Path

import pandas as pd

from kgtool.database import Database
from kgtool.loaders.umls.rrf import COLUMNS
from kgtool.notes.mentions import Found
from kgtool.notes.workers import NoteBatch

BATCH = 10_000
_VISIT = "Visit {dataset: $dataset, id: row.%s}"
_CONCEPT = "Concept {cui: row.%s}"
_CODE = "Code {system: row.system, code: row.code}"
_DRUG = "Drug {dataset: $dataset, id: row.drug}"


def load_umls(db: Database, release: Path) -> None:
    atoms = _rrf(release, "MRCONSO", "cui lat sab str suppress")
    atoms = atoms[(atoms["lat"] == "ENG") & (atoms["suppress"] == "N")]
    names = _sets(atoms, ["cui", "str"], "sab").map(",".join).reset_index()
    concepts = pd.DataFrame({
        "name": atoms.groupby("cui")["str"].first(),
        "sources": _sets(atoms, ["cui"], "sab"),
        "synonyms": _lists(names, ["cui"], "str"),
        "synonym_sources": _lists(names, ["cui"], "sab"),
    })  # fmt: skip
    concepts["types"] = _sets(_rrf(release, "MRSTY", "cui tui"), ["cui"], "tui")
    concepts["definition"] = _rrf(release, "MRDEF", "cui def").groupby("cui")["def"].first()
    _nodes(db, _CONCEPT % "cui", concepts.reset_index())

    rows = _rrf(release, "MRREL", "cui1 rel cui2 rela sab")
    # One of each two mirrored rows.
    rows = rows[(rows["rel"] == "CHD") | ((rows["rel"] != "PAR") & (rows["cui1"] < rows["cui2"]))]
    facts = _sets(rows, ["cui2", "cui1", "rel", "rela"], "sab").rename("sources").reset_index()
    ends, isa = (_CONCEPT % "cui2", _CONCEPT % "cui1"), facts["rel"] == "CHD"
    _edges(db, ends, "ISA", "e.sources = row.sources", facts[isa])
    related = "RELATED {rel: row.rel, rela: row.rela}"
    _edges(db, ends, related, "e.sources = row.sources", facts[~isa])


def load_mimic(db: Database, folder: Path, dataset: str) -> None:
    own = {"dataset": dataset}
    patient, visit = "Patient {dataset: $dataset, id: row.subject_id}", _VISIT % "hadm_id"
    _nodes(db, patient, _csv(folder, "patients")[["subject_id", "gender", "dod"]], **own)
    stays = _csv(folder, "admissions").sort_values("admittime")
    stays = stays[["subject_id", "hadm_id", "admittime", "dischtime", "admission_type"]]
    _nodes(db, visit, stays, **own)
    _edges(db, (patient, visit), "HAD_VISIT", "", stays[["subject_id", "hadm_id"]], **own)
    stays["next"] = stays.groupby("subject_id")["hadm_id"].shift(-1)
    _edges(db, (visit, _VISIT % "next"), "NEXT", "", stays[["hadm_id", "next"]].dropna(), **own)

    for table, kind in {"diagnoses_icd": "DIAGNOSED", "procedures_icd": "UNDERWENT"}.items():
        rows = _csv(folder, table).rename(columns={"icd9_code": "code", "icd_code": "code"})
        rows["system"] = table + rows.get("icd_version", "9")
        _nodes(db, _CODE, rows[["system", "code"]].drop_duplicates())
        rows = rows[["hadm_id", "system", "code", "seq_num"]]
        _edges(db, (visit, _CODE), kind, "e.rank = toInteger(row.seq_num)", rows, **own)

    orders = _csv(folder, "prescriptions").rename(columns={"startdate": "starttime"})
    orders = orders.assign(name=orders["drug"], drug=orders["ndc"] + orders["drug"])
    _nodes(db, _DRUG, orders[["drug", "name", "ndc", "route"]].drop_duplicates("drug"), **own)
    rows = orders.groupby(["hadm_id", "drug"], as_index=False)["starttime"].agg(["min", "size"])
    facts = "e.start = localdatetime(replace(row.min, ' ', 'T')), e.orders = row.size"
    _edges(db, (visit, _DRUG), "PRESCRIBED", facts, rows, **own)


def load_notes(db: Database, folder: Path, dataset: str) -> None:
    notes = _csv(folder, "noteevents")[["row_id", "hadm_id", "category", "charttime", "text"]]
    note = "Note {dataset: $dataset, id: row.row_id}"
    _nodes(db, note, notes, dataset=dataset)
    pairs = notes[["row_id", "hadm_id"]]
    _edges(db, (_VISIT % "hadm_id", note), "HAS_NOTE", "", pairs, dataset=dataset)


def load_mentions(
    db: Database, notes: pd.DataFrame, found: list[tuple[NoteBatch, list[Found]]], dataset: str
) -> None:
    """``notes`` has the node by which ``found`` knows each note, its row_id, hadm_id and time."""
    nodes = [note for batch, _ in found for visit in batch.visits.values() for note in visit]
    rows = pd.DataFrame([note for _, batch in found for note in batch], nodes)
    rows = rows.join(notes.set_index("node"))
    note = "Note {dataset: $dataset, id: row.row_id}"
    _nodes(db, note, rows[["row_id", *Found._fields]], dataset=dataset)
    rows = rows[["hadm_id", "time", "cuis", "cues"]].explode(["cuis", "cues"]).dropna()
    rows["negated"] = rows["cues"] != ""
    rows = rows.groupby(["hadm_id", "cuis", "negated"], as_index=False)["time"].first()
    ends, kind = (_VISIT % "hadm_id", _CONCEPT % "cuis"), "MENTIONS {negated: row.negated}"
    _edges(db, ends, kind, "e.first = localdatetime(row.time)", rows, dataset=dataset)


def read_rows(db: Database, dataset: str, graph: str) -> list[pd.DataFrame]:
    """What an export is made from, one record for each edge. Nothing is built or saved."""

    def read(text: str, **parameters: object) -> pd.DataFrame:
        return pd.DataFrame(map(tuple, db.stream(text, dataset=dataset, **parameters)))

    visits = "MATCH (p:Patient {dataset: $dataset})-[:HAD_VISIT]->(v)"
    tables = [
        read(f"{visits} RETURN p.id, v.id, v.admitted, v.discharged, v.died, v.age"),
        read(f"{visits}-[:DIAGNOSED]->(c) RETURN v.id, c.system, c.code"),
        read(f"{visits}-[e:PRESCRIBED]->()-[:CLASSIFIED_AS]->(c) RETURN v.id, c.code, e.start"),
        read("MATCH (c:Code)-[:CHILD_OF]->(p) RETURN c.system, c.code, p.code"),
    ]
    if graph == "icd-atc-co":
        pairs = f"""{visits} WITH COLLECT {{
              MATCH (v)-[:DIAGNOSED]->(c) RETURN c
              UNION MATCH (v)-[:PRESCRIBED]->()-[:CLASSIFIED_AS]->(c) RETURN c
            }} AS codes
            UNWIND codes AS a UNWIND codes AS b WITH a, b, count(*) AS visits WHERE a <> b
            RETURN a.code, b.code, visits"""
        return [*tables, read(pairs)]
    mentions = read(f"{visits}-[e:MENTIONS]->(c) RETURN v.id, c.cui, e.negated, e.first")
    relations = """UNWIND $cuis AS cui MATCH (:Concept {cui: cui})-[e]->(other:Concept)
        RETURN cui, other.cui, e.sources"""
    return [*tables, mentions, read(relations, cuis=list(mentions[1].unique()))]


def _rrf(release: Path, table: str, columns: str) -> pd.DataFrame:
    return pd.read_csv(
        release / "META" / f"{table}.RRF",
        sep="|",
        names=[*COLUMNS[table].split(), "end"],
        usecols=columns.split(),
        dtype=str,
        quoting=csv.QUOTE_NONE,
        keep_default_na=False,
    )


def _csv(folder: Path, table: str) -> pd.DataFrame:
    (path,) = (file for file in folder.rglob("*") if file.name.lower() == f"{table}.csv.gz")
    return pd.read_csv(path, dtype=str).rename(columns=str.lower)


def _lists(rows: pd.DataFrame, keys: list[str], column: str) -> "pd.Series[object]":
    """As ``groupby(keys)[column].agg(list)``, which is many times slower."""
    groups: dict[object, list[str]] = {}
    names = zip(*(rows[key].tolist() for key in keys), strict=True)
    for name, value in zip(names, rows[column].tolist(), strict=True):
        groups.setdefault(name if len(keys) > 1 else name[0], []).append(value)
    return pd.Series(groups, name=column).rename_axis(keys)


def _sets(rows: pd.DataFrame, keys: list[str], column: str) -> "pd.Series[object]":
    return _lists(rows.drop_duplicates([*keys, column]), keys, column)


def _nodes(db: Database, pattern: str, rows: pd.DataFrame, **parameters: str) -> None:
    _send(db, f"MERGE (n:{pattern}) SET n += row", rows, parameters)


def _edges(
    db: Database, ends: tuple[str, str], kind: str, facts: str, rows: pd.DataFrame, **own: str
) -> None:
    text = f"MATCH (a:{ends[0]}) MATCH (b:{ends[1]}) MERGE (a)-[e:{kind}]->(b)"
    _send(db, f"{text} SET {facts}" if facts else text, rows, own)


def _send(db: Database, text: str, rows: pd.DataFrame, parameters: dict[str, str]) -> None:
    """Straight through the driver, so that none of kgtool's checks slows the baseline."""
    rows = rows.astype(object).where(rows.notna(), None)
    for start in range(0, len(rows), BATCH):
        batch = rows.iloc[start : start + BATCH].to_dict("records")
        db._driver.execute_query(f"UNWIND $rows AS row {text}", rows=batch, **parameters)
