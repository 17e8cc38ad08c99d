"""A pretraining objective on a cohort's visits: its batches, its validation and its metrics."""

from dataclasses import asdict
from typing import cast

import numpy as np
import torch

from kgtool.data.inputs import Inputs
from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import baseline_columns, estimate, support
from kgtool.evaluation.metrics import measure, sample_auprc
from kgtool.evaluation.rows import MetricRow
from kgtool.evaluation.scores import Scores
from kgtool.modalities import CORE, MODALITIES
from kgtool.models.batch import Visits
from kgtool.models.capabilities import Pretext
from kgtool.models.options import Precision
from kgtool.ragged import Array, in_parts
from kgtool.training.hardware import Hardware
from kgtool.training.trainer import Stage

EVALUATION_VISITS = 1024
LARGE_GRAPH = 20_000  # nodes


def pretraining_stage(
    objective: Pretext, inputs: Inputs, precision: Precision, hardware: Hardware
) -> Stage:
    """Move an objective to its device, and prepare it to be fitted.

    Args:
        objective: A new one.
        inputs: The cohort, as the model reads it.
        precision: That of validation, which is that of training.
        hardware: Where it trains.
    """
    cohort = inputs.cohort
    views = _views(inputs, "train")
    validation = in_parts(_views(inputs, "validation"), EVALUATION_VISITS)
    objective.to(hardware.device)

    def batch(own: Array) -> tuple[Visits, ...]:
        visit = own[:, 0]
        parts = [own]
        for step in objective.neighbours:
            exists = (cohort.first[visit] <= visit + step) & (visit + step < cohort.end[visit])
            others = inputs.views(np.where(exists, visit + step, 0))
            parts.append(np.where(exists[:, None], others, 0))
        return tuple(map(inputs.visits, parts))

    def validate() -> float | None:
        with hardware.autocast(precision):
            losses = [
                objective(*(each.to(hardware.device) for each in batch(part))).item()
                for part in validation
            ]
        return float(np.average(losses, weights=list(map(len, validation)))) if losses else None

    return Stage(
        "pretraining",
        objective,
        list(np.arange(len(views))[:, None]),
        lambda rows: batch(views[rows]),
        validate,
        large_graph=len(cohort.graph.nodes) > LARGE_GRAPH,
        supports_cuda_graph=objective.supports_cuda_graph,
    )


def code_frequencies(inputs: Inputs) -> torch.Tensor:
    """Each known code's share of the visits among the ``inputs`` that pretraining takes."""
    visit = _views(inputs, "train")[:, 0]
    counts = np.zeros(inputs.vocabulary.known)
    for name, events in inputs.events.items():
        if MODALITIES[name].kind:
            codes = events.index[events.first(visit, events.sizes[visit])]
            counts += np.bincount(codes, minlength=len(counts))
    return torch.tensor(counts / len(visit)).float()


@torch.no_grad()
def recovery_metrics(
    objective: Pretext, inputs: Inputs, split: str, device: torch.device
) -> list[MetricRow]:
    """How well masked visits are recovered, beside the codes' frequencies in training.

    Args:
        objective: A trained one.
        inputs: The cohort.
        split: Whose visits are scored.
        device: The objective's.
    """
    views = _views(inputs, split)
    prior = code_frequencies(inputs).to(device)
    parts: dict[str, list[tuple[Scores, Scores]]] = {}
    labels = {}
    for start in range(0, len(views), EVALUATION_VISITS):
        visits = inputs.visits(views[start : start + EVALUATION_VISITS]).to(device)
        for term, (logits, truth, codes) in objective.recover(visits).items():
            own = _ranks(logits.sigmoid(), truth, start)
            frequency = _ranks(prior[codes].expand_as(truth), truth, start)
            parts.setdefault(term, []).append((own, frequency))
            labels[term] = truth.size(1)
    patient = inputs.cohort.patient[views[:, 0]]
    rows = []
    for term, found in parts.items():
        own, frequency = (Scores.join(list(each)) for each in zip(*found, strict=True))
        size = support(own, patient, labels[term])
        name = f"auprc, {term}"
        row = {"task": "pretraining", "split": split, "metric": name, "unscored": 0}
        row |= estimate({name: sample_auprc}, own, patient, size)[name]
        row |= baseline_columns({"frequency": measure(sample_auprc, frequency)}) | asdict(size)
        rows.append(cast(MetricRow, row))
    return rows


def _ranks(score: torch.Tensor, truth: torch.Tensor, first_sample: int) -> Scores:
    """All that average precision needs: the true labels, and one entry for every sample."""
    scores = Scores.of(score, truth, first_sample, prune=True)
    return scores.where(scores.truth | (scores.rank == 0))


def _views(inputs: Inputs, split: str) -> Array:
    """Of the visits that have both a diagnosis and a drug, as far as the model reads those."""
    views = inputs.views(np.flatnonzero(inputs.cohort.split == split))
    needed = [inputs.column(name) for name in CORE if name in inputs.vocabulary.inputs]
    views = views[views[:, needed].all(axis=1)]
    if split == "train" and not len(views):
        raise KgtoolError("No training visit has both a diagnosis and a drug to pretrain on.")
    return np.asarray(views)
