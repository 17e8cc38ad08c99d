"""What models are pretrained on: MMUGL's and G-BERT's reconstruction, and Med2Vec's neighbours."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from kgtool.data.cohort import Cohort
from kgtool.errors import KgtoolError
from kgtool.evaluation.bootstrap import baseline_columns, estimate, support
from kgtool.evaluation.metrics import measure, sample_auprc
from kgtool.evaluation.scores import Scores
from kgtool.models.batch import Visits
from kgtool.models.graph.start_vectors import start_table
from kgtool.models.med2vec import Med2VecObjective
from kgtool.models.mmugl.reconstruction import KINDS, Reconstruction
from kgtool.ragged import Array, in_parts
from kgtool.training.backbones import build_backbone
from kgtool.training.hardware import Hardware
from kgtool.training.settings import Settings
from kgtool.training.trainer import Stage

EVALUATION_VISITS = 1024
LARGE_GRAPH = 20_000  # nodes


def reconstruction_stage(cohort: Cohort, settings: Settings, hardware: Hardware) -> Stage:
    chosen = settings.pretraining
    objective = Reconstruction(
        build_backbone(cohort, settings),
        width=settings.backbone.width,
        hidden=chosen.decoder,
        masking=chosen.masking,
        weights={(a, b): getattr(chosen, f"{a}_to_{b}") for a in KINDS for b in KINDS},
        sum_loss=chosen.sum_loss,
        prior=_code_frequencies(cohort) if chosen.start_from_prior else None,
    )
    if not objective.terms:
        raise KgtoolError("Every pretraining weight that applies is 0. To skip it, set 0 epochs.")
    if settings.backbone.vectors:
        start_table(objective.backbone.concepts, cohort, settings.backbone.vectors)
    stage = _stage(objective, lambda views: (cohort.visits(views),), cohort, settings, hardware)
    return replace(stage, replays=True)


def med2vec_stage(cohort: Cohort, settings: Settings, hardware: Hardware) -> Stage:
    def with_neighbours(views: Array) -> tuple[Visits, ...]:
        visit, parts = views[:, 0], [views]
        for other in (visit - 1, visit + 1):
            exists = (cohort.first[visit] <= other) & (other < cohort.end[visit])
            parts.append(cohort.views(other * exists) * exists[:, None])
        return tuple(map(cohort.visits, parts))

    objective = Med2VecObjective(cohort.vocabulary, settings.backbone.width)
    return _stage(objective, with_neighbours, cohort, settings, hardware)


@torch.no_grad()
def reconstruction_metrics(
    objective: Reconstruction, cohort: Cohort, split: str, device: torch.device
) -> list[dict[str, Any]]:
    """How well masked visits are recovered, beside the codes' frequencies in training."""
    views, prior = _visits(cohort, split), _code_frequencies(cohort).to(device)
    parts: dict[tuple[str, str], list[tuple[Scores, Scores]]] = {
        pair: [] for pair in objective.terms if pair[0] in KINDS
    }
    for start in range(0, len(views), EVALUATION_VISITS):
        decoded = objective.decode(cohort.visits(views[start:][:EVALUATION_VISITS]).to(device))
        for (source, target), found in parts.items():
            logits, truth = decoded[source, target]
            frequency = prior[objective.columns[target]].expand_as(truth)
            found.append((_ranks(logits.sigmoid(), truth, start), _ranks(frequency, truth, start)))
    patient = cohort.patient[views[:, 0]]
    rows = []
    for (source, target), found in parts.items():
        own = Scores.join([scores for scores, _ in found])
        baseline = measure(sample_auprc, Scores.join([scores for _, scores in found]))
        size = support(own, patient, len(prior[objective.columns[target]]))
        name = f"auprc, {source} to {target}"
        row = {"task": "pretraining", "split": split, "metric": name, "unscored": 0}
        row |= estimate({name: sample_auprc}, own, patient, size)[name]
        rows.append(row | baseline_columns({"frequency": baseline}) | asdict(size))
    return rows


def _ranks(score: torch.Tensor, truth: torch.Tensor, first_sample: int) -> Scores:
    """All that average precision needs: the true labels, and one entry for every sample."""
    scores = Scores.of(score, truth, first_sample)
    return scores.where(scores.truth | (scores.rank == 0))


def _stage(
    objective: nn.Module,
    batch: Callable[[Array], tuple[Visits, ...]],
    cohort: Cohort,
    settings: Settings,
    hardware: Hardware,
) -> Stage:
    views, validation = (
        _visits(cohort, "train"),
        in_parts(_visits(cohort, "validation"), EVALUATION_VISITS),
    )
    objective.to(hardware.device)

    def validate() -> float | None:
        with hardware.autocast(settings.precision):
            losses = [
                objective(*(each.to(hardware.device) for each in batch(part))).item()
                for part in validation
            ]
        return float(np.average(losses, weights=list(map(len, validation)))) if losses else None

    groups = list(np.arange(len(views))[:, None])
    large = len(cohort.export.graph.nodes) > LARGE_GRAPH
    return Stage("pretraining", objective, groups, lambda rows: batch(views[rows]), validate, large)


def _visits(cohort: Cohort, split: str) -> Array:
    """The views of the visits that have a diagnosis and, where the data has drugs, a drug."""
    views = cohort.views(np.flatnonzero(cohort.split == split))
    views = views[(views[:, 1] > 0) & (views[:, 2] >= min(cohort.vocabulary.drugs, 1))]
    if split == "train" and not len(views):
        raise KgtoolError("No training visit has both a diagnosis and a drug to pretrain on.")
    return np.asarray(views)


def _code_frequencies(cohort: Cohort) -> torch.Tensor:
    visit, diagnoses, drugs, _ = _visits(cohort, "train").T
    codes = [cohort.diagnoses.first(visit, diagnoses), cohort.drugs.first(visit, drugs)]
    counts = np.bincount(np.concatenate(codes), minlength=cohort.vocabulary.known)
    return torch.tensor(counts / len(visit)).float()
