"""A dataset's visits, and the codes and concepts that they use, read through Cypher."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.modalities import MODALITIES
from kgtool.parallel import in_threads
from kgtool.ragged import Array, as_lists, from_rows, in_parts, list_sizes, owners

UNKNOWN_TIME = 2**40  # later than any real time, so that it sorts last
_TIME = pa.timestamp("s")
_NUMBERS = pa.list_(pa.int64())
_FACTS = {
    "patient": pa.string(), "visit": pa.string(), "position": pa.int32(), "split": pa.string(),
    "sex": pa.string(), "age": pa.float32(), "admitted": _TIME, "discharged": _TIME, "death": _TIME,
    "died": pa.bool_(), "flags": pa.list_(pa.string()), "site": pa.string(),
}  # fmt: skip
_DIRECT = [modality for modality in MODALITIES.values() if modality.direct]
_ROW = pa.schema({
    **_FACTS, "drugs": _NUMBERS, "drug_times": _NUMBERS, "coded_orders": _NUMBERS,
    "concepts": pa.list_(_NUMBERS), "concept_times": _NUMBERS,
    "labs": _NUMBERS, "lab_times": _NUMBERS, "lab_values": pa.list_(pa.list_(pa.float64())),
    "lab_seconds": pa.list_(_NUMBERS),
    **{column: _NUMBERS for modality in _DIRECT for column in (modality.column, modality.times)},
})  # fmt: skip


@dataclass(frozen=True)
class Records:
    """``visits`` name their codes and concepts by key, which indexes the other two tables.

    ``tree`` holds the codes in use, those that their relations lead to, and the ancestors of both:
    name, parents, related, cui and concept_name. Labs are their tests, with NaN for no value.
    ``orders`` counts the drug orders that are ``coded``, and those of them that are ``mapped``. An
    export adds whether they have ``dates_only``.
    """

    visits: pa.Table
    tree: pd.DataFrame
    concepts: pd.DataFrame
    orders: dict[str, int]


def read_records(
    db: Database,
    dataset: str,
    modalities: Collection[str],
    *,
    with_reasons: bool,
    patients: list[str] | None = None,
) -> Records:
    """Read visits from the graph.

    Args:
        db: The graph.
        dataset: Whose visits.
        modalities: Those to read beside the drugs. The others stay empty.
        with_reasons: Also read what each drug was given for.
        patients: Their ids. By default, all.
    """
    whose: dict[str, Any] = {"dataset": dataset, "patients": patients or all_patients(db, dataset)}
    raw = _read_visits(db, **whose, modalities=modalities)
    direct = {each: _earliest(_items(raw, id=each.column, time=each.times)) for each in _DIRECT}
    labs = _lab_results(raw)
    orders = _items(raw, drug="drugs", time="drug_times", coded="coded_orders")
    mentions = _mentions(raw)

    classes = _frame(db, "drug_classes", ["drug", "id"]).astype(np.int64)
    drugs = _earliest(orders.merge(classes))
    tree = _code_tree(db, np.concatenate([each["id"] for each in (drugs, labs, *direct.values())]))
    mentioned = mentions["id"].unique().tolist()
    concepts = _frame(db, "concepts", ["id", "key", "name"], concepts=mentioned)

    count = len(raw)
    lists: dict[str, pa.Array] = {}
    for modality, items in direct.items():
        lists |= _lists(count, items, tree, key=modality.column, time=modality.times)
    lists |= _lists(count, labs, tree, key="labs", time="lab_times", value="lab_values")
    lists |= _lists(count, drugs, tree, key="drugs", time="drug_times")
    names = {"key": "concepts", "time": "concept_times", "negated": "negated"}
    lists |= _lists(count, mentions, concepts, **names)
    visits = raw.select(list(_FACTS)).append_column("entry", pa.nulls(count, _TIME))
    for name, column in lists.items():
        visits = visits.append_column(name, column)
    if with_reasons:
        visits = visits.append_column("drug_reasons", _drug_reasons(db, whose, visits))
        visits = visits.append_column("implied", _implied(db, whose, visits))
    mapped = orders["coded"][orders["drug"].isin(classes["drug"])]
    counts = {"coded": int(orders["coded"].sum()), "mapped": int(mapped.sum())}
    return Records(visits, tree.set_index("key"), concepts.set_index("key"), counts)


def all_patients(db: Database, dataset: str) -> list[str]:
    """The ids of those in the ``dataset`` that have a visit."""
    return db.collected(statement("export/patients"), dataset=dataset)


def has_relationship(db: Database, dataset: str, relationship: str) -> bool:
    """Whether any visit of ``dataset`` in ``db`` has an edge of the type ``relationship``."""
    text = statement("export/has_relationship", type=relationship)
    return bool(db.read(text, dataset=dataset)[0]["found"])


def has_unread_notes(db: Database, dataset: str, loads: Collection[str]) -> bool:
    """Whether the notes of ``dataset`` in ``db``, which has these ``loads``, need an extraction."""
    text = statement("export/unread_notes")
    return "notes" not in loads or bool(db.read(text, dataset=dataset)[0]["found"])


def changed_patients(db: Database, dataset: str, patients: list[str], known: pa.Table) -> list[str]:
    """Those of the ``patients`` of ``dataset`` who have a visit that is not among the ``known``."""
    have = set(known["visit"].to_pylist())

    def read(part: list[str]) -> list[str]:
        rows = db.collected(statement("export/visit_ids"), dataset=dataset, patients=part)
        return [patient for patient, visits in rows if not have.issuperset(visits)]

    return sorted(id_ for ids in in_threads(read, in_parts(patients, 5_000)) for id_ in ids)


def lacking_parts(visits: pa.Table) -> dict[str, set[str]]:
    """For each flag such as ``orders-not-loaded``, the ids of the ``visits`` that have it."""
    flags = pc.list_flatten(visits["flags"]).to_pylist()
    rows = owners(list_sizes(visits["flags"]))
    found = defaultdict[str, set[str]](set)
    for flag, visit in zip(flags, visits["visit"].take(rows).to_pylist(), strict=True):
        if flag.endswith("-not-loaded"):
            found[flag].add(visit)
    return dict(sorted(found.items()))


def _drug_reasons(db: Database, whose: dict[str, Any], visits: pa.Table) -> pa.Array:
    """For each of a visit's drugs, those of its diagnoses that the drug was given for."""
    reasons = defaultdict[tuple[str, str], list[str]](list)
    for visit, drug, reason in db.stream(statement("export/reasons"), **whose):
        reasons[visit, drug].append(reason)
    rows = zip(visits["visit"].to_pylist(), visits["drugs"].to_pylist(), strict=True)
    lists = [[sorted(reasons.get((visit, drug), ())) for drug in drugs] for visit, drugs in rows]
    return pa.array(lists, pa.list_(pa.list_(pa.string())))


def _implied(db: Database, whose: dict[str, Any], visits: pa.Table) -> pa.Array:
    """For each of a visit's diagnoses, whether it is known only as a treatment's reason."""
    implied = set(map(tuple, db.stream(statement("export/implied_diagnoses"), **whose)))
    rows = zip(visits["visit"].to_pylist(), visits["diagnoses"].to_pylist(), strict=True)
    lists = [[(visit, key) in implied for key in diagnoses] for visit, diagnoses in rows]
    return pa.array(lists, pa.list_(pa.bool_()))


def _read_visits(
    db: Database, dataset: str, patients: list[str], modalities: Collection[str]
) -> pa.Table:
    direct = "".join(
        statement(
            "export/direct_codes",
            name=each.name,
            type=each.relationship,
            column=each.column,
            times=each.times,
        )
        for each in _DIRECT
    )
    columns = ", ".join(f"{each.column}, {each.times}" for each in _DIRECT)
    text = statement("export/visits", direct_codes=direct, direct_columns=columns)
    is_dense = "notes" in modalities or has_relationship(db, dataset, "MEASURED")
    own = {"read": list(modalities), "unknown": UNKNOWN_TIME}

    def read(part: list[str]) -> pa.RecordBatch:
        rows = db.collected(text, dataset=dataset, patients=part, **own)
        return from_rows(rows, _ROW).sort_by([("patient", "ascending"), ("position", "ascending")])

    parts = in_parts(sorted(patients), 100 if is_dense else 1_000)
    batches = in_threads(read, tqdm(parts, "Reading visits", disable=None, leave=False))
    return pa.Table.from_batches(batches, _ROW)


def _frame(db: Database, query: str, columns: list[str], **parameters: Any) -> pd.DataFrame:
    return pd.DataFrame(db.collected(statement(f"export/{query}"), **parameters), columns=columns)


def _code_tree(db: Database, used: Array) -> pd.DataFrame:
    columns = ["id", "key", "name", "parents", "cui", "concept_name", "related"]
    tree = _frame(db, "code_trees", columns, codes=np.unique(used).tolist())
    if further := sorted({id_ for ids in tree["related"] for id_ in ids}.difference(tree["id"])):
        tree = pd.concat([tree, _frame(db, "code_trees", columns, codes=further)])
        tree = tree.drop_duplicates("id")
    keys = dict(zip(tree["id"], tree["key"], strict=True))
    related = [sorted(keys[id_] for id_ in ids if id_ in keys) for ids in tree["related"]]
    return tree.assign(related=pd.Series(related, tree.index, object))


def _earliest(items: pd.DataFrame) -> pd.DataFrame:
    return items.groupby(["visit", "id"], as_index=False).agg(time=("time", "min"))


def _lab_results(raw: pa.Table) -> pd.DataFrame:
    """A row per value, and one without a value for a test whose first result had none."""
    tests = _items(raw, id="labs", time="lab_times")
    values = pc.list_flatten(raw["lab_values"])
    test = owners(list_sizes(values))
    seconds = np.asarray(pc.list_flatten(raw["lab_seconds"], recursive=True))
    results = tests.iloc[test].assign(value=np.asarray(pc.list_flatten(values)))
    results["time"] += seconds
    has_first_value = np.bincount(test[seconds == 0], minlength=len(tests)) > 0
    return pd.concat([results, tests[~has_first_value].assign(value=np.nan)], ignore_index=True)


def _items(raw: pa.Table, **columns: str) -> pd.DataFrame:
    """Parallel list columns as one row per item, with the row of its visit."""
    flat = {name: np.asarray(pc.list_flatten(raw[column])) for name, column in columns.items()}
    sizes = list_sizes(raw[next(iter(columns.values()))])
    return pd.DataFrame({"visit": owners(sizes), **flat}, copy=False)


def _mentions(raw: pa.Table) -> pd.DataFrame:
    """A row per mention. Neo4j sends them grouped by time, and a negated one as -1 - id."""
    times = _items(raw, time="concept_times")
    groups = pc.list_flatten(raw["concepts"])
    sizes = list_sizes(groups)
    signed = np.asarray(pc.list_flatten(groups))
    columns = {name: np.repeat(times[name].to_numpy(), sizes) for name in times.columns}
    columns |= {"id": np.where(signed < 0, ~signed, signed), "negated": signed < 0}
    return pd.DataFrame(columns, copy=False)


def _lists(
    visits: int, items: pd.DataFrame, vocabulary: pd.DataFrame, **names: str
) -> dict[str, pa.Array]:
    """Items as list columns, ordered by time and then by key, whatever order Neo4j sent."""
    vocabulary = vocabulary.sort_values("key")
    values: dict[str, Array] = {name: items[name].to_numpy() for name in items.columns}
    values["key"] = pd.Index(vocabulary["id"]).get_indexer(pd.Index(items["id"]))
    precedence = "visit", "time", "key", "negated"
    order = _order([values[name] for name in precedence if name in values])
    sizes = np.bincount(values["visit"], minlength=visits)
    lists = {}
    for name, column in names.items():
        flat = values[name][order]
        if name == "key":
            flat = pa.array(vocabulary["key"].tolist(), pa.string()).take(flat)
        elif name == "time":
            flat = pa.array(flat, _TIME, mask=flat == UNKNOWN_TIME)
        lists[column] = as_lists(sizes, flat)
    return lists


def _order(columns: list[Array]) -> Array:
    """As ``np.lexsort`` with the first column foremost, but with one key, which is much quicker."""
    key = np.zeros(len(columns[0]), np.int64)
    span = 1
    for column in columns:
        ranks, distinct = pd.factorize(column, sort=True)
        if span * len(distinct) >= 2**63:
            key = pd.factorize(key, sort=True)[0]
            span = len(key)
        key = key * len(distinct) + ranks
        span *= len(distinct)
    return key.argsort(kind="stable")
