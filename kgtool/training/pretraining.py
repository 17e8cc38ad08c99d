"""The pretraining stage, cached by all that it depends on."""

import logging
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from kgtool.errors import KgtoolError
from kgtool.models.backbone import Backbone
from kgtool.models.reconstruction import KINDS, Reconstruction
from kgtool.ragged import Array
from kgtool.stored import fingerprint, read_manifest, write_manifest
from kgtool.training.architectures import build_backbone
from kgtool.training.checkpoint import save_tensors
from kgtool.training.cohort import Cohort
from kgtool.training.evaluation import HELD_OUT
from kgtool.training.hardware import Hardware
from kgtool.training.metrics import sample_auprc
from kgtool.training.scores import Scores
from kgtool.training.settings import Settings
from kgtool.training.trainer import Stage, Trainer, seed_torch

FORMAT = 1
EVALUATION_VISITS = 1024
logger = logging.getLogger(__name__)


def pretrain(
    backbone: Backbone,
    cohort: Cohort,
    settings: Settings,
    seed: int,
    hardware: Hardware,
    cache: Path,
) -> dict[str, Any]:
    """Give the backbone pretrained weights, and return the record of their training."""
    recipe = [asdict(settings.backbone), asdict(settings.pretraining), cohort.vocabulary.notes]
    setting = [seed, hardware.precision(settings.precision), hardware.processes, version("kgtool")]
    folder = cache / fingerprint([cohort.export.manifest["fingerprint"], recipe, setting])
    with hardware.working_in(folder):
        if not hardware.agree((folder / "pretraining.json").exists()):
            _train(cohort, settings, seed, hardware, folder)
    backbone.load_state_dict(safetensors.torch.load_file(folder / "backbone.safetensors"))
    return read_manifest(folder / "pretraining.json", "pretraining", FORMAT)


def pretraining_visits(cohort: Cohort, split: str) -> Array:
    """The views of the visits that have a diagnosis and, where the data has drugs, a drug."""
    views = cohort.views(np.flatnonzero(cohort.split == split))
    return np.asarray(views[(views[:, 1] > 0) & (views[:, 2] >= min(cohort.vocabulary.drugs, 1))])


def pretraining_stage(cohort: Cohort, settings: Settings, hardware: Hardware) -> Stage:
    chosen, views = settings.pretraining, pretraining_visits(cohort, "train")
    if not len(views):
        raise KgtoolError(
            "No training visit has both a diagnosis and a classed drug to pretrain on."
        )
    objective = Reconstruction(
        build_backbone(cohort, settings.backbone),
        hidden=chosen.decoder_width,
        masking=chosen.masking,
        weights={(a, b): getattr(chosen, f"{a}_to_{b}") for a in KINDS for b in KINDS},
        sum_loss=chosen.sum_loss,
        prior=_code_frequencies(cohort) if chosen.start_from_prior else None,
    ).to(hardware.device)
    if not objective.terms:
        raise KgtoolError(
            "Every pretraining weight that applies is 0. To skip it, set its epochs to 0."
        )
    validation = _parts(pretraining_visits(cohort, "validation"))

    def validate() -> float | None:
        with hardware.autocast(settings.precision):
            losses = [
                objective(cohort.visits(part).to(hardware.device)).item() for part in validation
            ]
        return float(np.average(losses, weights=list(map(len, validation)))) if losses else None

    groups = list(np.arange(len(views))[:, None])
    return Stage(
        "pretraining", objective, groups, lambda rows: (cohort.visits(views[rows]),), validate
    )


def _train(cohort: Cohort, settings: Settings, seed: int, hardware: Hardware, folder: Path) -> None:
    started = time.monotonic()
    seed_torch(seed, "pretraining")
    stage = pretraining_stage(cohort, settings, hardware)
    logger.info("Pretraining on %s visits (%s)", f"{len(stage.groups):,}", hardware.device)
    trainer = Trainer(stage, settings.pretraining, hardware, settings.precision)
    epochs = trainer.fit(seed, folder / "checkpoint.safetensors", settings.checkpoint_seconds)
    if hardware.leads:
        assert isinstance(stage.objective, Reconstruction)
        save_tensors(folder / "backbone.safetensors", stage.objective.backbone.state_dict())
        save_tensors(folder / "decoders.safetensors", stage.objective.decoders.state_dict())
        stage.objective.backbone.concepts.freeze()
        seed_torch(seed, "pretraining", "metrics")
        metrics = [_metrics(stage.objective, cohort, split, hardware.device) for split in HELD_OUT]
        record = {
            "format": FORMAT,
            "id": folder.name,
            "epochs": [asdict(epoch) for epoch in epochs],
            "metrics": [row for rows in metrics for row in rows],
            "seconds": time.monotonic() - started,
        }
        write_manifest(folder / "pretraining.json", record)
        (folder / "checkpoint.safetensors").unlink(missing_ok=True)


@torch.no_grad()
def _metrics(
    objective: Reconstruction, cohort: Cohort, split: str, device: torch.device
) -> list[dict[str, Any]]:
    """How well masked visits are recovered, beside the codes' frequencies in training."""
    views, prior = pretraining_visits(cohort, split), _code_frequencies(cohort).to(device)
    sums = {pair: np.zeros(3) for pair in objective.terms if pair[0] in KINDS}
    for part in _parts(views):
        decoded = objective.decode(cohort.visits(part).to(device))
        for (source, target), total in sums.items():
            logits, truth = decoded[source, target]
            frequency = prior[objective.columns[target]].expand_as(truth)
            both = [
                sample_auprc(Scores.of(score, truth)) or 0
                for score in (logits.sigmoid(), frequency)
            ]
            total += len(part) * np.array([*both, truth.mean().item()])
    rows = []
    for (source, target), total in sums.items():
        means = (total / len(views)).tolist() if len(views) else [None] * 3
        about = {"task": "pretraining", "split": split, "metric": f"auprc, {source} to {target}"}
        values = dict(zip(("value", "frequency", "prevalence"), means, strict=True))
        rows.append(about | values | {"samples": len(views)})
    return rows


def _code_frequencies(cohort: Cohort) -> torch.Tensor:
    views = pretraining_visits(cohort, "train")
    codes = [cohort.diagnoses.first(*views.T[[0, 1]]), cohort.drugs.first(*views.T[[0, 2]])]
    counts = np.bincount(np.concatenate(codes), minlength=cohort.vocabulary.known)
    return torch.tensor(counts / len(views)).float()


def _parts(views: Array) -> list[Array]:
    return [views[i : i + EVALUATION_VISITS] for i in range(0, len(views), EVALUATION_VISITS)]
