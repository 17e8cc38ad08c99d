"""Explaining a concept with a 3-hop neighbourhood of 10,000 nodes, beside PyG's GNNExplainer.

Both learn one mask, with the same weights, loss and steps, on a random graph of the paper's size.
PyG gets the neighbourhood alone and the projected inputs. A patient's attribution is timed too.
"""

import json
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.workload import write_workload
from kgtool.data.cohort import Cohort
from kgtool.evaluation.predictor import Predictor
from kgtool.explanation.attribution import attribute
from kgtool.explanation.subgraph import explain_node
from kgtool.models.graph.edge_masks import STEPS, MaskedEmbedding
from kgtool.training.config import resolve
from kgtool.training.settings import make_problems
from tests.plain_explainer import pyg_mask


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--nodes", default=10_000, help="The size of the neighbourhood.")
@click.option("--steps", default=STEPS)
def main(nodes: int, steps: int) -> None:
    torch.manual_seed(0)
    settings = resolve("mmugl", "diagnosis", {"backbone": {"depth": 3}})
    with tempfile.TemporaryDirectory() as folder:
        (problem,) = make_problems(Cohort.of(write_workload(Path(folder), 200)), [settings])
    model = settings.build(problem.inputs.model_graph.knowledge, problem.target).eval()
    model.prepare()
    concepts = model.concept_embedding()
    reach = np.array([len(concepts.field(np.array([node])).nodes) for node in range(3000)])
    node = int(np.where(reach >= nodes, reach, reach.max() + 1).argmin())
    samples = problem.samples["train"]
    batch = samples.batch(samples.length.argmax(keepdims=True))

    works = {
        "kgtool": lambda: MaskedEmbedding(concepts, node).learn_mask(0, steps),
        "pyg": lambda: pyg_mask(concepts, node, steps),
        "concept": lambda: explain_node(concepts, node, size=20, threshold=0.1, seed=0, seeds=3),
        "patient": lambda: attribute(Predictor(model, problem.target), batch, None, 8, 0),
    }
    seconds, results = {}, {}
    for name, work in works.items():
        started = time.perf_counter()
        results[name] = work()
        seconds[name] = time.perf_counter() - started
    print(json.dumps({
        "speedup": seconds["pyg"] / seconds["kgtool"],
        "correlation": np.corrcoef(results["kgtool"], results["pyg"])[0, 1],
        "seconds": seconds,
        "nodes": int(reach[node]),
        "patient_tokens": len(results["patient"].tokens),
    }))  # fmt: skip


if __name__ == "__main__":
    main()
