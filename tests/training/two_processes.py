"""Started by torchrun: saves the gradients of shared batches, then trains a whole run."""

import sys
from pathlib import Path

import torch

from kgtool import open_export, train
from kgtool.training.checkpoint import save_tensors
from kgtool.training.hardware import use_hardware
from kgtool.training.trainer import Trainer
from tests.exports import TINY, TINY_BACKBONE
from tests.problems import NOTHING_RANDOM, stages


def gradients(home, hardware):
    """Of both stages, on a batch that splits unevenly and on one that leaves a process idle."""
    torch.manual_seed(0)
    export = open_export(home=home)
    found = {}
    both = list(stages(export, "mmugl", ["medication"], hardware, TINY_BACKBONE, NOTHING_RANDOM))
    for stage, schedule in both:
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
