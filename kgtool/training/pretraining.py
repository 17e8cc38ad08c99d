"""The pretraining stage, cached by all that it depends on."""

import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from kgtool.data.cohort import Cohort
from kgtool.evaluation.results import HELD_OUT
from kgtool.models.mmugl.reconstruction import Reconstruction
from kgtool.models.model import Model
from kgtool.stored import fingerprint, read_manifest, reading, write_manifest
from kgtool.training.architectures import architecture_of
from kgtool.training.checkpoint import save_tensors
from kgtool.training.hardware import Hardware
from kgtool.training.pretexts import reconstruction_metrics
from kgtool.training.provenance import code_fingerprint
from kgtool.training.settings import Settings
from kgtool.training.trainer import Stage, Trainer, seed_torch

FORMAT = 1
logger = logging.getLogger(__name__)


def pretrain(
    model: Model, cohort: Cohort, settings: Settings, seed: int, hardware: Hardware, cache: Path
) -> dict[str, Any] | None:
    """Load the model's backbone, if it is of a kind that pretrains, and return the record."""
    pretext = architecture_of(settings).pretext
    if pretext is None or not (settings.pretraining.epochs or settings.backbone.vectors):
        return None
    recipe = [settings.record()[name] for name in ("architecture", "backbone", "pretraining")]
    data = [cohort.export.manifest["fingerprint"], cohort.vocabulary.notes]
    setting = [seed, hardware.precision(settings.precision), hardware.processes]
    folder = cache / fingerprint([data, recipe, setting, code_fingerprint(settings)])
    with hardware.working_in(folder):
        if not hardware.agree((folder / "pretraining.json").exists()):
            started = time.monotonic()
            seed_torch(seed, "pretraining")
            record = _train(
                pretext(cohort, settings, hardware), cohort, settings, seed, hardware, folder
            )
            if hardware.leads:
                write_manifest(
                    folder / "pretraining.json", record | {"seconds": time.monotonic() - started}
                )
        if hardware.leads:
            (folder / "checkpoint.safetensors").unlink(missing_ok=True)
    with reading(folder / "weights.safetensors", f"Delete {folder}, and train again") as path:
        weights = safetensors.torch.load_file(path)
    backbone = {name: value for name, value in weights.items() if name.startswith("backbone.")}
    model.load_state_dict(model.state_dict() | backbone)
    return read_manifest(folder / "pretraining.json", "pretraining", FORMAT)


def _train(
    stage: Stage, cohort: Cohort, settings: Settings, seed: int, hardware: Hardware, folder: Path
) -> dict[str, Any]:
    logger.info("Pretraining on %s visits", f"{len(stage.groups):,}")
    trainer = Trainer(stage, settings.pretraining, hardware, settings.precision)
    epochs = trainer.fit(seed, folder / "checkpoint.safetensors", settings.checkpoint_seconds)
    metrics = []
    if hardware.leads:
        save_tensors(folder / "weights.safetensors", stage.objective.state_dict())
    if hardware.leads and isinstance(stage.objective, Reconstruction):
        stage.objective.backbone.concepts.freeze()
        seed_torch(seed, "pretraining", "metrics")
        for split in HELD_OUT:
            metrics += reconstruction_metrics(stage.objective, cohort, split, hardware.device)
    return {
        "format": FORMAT,
        "id": folder.name,
        "epochs": list(map(asdict, epochs)),
        "metrics": metrics,
    }
