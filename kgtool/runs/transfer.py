"""How another dataset stands to a run's: in its codes, and in patients that they may share."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.manifest import ExportManifest
from kgtool.data.model_graph import ModelGraph
from kgtool.data.order_dates import DAY
from kgtool.data.preprocessing import Preprocessing
from kgtool.data.visits import seconds
from kgtool.datasets import DATASETS
from kgtool.modalities import CODED
from kgtool.models.graph.lineage import Lineage
from kgtool.ragged import list_sizes, owners
from kgtool.runs.evaluation import Coverage


def coverage(cohort: Cohort) -> list[Coverage]:
    """For each kind of code in a ``cohort`` that is on a run's graph.

    A new code is reached if it has a stand-in, a known concept, or an edge from one that is not
    just a root.
    """
    graph = cohort.graph
    system, _, code = (graph.nodes["key"].str.partition(":")[column] for column in range(3))
    is_known = graph.nodes["known"].to_numpy()
    source, target = np.hstack([edges.edge_index for edges in graph.edges.values()])
    is_reached = is_known.copy()
    is_reached[target[(is_known & (system != code).to_numpy())[source]]] = True
    known = graph.codes["known"].to_numpy()
    stand_ins = Lineage(ModelGraph(graph, Preprocessing.of_everything()).knowledge).stand_ins
    reached = (is_reached[graph.codes["node"]] | (stand_ins.sum(axis=1) > 0)) & ~known
    groups = {"known": known, "reached": reached, "unplaced": ~known & ~reached}
    rows = []
    for kind, modality in CODED.items():
        uses = np.bincount(cohort.events(modality.name).index, minlength=len(known))
        if uses.any():
            codes = {how: int(np.count_nonzero(uses[own])) for how, own in groups.items()}
            used = {how: int(uses[own].sum()) for how, own in groups.items()}
            rows.append(Coverage(kind=kind, codes=codes, uses=used))
    return rows


def development_visits(export: Export) -> pa.Table:
    """Those of the patients of an ``export`` who trained or validated."""
    return export.visits.filter(pc.not_equal(export.visits["split"], "test"))


def same_patients(visits: pa.Table, export: Export) -> set[str]:
    """Those in ``visits`` who share the id, an admission and its diagnoses with one that trained.

    That is one of the training or validation patients of the ``export``.
    """
    columns = ["patient", "admitted", "diagnoses"]
    both = _signatures(visits).merge(_signatures(development_visits(export)), on=columns)
    return set(both["patient"][both["diagnoses"] != 0])


def overlap_notices(
    trained: ExportManifest, cohort: Cohort, export: Export | None
) -> Iterator[str]:
    """Why the ``cohort`` may share patients with the ``export`` that a run ``trained`` on."""
    datasets = trained["dataset"], cohort.about["dataset"]
    hospital = _hospital(trained)
    if datasets[0] == datasets[1]:
        if export is None:
            yield "The run's export is not here, so these patients may overlap with its training."
        return
    if hospital and hospital == _hospital(cohort.about):
        yield (
            f"Patients may overlap: {' and '.join(datasets)} are both from {hospital}, and "
            "their ids cannot be matched. So this is no external validation."
        )
    if export and trained["facts"]["followed"]:  # or its times are made up, and so recur
        here = _timed_stays(cohort.visits)
        there = _timed_stays(development_visits(export)).drop(columns="patient")
        count, by_chance = (
            here.merge(there + days * DAY // 60)["patient"].nunique() for days in (0, 7)
        )
        if count > 2 * by_chance + 2:
            yield (
                f"Patients may overlap: {count:,} have a stay that begins and ends in the same "
                "minute as one that trained the run."
            )


def _hospital(about: ExportManifest) -> str | None:
    """Before format 4 an export had no kind, and its dataset may have any name."""
    kind = DATASETS.get(about.get("kind", about["dataset"]))
    return kind.hospital if kind else None


def _signatures(visits: pa.Table) -> pd.DataFrame:
    """Each visit's patient and admission, and a hash of its diagnoses that is 0 without any."""
    keys = pc.list_flatten(visits["diagnoses"]).to_pandas()
    total = np.zeros(len(visits), np.uint64)
    visit = owners(list_sizes(visits["diagnoses"]))
    np.add.at(total, visit, pd.util.hash_pandas_object(keys, index=False))
    columns = {"patient": visits["patient"].to_pandas(), "admitted": seconds(visits["admitted"])}
    return pd.DataFrame(columns | {"diagnoses": total})


def _timed_stays(visits: pa.Table) -> pd.DataFrame:
    """In minutes, those whose admission has a clock that is no full hour."""
    table = pd.DataFrame({name: seconds(visits[name]) // 60 for name in ("admitted", "discharged")})
    table["patient"] = visits["patient"].to_pandas()
    minute = table["admitted"] % (DAY // 60)
    return table[(minute % 60 > 0) & (minute < DAY // 60 - 1)]
