"""A dataset's visits, and the codes and concepts that they use, read through Cypher."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.ragged import Array, as_lists, list_sizes, owners

UNKNOWN_TIME = 2**40  # later than any real time, so that it sorts last
_TIME, _NUMBERS = pa.timestamp("s"), pa.list_(pa.int64())
_ROW = pa.schema({
    "patient": pa.string(), "visit": pa.string(), "position": pa.int32(), "split": pa.string(),
    "sex": pa.string(), "age": pa.float32(), "admitted": _TIME, "discharged": _TIME, "death": _TIME,
    "died": pa.bool_(), "flags": pa.list_(pa.string()), "diagnoses": _NUMBERS, "drugs": _NUMBERS,
    "drug_times": _NUMBERS, "coded_orders": _NUMBERS, "concepts": _NUMBERS,
    "negated": pa.list_(pa.bool_()), "concept_times": _NUMBERS,
})  # fmt: skip


@dataclass(frozen=True)
class Records:
    """``visits`` name their codes and concepts by key, which indexes the other two tables.

    ``tree`` holds the codes in use and their ancestors: name, parents, cui and concept_name.
    ``orders`` counts the drug orders that are ``coded``, and those of them that are ``mapped``.
    """

    visits: pa.Table
    tree: pd.DataFrame
    concepts: pd.DataFrame
    orders: dict[str, int]


def read_records(
    db: Database,
    dataset: str,
    *,
    with_notes: bool,
    with_reasons: bool,
    patients: list[str] | None = None,
    more_codes: list[str] | None = None,
) -> Records:
    """Of the given patients or of all. The tree also covers the keys in ``more_codes``."""
    if patients is None:
        patients = [id_ for (id_,) in db.stream(statement("export/patients"), dataset=dataset)]
    whose = {"dataset": dataset, "patients": patients}
    rows = db.stream(
        statement("export/visits"), **whose, with_notes=with_notes, unknown=UNKNOWN_TIME
    )
    raw = _table(tqdm(rows, "Reading", unit=" visits", disable=None, leave=False))
    raw = raw.sort_by([("patient", "ascending"), ("position", "ascending")])
    diagnoses = _items(raw, id="diagnoses")
    orders = _items(raw, drug="drugs", time="drug_times", coded="coded_orders")
    mentions = _items(raw, id="concepts", time="concept_times", negated="negated")

    classes = _frame(db, "drug_classes", ["drug", "id"]).astype(np.int64)
    drugs = orders.merge(classes).groupby(["visit", "id"], as_index=False).agg(time=("time", "min"))
    used = np.union1d(diagnoses["id"], drugs["id"]).tolist()
    used += _frame(db, "code_ids", ["id"], keys=more_codes or [])["id"].tolist()
    tree = _frame(
        db, "code_trees", ["id", "key", "name", "parents", "cui", "concept_name"], codes=used
    )
    concepts = _frame(
        db, "concepts", ["id", "key", "name"], concepts=mentions["id"].unique().tolist()
    )

    lists = {
        **_lists(len(raw), diagnoses.drop_duplicates(), tree, key="diagnoses"),
        **_lists(len(raw), drugs, tree, key="drugs", time="drug_times"),
        **_lists(
            len(raw), mentions, concepts, key="concepts", time="concept_times", negated="negated"
        ),
    }
    visits = raw.drop_columns([*lists, "coded_orders"])
    for name, column in lists.items():
        visits = visits.append_column(name, column)
    if with_reasons:
        visits = visits.append_column("drug_reasons", _drug_reasons(db, whose, visits))
    mapped = orders["coded"][orders["drug"].isin(classes["drug"])]
    counts = {"coded": int(orders["coded"].sum()), "mapped": int(mapped.sum())}
    return Records(visits, tree.set_index("key"), concepts.set_index("key"), counts)


def _drug_reasons(db: Database, whose: dict[str, Any], visits: pa.Table) -> pa.Array:
    """For each of a visit's drugs, those of its diagnoses that the drug was given for."""
    reasons = defaultdict[tuple[str, str], list[str]](list)
    for visit, drug, reason in db.stream(statement("export/reasons"), **whose):
        reasons[visit, drug].append(reason)
    rows = zip(visits["visit"].to_pylist(), visits["drugs"].to_pylist(), strict=True)
    lists = [[sorted(reasons.get((visit, drug), ())) for drug in drugs] for visit, drugs in rows]
    return pa.array(lists, pa.list_(pa.list_(pa.string())))


def _table(rows: Iterable[tuple[Any, ...]]) -> pa.Table:
    """Convert a few thousand rows at a time: Python's integers take five times Arrow's memory."""
    stream, batches = iter(rows), []
    while chunk := list(islice(stream, 2000)):
        batches.append(pa.record_batch(list(zip(*chunk, strict=True)), schema=_ROW))
    return pa.Table.from_batches(batches, _ROW)


def _frame(db: Database, query: str, columns: list[str], **parameters: Any) -> pd.DataFrame:
    rows = db.stream(statement(f"export/{query}"), **parameters)
    return pd.DataFrame([tuple(row) for row in rows], columns=columns)


def _items(raw: pa.Table, **columns: str) -> pd.DataFrame:
    """Parallel list columns as one row per item, with the row of its visit."""
    flat = {name: np.asarray(pc.list_flatten(raw[column])) for name, column in columns.items()}
    sizes = list_sizes(raw[next(iter(columns.values()))])
    return pd.DataFrame({"visit": owners(sizes), **flat}, copy=False)


def _lists(
    visits: int, items: pd.DataFrame, vocabulary: pd.DataFrame, **names: str
) -> dict[str, pa.Array]:
    """Items as list columns, ordered by time and then by key, whatever order Neo4j sent."""
    vocabulary = vocabulary.sort_values("key")
    values: dict[str, Array] = {name: items[name].to_numpy() for name in items.columns}
    values["key"] = pd.Index(vocabulary["id"]).get_indexer(pd.Index(items["id"]))
    order_by = [name for name in ("visit", "time", "key", "negated") if name in values]
    table = pa.table({name: values[name] for name in order_by})
    table = table.sort_by([(name, "ascending") for name in order_by]).combine_chunks()
    sizes = np.bincount(values["visit"], minlength=visits)
    lists = {}
    for name, column in names.items():
        flat = table[name].combine_chunks()
        if name == "key":
            flat = pa.array(vocabulary["key"].tolist(), pa.string()).take(flat)
        elif name == "time":
            flat = pc.if_else(pc.equal(flat, UNKNOWN_TIME), None, flat).cast(_TIME)
        lists[column] = as_lists(sizes, flat)
    return lists
