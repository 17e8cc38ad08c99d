"""Exports made from patients written out in Python, for tests that need no database."""

import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.data.graph import RELATION_COLUMNS, Graph
from kgtool.datasets import DATASETS
from kgtool.export.build import build_graph, store
from kgtool.export.lab_levels import fit_cuts, with_levels
from kgtool.export.labels import read_labels
from kgtool.export.records import Records
from kgtool.modalities import CODED
from kgtool.workspace import Workspace

START = datetime(2100, 1, 1)
TIMES = pa.list_(pa.timestamp("s"))
KEYS = pa.list_(pa.string())
SCHEMA = pa.schema({
    "patient": pa.string(), "visit": pa.string(), "position": pa.int32(), "split": pa.string(),
    "sex": pa.string(), "age": pa.float32(), "admitted": pa.timestamp("s"),
    "discharged": pa.timestamp("s"), "death": pa.timestamp("s"), "died": pa.bool_(),
    "site": pa.string(), "entry": pa.timestamp("s"),
    "flags": KEYS, "diagnoses": KEYS, "procedures": KEYS, "drugs": KEYS, "drug_times": TIMES,
    "diagnosis_times": TIMES, "procedure_times": TIMES,
    "labs": KEYS, "lab_times": TIMES, "lab_values": pa.list_(pa.float64()),
    "concepts": KEYS, "concept_times": TIMES, "negated": pa.list_(pa.bool_()),
})  # fmt: skip
REASONS = pa.field("drug_reasons", pa.list_(KEYS))

TYPED = [
    ("ATC:C03A", "may_treat", "ICD9CM:428"),
    ("ATC:C07AB", "may_treat", "ICD9CM:401.1"),
    ("ICD9CM:250.1", "may_cause", "ICD9CM:428.1"),
    ("ICD9CM:428.7", "may_cause", "ICD9CM:401"),
    ("ICD9CM:001.1", "maps_to", "ICD9CM:486.1"),
    *((f"ICD9CM:{code}", "is_a", "GROUP:1") for code in ("401.1", "486", "401.83")),
]

# Settings under which mmugl trains in a fraction of a second.
TINY = {
    "precision": "fp32",
    "head": {"hidden": [16], "pooled_width": 16},
    "fine_tuning": {"epochs": 2, "min_batches": 2},
}
# Likewise with the paper's GNN, encoder and pretraining.
TINY_BACKBONE = {
    "precision": "fp32",
    "backbone": {"width": 16, "feed_forward": 16},
    "pretraining": {"epochs": 1, "min_batches": 2, "decoder": [8, 8]},
    "head": {"hidden": [16]},
    "fine_tuning": {"epochs": 2, "min_batches": 2},
}


def visit(day, diagnoses, drugs=(), notes=(), *, stay=3, **facts):
    """Times are days. A drug is a class or (class, day); a note is (cui, negated, day).

    Among the facts, ``labs`` has (test, value, day).
    """
    drugs = [(drug, day) if isinstance(drug, str) else drug for drug in drugs]
    return {
        "day": day,
        "stay": stay,
        "diagnoses": diagnoses,
        "drugs": drugs,
        "notes": notes,
        "procedures": [],
        "labs": [],
        "died": False,
        **facts,
    }


def make_export(folder, patients, graph="umls", protocol="strict", **about):
    """``patients`` maps an id to its split and its visits. ``labels`` is a label file's text.

    ``typed`` has edges as (source, relation, target). Those that are mappings make equivalents.
    """
    rows = [
        _row(id_, split, position, each)
        for id_, (split, visits) in sorted(patients.items())
        for position, each in enumerate(visits)
    ]
    codes = {key for row in rows for each in CODED.values() for key in row[each.column]}
    cuis = sorted({cui for row in rows for cui in row["concepts"]})
    if graph != "umls":
        rows = [row | {"concepts": [], "concept_times": [], "negated": []} for row in rows]
    linked = any(any(row["drug_reasons"]) for row in rows)
    records = Records(
        pa.Table.from_pylist(rows, SCHEMA.append(REASONS) if linked else SCHEMA),
        _tree(codes),
        pd.DataFrame({"name": cuis}, index=pd.Index(cuis, name="key", dtype="str")),
        about.pop("orders", {"coded": 1, "mapped": 1}),
    )
    about["lab_cuts"] = fit_cuts(records.visits)
    records = with_levels(records, about["lab_cuts"])
    extra = list(about.pop("relations", ()))
    typed = about.pop("typed", TYPED)
    built = build_graph(records, graph, protocol, None, lambda _: _relations(records.tree) + extra)
    if graph == "umls":
        x = np.stack([_vector(name) for name in built.nodes["name"]])
        built = _with_typed(Graph(built.nodes, built.codes, built.edges, x), typed)
    if text := about.pop("labels", None):
        with TemporaryDirectory() as scratch:
            Path(scratch, "labels.csv").write_text(text)
            codes, about["labels"] = read_labels(Path(scratch, "labels.csv")).relabel(built.codes)
        built = replace(built, codes=codes)
    about = {"dataset": "mimic3", "order": "time", "loads": {"mimic3": "0"}} | about
    about = {
        "facts": DATASETS[about["dataset"]].facts | {"reasons": linked},
        "extraction": None,
    } | about
    return store(
        Workspace(folder).folder("exports"),
        built,
        records,
        about | {"graph": graph, "protocol": protocol},
    )


def _with_typed(graph, typed):
    new = set(graph.codes["key"][~graph.codes["known"]])
    rows = [(a, a, relation, b, b, None) for a, relation, b in typed]
    relations = pd.DataFrame(rows, columns=RELATION_COLUMNS, dtype="str")
    relations["known"] = ~relations["source"].isin(new)
    mapped = [(a, b) for a, relation, b in typed if relation == "maps_to"]
    others = [[b for a, b in mapped if a == key] for key in graph.codes["key"]]
    codes = graph.codes.assign(equivalents=pd.Series(others, dtype=object))
    return replace(graph, codes=codes, relations=relations)


def random_patients(seed, count=30):
    """Patients with no signal, whose notes can be written after the next admission."""
    rng = np.random.default_rng(seed)
    splits = ["train", "train", "train", "validation", "test"]
    return {
        f"p{i:03}": (splits[i % 5], random_visits(rng, rng.integers(2, 5))) for i in range(count)
    }


def random_visits(rng, count, day=0.0):
    diagnoses = [f"{category}.{digit}" for category in (250, 401, 428, 486) for digit in range(4)]
    drugs = [f"C0{group}A{letter}" for group in (3, 7, 9) for letter in "AB"]
    procedures = ["36.1", "36.2", "96.3", "96.7"]
    age = int(rng.integers(20, 88))
    sex = str(rng.choice(["F", "M"]))
    visits = []
    for _ in range(count):
        day += float(rng.uniform(1, 50))
        notes = [
            (f"N{concept}", bool(rng.random() < 0.3), day + float(rng.exponential(8)))
            for concept in rng.choice(12, rng.integers(0, 6), replace=False)
        ]
        orders = [
            (drug, day + float(rng.exponential(3)))
            for drug in rng.choice(drugs, rng.integers(0, 4), replace=False)
        ]
        codes = rng.choice(diagnoses, rng.integers(1, 5), replace=False).tolist()
        facts = {
            "stay": float(rng.uniform(0.5, 9)),
            "procedures": rng.choice(procedures, rng.integers(0, 3), replace=False).tolist(),
            "labs": [
                (test, float(rng.normal()), day + float(rng.exponential(2)))
                for test in rng.choice(["1.1", "2.1"], rng.integers(0, 4)).tolist()
            ],
            "age": age + day // 365,
            "sex": sex,
        }
        visits.append(visit(day, codes, orders, notes, **facts))
        day += facts["stay"]
    if rng.random() < 0.35:  # in the last stay, or soon after it
        in_stay = bool(rng.integers(3))
        visits = [each | {"death": day if in_stay else day + 20} for each in visits]
        visits[-1]["died"] = in_stay
    return visits


def _time(day):
    return None if day is None else START + timedelta(seconds=round(day * 86400))


def _row(patient, split, position, each):
    notes = sorted(each["notes"], key=lambda note: note[2])
    drugs, reasons = sorted(each["drugs"], key=lambda drug: drug[1]), each.get("reasons", {})
    labs = sorted(each["labs"], key=lambda result: result[2])
    end = None if each["stay"] is None else each["day"] + each["stay"]
    return {
        "patient": patient, "visit": f"{patient}-{position}", "position": position, "split": split,
        "admitted": _time(each["day"]), "discharged": _time(end),
        "death": _time(each.get("death")), "died": each["died"],
        "flags": each.get("flags", []), "age": each.get("age"), "sex": each.get("sex"),
        "site": each.get("site"), "entry": _time(each.get("entry")),
        "procedures": sorted(c if ":" in c else f"ICD9PROC:{c}" for c in each["procedures"]),
        "diagnoses": sorted(c if ":" in c else f"ICD9CM:{c}" for c in each["diagnoses"]),
        "drugs": [f"ATC:{drug}" for drug, _ in drugs], "drug_times": [_time(d) for _, d in drugs],
        "diagnosis_times": [None] * len(each["diagnoses"]),
        "procedure_times": [None] * len(each["procedures"]),
        "labs": [f"LOINC:{test}" for test, _, _ in labs], "lab_values": [lab[1] for lab in labs],
        "lab_times": [_time(lab[2]) for lab in labs],
        "drug_reasons": [[f"ICD9CM:{code}" for code in reasons.get(d, ())] for d, _ in drugs],
        "concepts": [note[0] for note in notes], "negated": [note[1] for note in notes],
        "concept_times": [_time(note[2]) for note in notes],
    }  # fmt: skip


def _tree(codes):
    """Prefixes are the ancestors. Codes that end in 3 have no concept."""
    parents = {}
    for key in codes:
        system, code = key.split(":")
        above = [code[:4], code[:3]] if system == "ATC" else [code.split(".")[0]]
        path = [f"{system}:{each}" for each in dict.fromkeys([code, *above, "root"])]
        parents |= {child: [parent] for child, parent in pairwise(path)} | {path[-1]: []}
    keys = sorted(parents)
    cuis = [None if key.endswith("3") else f"C:{key}" for key in keys]
    columns = {
        "name": keys,
        "parents": [parents[k] for k in keys],
        "related": [[] for _ in keys],
        "cui": cuis,
        "concept_name": cuis,
    }
    return pd.DataFrame(columns, index=pd.Index(keys, name="key"))


def _relations(tree):
    """The trees, and a tie from every note concept to the next and to a code."""
    pairs = [(f"C:{key}", f"C:{parent}") for key, own in tree["parents"].items() for parent in own]
    pairs += [(f"N{i}", f"N{i + 1}") for i in range(20)]
    return pairs + [(f"N{i}", f"C:ICD9CM:428.{i}") for i in range(10)]


def _vector(name):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=24).astype(np.float32)
