"""Started by torchrun: saves the gradients of shared batches, then trains a whole run."""

import sys
from pathlib import Path

import torch

from kgtool.data.cohort import Cohort
from kgtool.data.export import open_export
from kgtool.evaluation.problem import Problem
from kgtool.models.model import Supervised
from kgtool.runs.training import train
from kgtool.training.architectures import build_model
from kgtool.training.checkpoint import save_tensors
from kgtool.training.config import resolve
from kgtool.training.hardware import use_hardware
from kgtool.training.pretexts import reconstruction_stage
from kgtool.training.trainer import Trainer
from tests.exports import TINY

NOTHING_RANDOM = {
    "backbone": {"dropout": 0},
    "pretraining": {"masking": 0, "learning_rate": 0},
    "head": {"dropout": 0, "token_dropout": 0},
    "fine_tuning": {"learning_rate": 0},
}


def gradients(home, hardware):
    """Of both stages, on a batch that splits unevenly and on one that leaves a process idle."""
    torch.manual_seed(0)
    cohort, settings = (
        Cohort(open_export(home=home)),
        resolve("mmugl", "medication", TINY, NOTHING_RANDOM),
    )
    problem = Problem("medication", cohort, settings)
    model = build_model(cohort, problem.target, settings)
    model.prepare()
    stages = {
        settings.pretraining: reconstruction_stage(cohort, settings, hardware),
        settings.fine_tuning: problem.stage(Supervised(model, "multilabel"), hardware),
    }
    found = {}
    for schedule, stage in stages.items():
        trainer = Trainer(stage, schedule, hardware, "fp32")
        for size in (7, 1):
            trainer.step(stage.groups[:size])
            found |= {
                f"{stage.name} {size} {name}": p.grad.clone() for name, p in trainer.trained.items()
            }
    return found


if __name__ == "__main__":
    home = Path(sys.argv[1])
    with use_hardware("cpu") as hardware:
        save_tensors(home / f"{hardware.rank}.safetensors", gradients(home, hardware))
        train(config=TINY, device="cpu", home=home)
