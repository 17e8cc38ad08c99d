"""The pretraining stage, cached by all that it depends on."""

import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from kgtool.data.inputs import Inputs
from kgtool.evaluation.results import HELD_OUT
from kgtool.modalities import CORE
from kgtool.models.capabilities import Pretext, Pretrainable
from kgtool.models.model import Model
from kgtool.models.options import PretrainedOptions
from kgtool.stored import fingerprint, read_manifest, reading, write_manifest
from kgtool.training.callback import Callback
from kgtool.training.checkpoint import save_tensors
from kgtool.training.hardware import Hardware
from kgtool.training.pretexts import code_frequencies, pretraining_stage, recovery_metrics
from kgtool.training.provenance import model_fingerprint
from kgtool.training.settings import Settings
from kgtool.training.trainer import Trainer, seed_torch

FORMAT = 1
_OF_FINE_TUNING = (
    "head",
    "fine_tuning",
    "every_visit",
    "slices",
    "calibrate",
    "precision",
    "inputs",
)
logger = logging.getLogger(__name__)


def pretrain(
    model: Model,
    inputs: Inputs,
    settings: Settings,
    seed: int,
    hardware: Hardware,
    cache: Path,
    callback: Callback | None,
) -> dict[str, Any] | None:
    """Load a model's backbone, which is pretrained unless the cache has it. Returns the record.

    Args:
        model: One that is ``Pretrainable``.
        inputs: The cohort, as it reads it.
        settings: Its settings.
        seed: For every random draw.
        hardware: Where it trains.
        cache: The folder of all pretrainings.
        callback: Called after each epoch.
    """
    options = settings.options
    assert isinstance(model, Pretrainable)
    if not (isinstance(options, PretrainedOptions) and options.pretrains):
        return None
    if not set(CORE) & set(inputs.vocabulary.inputs):
        return None  # there is nothing to recover
    recipe = {key: value for key, value in options.record().items() if key not in _OF_FINE_TUNING}
    data = [inputs.cohort.about["fingerprint"], inputs.vocabulary.inputs]
    setting = [seed, hardware.precision(options.precision), hardware.processes]
    code = [settings.architecture.name, model_fingerprint(settings.architecture)]
    folder = cache / fingerprint([data, recipe, setting, code])
    with hardware.working_in(folder):
        if not hardware.broadcast((folder / "pretraining.json").exists()):
            started = time.monotonic()
            seed_torch(seed, "pretraining")
            objective = model.pretraining_objective(code_frequencies(inputs))
            record = _train(objective, inputs, options, seed, hardware, folder, callback)
            if hardware.is_main_process:
                record["seconds"] = time.monotonic() - started
                write_manifest(folder / "pretraining.json", record)
        if hardware.is_main_process:
            (folder / "checkpoint.safetensors").unlink(missing_ok=True)
    with reading(folder / "weights.safetensors", f"Delete {folder}, and train again") as path:
        weights = safetensors.torch.load_file(path)
    backbone = {name: value for name, value in weights.items() if name.startswith("backbone.")}
    model.load_state_dict(model.state_dict() | backbone)
    return read_manifest(folder / "pretraining.json", "pretraining", FORMAT)


def _train(
    objective: Pretext,
    inputs: Inputs,
    options: PretrainedOptions,
    seed: int,
    hardware: Hardware,
    folder: Path,
    callback: Callback | None,
) -> dict[str, Any]:
    stage = pretraining_stage(objective, inputs, options.precision, hardware)
    logger.info("Pretraining on %s visits", f"{len(stage.groups):,}")
    trainer = Trainer(stage, options.pretraining, hardware, options.precision)
    epochs = trainer.fit(
        seed, folder / "checkpoint.safetensors", options.checkpoint_seconds, callback
    )
    metrics = []
    if hardware.is_main_process:
        save_tensors(folder / "weights.safetensors", objective.state_dict())
        objective.prepare()
        seed_torch(seed, "pretraining", "metrics")
        for split in HELD_OUT:
            metrics += recovery_metrics(objective, inputs, split, hardware.device)
    return {
        "format": FORMAT,
        "id": folder.name,
        "epochs": list(map(asdict, epochs)),
        "metrics": metrics,
    }
