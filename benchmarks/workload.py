"""Random exports of the paper's size: its graph, its label counts and its tokens per visit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.data import SPLITS
from kgtool.data.export import Export, write_export
from kgtool.data.graph import Edges, Graph
from kgtool.datasets import DATASETS
from kgtool.ragged import Array, as_lists, list_sizes, offsets, owners, ranges

NODES, EDGES, NAME_WIDTH = 87_445, 261_212, 768
DIAGNOSES, DRUGS = 6_984, 348
PER_VISIT = {"diagnoses": 13, "drugs": 27, "concepts": 490}
LONGEST = {"diagnoses": 39, "drugs": 63, "concepts": 1_279}
MIMIC_PATIENTS, RETURNING = 46_520, 0.162  # the share with more than one visit
DAY, TIME = 86_400, pa.timestamp("s")


def write_workload(folder: Path, patients: int, scale: float = 1.0, seed: int = 0) -> Export:
    """Every patient trains and has two visits or more. ``scale`` shrinks the graph."""
    rng = np.random.default_rng(seed)
    graph = _graph(rng, scale)
    counts = 1 + rng.geometric(0.6, patients)
    return _write(folder, graph, _visits(rng, graph, counts, ["train"] * patients, PER_VISIT))


def write_hospital(folder: Path, scale: float = 1.0, seed: int = 0) -> Export:
    """As many patients and visits as MIMIC-III, with splits, stays and times for every task."""
    rng, patients = np.random.default_rng(seed), round(MIMIC_PATIENTS * scale)
    graph = _graph(rng, scale)
    counts = 1 + (rng.random(patients) < RETURNING) * rng.geometric(0.6, patients)
    splits = rng.choice(SPLITS, patients, p=[0.8, 0.1, 0.1])
    columns = _visits(rng, graph, counts, splits, PER_VISIT | {"concepts": 420})
    stay, gap = (rng.exponential(days * DAY, counts.sum()).astype(int) + 1 for days in (10, 100))
    elapsed = offsets(stay + gap)[:-1]
    admitted = elapsed - np.repeat(elapsed[offsets(counts)[:-1]], counts)
    columns |= {"admitted": pa.array(admitted, TIME), "discharged": pa.array(admitted + stay, TIME)}
    for name in ("drug_times", "concept_times"):
        sizes = list_sizes(columns[name])
        visit = owners(sizes)
        times = admitted[visit] + (stay[visit] * rng.random(len(visit)) ** 2).astype(int)
        columns[name] = as_lists(sizes, pa.array(times, TIME))
    return _write(folder, graph, columns)


def _visits(
    rng: np.random.Generator, graph: Graph, counts: Array, splits: Array, means: dict[str, int]
) -> dict[str, object]:
    patient, position = owners(counts), ranges(0 * counts, counts)
    admitted = position * 100 * DAY
    nothing = as_lists(0 * patient, pa.array([], pa.string()))
    columns = {
        "patient": [f"{number:07}" for number in patient],
        "visit": np.arange(len(patient)).astype(str),
        "split": np.repeat(splits, counts),
        "admitted": pa.array(admitted, TIME),
        "discharged": pa.array(admitted + 5 * DAY, TIME),
        "death": pa.nulls(len(patient), TIME),
        "died": np.zeros(len(patient), bool),
        "flags": nothing,
        "procedures": nothing,
        "labs": nothing,
        "lab_values": as_lists(0 * patient, pa.array([], pa.float32())),
        **{
            name: as_lists(0 * patient, pa.array([], TIME))
            for name in ("procedure_times", "lab_times")
        },
        "age": pa.nulls(len(patient), pa.float32()),
        "sex": pa.nulls(len(patient), pa.string()),
    }
    codes = graph.codes.groupby("kind")["key"]
    pools = codes.get_group("diagnosis"), codes.get_group("drug"), graph.nodes["key"]
    times = "diagnosis_times", "drug_times", "concept_times"
    for name, keys, when in zip(means, pools, times, strict=True):
        sizes, tokens = _bags(rng, len(patient), len(keys), means[name], LONGEST[name])
        columns[name] = as_lists(sizes, pa.array(keys.tolist()).take(tokens))
        columns[when] = as_lists(sizes, pa.nulls(len(tokens), TIME))
    return columns | {"negated": as_lists(sizes, rng.random(len(tokens)) < 0.2)}


def _write(folder: Path, graph: Graph, columns: dict[str, object]) -> Export:
    about = {"dataset": "random", "graph": "umls", "protocol": "strict", "order": "time"}
    about |= {"orders": {"coded": 0, "mapped": 0}, "loads": {"random": ""}, "extraction": None}
    about["facts"] = DATASETS["mimic3"].facts | {"reasons": False}
    return write_export(folder, graph, pa.table(columns), about)


def _graph(rng: np.random.Generator, scale: float) -> Graph:
    """Degrees are skewed as the paper reports: a mean of 6 and a deviation of about 21."""
    nodes, edges, diagnoses = (round(size * scale) for size in (NODES, EDGES, DIAGNOSES))
    weight = rng.permutation(np.arange(8, nodes + 8) ** -0.66)
    ends = rng.choice(nodes, (2 * edges, 2), p=weight / weight.sum())
    ends = (
        pd.DataFrame(np.sort(ends[ends[:, 0] != ends[:, 1]])).drop_duplicates().to_numpy()[:edges]
    )
    keys = [f"ICD9CM:{42_897 + i}" for i in range(diagnoses)]  # three are heart failure
    keys += [f"ATC:{i:03}" for i in range(DRUGS)]
    codes = {
        "key": keys,
        "kind": ["diagnosis"] * diagnoses + ["drug"] * DRUGS,
        "known": True,
        "label": True,
        "has_concept": True,
        "ancestors": [[]] * len(keys),
        "node": rng.choice(nodes, len(keys), replace=False),
    }
    return Graph(
        pd.DataFrame(
            {
                "key": [f"C{i:07}" for i in range(nodes)],
                "kind": "concept",
                "known": True,
                "only_for": None,
            }
        ),
        pd.DataFrame(codes),
        {("concept", "related", "concept"): Edges(np.hstack([ends.T, ends.T[::-1]]))},
        rng.standard_normal((nodes, NAME_WIDTH), np.float32),
    )


def _bags(
    rng: np.random.Generator, visits: int, pool: int, mean: int, most: int
) -> tuple[Array, Array]:
    """Distinct tokens per visit, with frequencies by Zipf's law."""
    wanted = np.clip(rng.gamma(4, mean / 4, visits).round(), 1, min(most, pool // 2)).astype(int)
    cumulative = np.cumsum(1 / np.arange(10, pool + 10))
    bags = [
        pd.unique(cumulative.searchsorted(rng.random(4 * size) * cumulative[-1]))[:size]
        for size in wanted
    ]
    return np.array([len(bag) for bag in bags]), np.concatenate(bags)
