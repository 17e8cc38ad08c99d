"""An export as PyG's ``HeteroData``."""

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import HeteroData

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.graph import Graph
from kgtool.data.inputs import Inputs
from kgtool.data.model_graph import ModelGraph
from kgtool.data.preprocessing import Preprocessing
from kgtool.data.samples import samples_of
from kgtool.errors import KgtoolError
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array, owners, ranges
from kgtool.runs.task_files import chosen_tasks
from kgtool.tasks import Task
from kgtool.tasks.question import Question
from kgtool.tasks.task import UnsupportedTask
from kgtool.workspace import File

_MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}


def hetero_data(export: Export, task: File | Task | None) -> HeteroData:
    """A node type per kind of node in the ``export``, ``visit``, and with a ``task`` ``sample``."""
    cohort = Cohort.of(export)
    data = _concept_graph(export.graph)
    if task is None:
        sizes = {name: cohort.events(name).sizes for name in MODALITIES}
        _add_visits(data, cohort, np.arange(len(cohort)), sizes)
        return data
    if not isinstance(task, Task):
        (kind,) = chosen_tasks(task).values()
        task = kind()
    try:
        _add_samples(data, Question(task, cohort))
    except UnsupportedTask as reason:
        raise KgtoolError(f"This export cannot support {task.name}: {reason}.") from None
    return data


def _concept_graph(graph: Graph) -> HeteroData:
    data = HeteroData()
    local = graph.nodes.groupby("kind").cumcount().to_numpy()
    for kind, nodes in graph.nodes.groupby("kind"):
        data[kind].num_nodes = len(nodes)
        data[kind].key = nodes["key"].tolist()
        data[kind].name = nodes["name"].tolist()
        data[kind].known = torch.tensor(nodes["known"].to_numpy())
        if graph.x is not None:
            data[kind].x = torch.tensor(graph.x[nodes.index])
    for edge_type, edges in graph.edges.items():
        if edge_type[0] in data.node_types and edge_type[2] in data.node_types:
            data[edge_type].edge_index = torch.tensor(local[edges.edge_index])
            if edges.edge_weight is not None:
                data[edge_type].edge_weight = torch.tensor(edges.edge_weight)
    return data


def _add_visits(data: HeteroData, cohort: Cohort, visit: Array, sizes: dict[str, Array]) -> None:
    """The cohort's rows ``visit``, each with the first so many tokens of each modality."""
    graph = cohort.graph
    local = graph.nodes.groupby("kind").cumcount().to_numpy()
    _add_nodes(data, "visit", cohort, visit)
    for name, own in sizes.items():
        modality = MODALITIES[name]
        events = cohort.events(name)
        tokens = events.first(visit, own)
        if not len(tokens):
            continue
        nodes = graph.token_nodes(modality, events.index[tokens])
        edges = data["visit", modality.relationship.lower(), graph.nodes["kind"][nodes[0]]]
        edges.edge_index = torch.tensor(np.stack([owners(own), local[nodes]]))
        for attribute, values in events.attributes.items():
            edges[attribute] = torch.tensor(values[tokens])


def _add_samples(data: HeteroData, question: Question) -> None:
    """The visits are then those that the samples see, each as far as it was known."""
    cohort = question.cohort
    labels = question.labels
    inputs = Inputs(cohort, ModelGraph(cohort.graph, Preprocessing.of_everything()))
    samples = samples_of(inputs, question.timing, labels.truth, np.flatnonzero(question.eligible))
    sizes = {name: samples.views[:, inputs.column(name)] for name in inputs.events}
    _add_visits(data, cohort, samples.views[:, 0], sizes)
    _add_nodes(data, "sample", cohort, samples.visit)
    own = data["sample"]
    truth = samples.truth(np.arange(len(samples)))
    own.y = truth.argmax(1) if labels.output == "multiclass" else truth
    own.x = torch.from_numpy(inputs.features[samples.visit])
    own.time = torch.from_numpy(samples.time)
    data.labels = labels.names
    history = samples.history[ranges(samples.start, samples.length)]
    data["visit", "before", "sample"].edge_index = torch.tensor(
        np.stack([history, owners(samples.length)])
    )
    if samples.current is not None:
        current = np.stack([samples.current, np.arange(len(samples))])
        data["visit", "current", "sample"].edge_index = torch.tensor(current)


def _add_nodes(data: HeteroData, kind: str, cohort: Cohort, visit: Array) -> None:
    ids: pa.Table = cohort.visits.select(["visit", "patient"]).take(visit)
    data[kind].num_nodes = len(visit)
    data[kind].key = ids["visit"].to_pylist()
    data[kind].patient = ids["patient"].to_pylist()
    for split, mask in _MASKS.items():
        data[kind][mask] = torch.tensor(cohort.split[visit] == split)
