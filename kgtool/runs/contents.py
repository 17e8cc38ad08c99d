"""What a run's models are rebuilt from. Before format 3 a run had it only in its export."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.graph import GRAPH_FILES, Graph
from kgtool.data.manifest import FORMAT, ExportManifest
from kgtool.data.model_graph import ModelGraph
from kgtool.models.batch import Batch
from kgtool.runs.fitted import Fitted
from kgtool.runs.probe import probe
from kgtool.runs.run import EXPORT_MANIFEST, PREDICTIONS, Run
from kgtool.stored import checked, read_manifest, reading, require_unchanged
from kgtool.training.settings import Settings, make_problems

PROBED_SAMPLES = 64
Probe = Callable[[ModelGraph], Batch]


@dataclass(frozen=True)
class Contents:
    """The parts of a run besides its manifest and weights.

    Attributes:
        about: The manifest of its export.
        graph: That export's graph.
        task: From a task's settings, what was fitted and the samples of its ``probe_scores``.
    """

    about: ExportManifest
    graph: Graph
    task: Callable[[Settings], tuple[Fitted, Probe]]


def stored_contents(run: Run) -> Contents:
    """Those in the folder of the ``run``."""
    file = run.path / EXPORT_MANIFEST
    about = checked(ExportManifest, read_manifest(file, "run", FORMAT), file)
    files = {name: about["files"][name] for name in GRAPH_FILES if name in about["files"]}
    require_unchanged(run.path, files, "Copy or train the run again")

    def task(settings: Settings) -> tuple[Fitted, Probe]:
        fitted = Fitted.load(run.path / f"{settings.task.name}.fitted.safetensors")
        return fitted, partial(probe, with_current=bool(fitted.current))

    return Contents(about, Graph.read(run.path, about["edge_types"]), task)


def earlier_contents(run: Run, export: Export) -> Contents:
    """Those of a ``run`` of format 1 or 2, fitted again on its ``export`` as they were then.

    Its probe is some of its own held-out samples, with their stored predictions.
    """
    cohort = Cohort.of(export)

    def task(settings: Settings) -> tuple[Fitted, Probe]:
        (problem,) = make_problems(cohort, [settings])
        samples = max((problem.samples[split] for split in ("test", "validation")), key=len)
        rows = np.arange(min(len(samples), PROBED_SAMPLES))
        ids = cohort.visits["visit"].take(samples.visit[rows]).to_pylist()
        with reading(run.path / PREDICTIONS) as path:
            wanted = [("task", "=", problem.name), ("visit", "in", [*ids, ""])]
            stored = pd.read_parquet(path, filters=wanted)
        scores = stored.pivot(index="visit", columns="label", values="score")
        scores = scores.reindex(index=ids, columns=problem.labels.names)
        fitted = Fitted.of(problem, torch.tensor(scores.to_numpy(float)), None)
        return fitted, lambda _: samples.batch(rows)

    return Contents(export.manifest, export.graph, task)
