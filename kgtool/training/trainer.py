"""The one training loop, for every model and for both stages."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from kgtool.errors import KgtoolError
from kgtool.models.options import Precision, Schedule
from kgtool.models.padding import Shapes, fits, padded, padded_shapes
from kgtool.models.tensors import move
from kgtool.ragged import Array
from kgtool.stored import fingerprint
from kgtool.training.callback import Callback, EpochReport
from kgtool.training.checkpoint import Epoch, Progress
from kgtool.training.hardware import Hardware
from kgtool.training.replay import Replay

WARM_UP = 0.06  # of all steps, where the rate decays
LARGEST_WEIGHT = 1e4  # far beyond any that training reaches without diverging
MEASURED_BATCHES = 64  # to choose the sizes of a recorded step
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    """Something to fit.

    ``objective(*batch(rows))`` is the mean loss of those rows. ``groups`` are the rows that stay in
    one batch, such as a patient's samples. ``validate`` gives a cost to minimise, if there is one.
    Training the GNN of a ``large_graph`` is what takes the most memory. An objective that
    ``supports_cuda_graph`` takes padded batches, and reads nothing from the device. A batch has at
    most ``largest_batch`` groups, the last epoch is the one that reaches any ``max_steps``, and
    ``damping`` is added to Adam's ε.
    """

    name: str
    objective: nn.Module
    groups: list[Array]
    batch: Callable[[Array], tuple[Any, ...]]
    validate: Callable[[], float | None]
    large_graph: bool = False
    supports_cuda_graph: bool = False
    largest_batch: int | None = None
    max_steps: int = 0
    damping: float = 0


def seed_torch(*purpose: object) -> int:
    """Seed by ``purpose``, so that a stage's draws never depend on what ran before it.

    Of the GPUs, only the current one is seeded: the others are the caller's.
    """
    seed = int(fingerprint(purpose), 16)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    return seed


class Trainer:
    """Fits a ``stage`` by a ``schedule``, on this ``hardware`` and in this ``precision``."""

    def __init__(
        self, stage: Stage, schedule: Schedule, hardware: Hardware, precision: Precision
    ) -> None:
        self.stage = stage
        self.schedule = schedule
        self.hardware = hardware
        self.precision = precision
        self.trained = {n: p for n, p in stage.objective.named_parameters() if p.requires_grad}
        groups = len(stage.groups)
        largest = min(schedule.batch_size, stage.largest_batch or groups)
        self.batch_size = max(min(largest, groups // schedule.min_batches), 1)
        self.steps_per_epoch = math.ceil(groups / self.batch_size)
        enough = math.ceil(stage.max_steps / self.steps_per_epoch) or schedule.epochs
        self.epochs = min(schedule.epochs, enough)
        matrices = [p for p in self.trained.values() if p.dim() > 1]
        vectors = [p for p in self.trained.values() if p.dim() <= 1]
        parts: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0}]
        self.optimizer = torch.optim.AdamW(
            parts,
            schedule.learning_rate,
            weight_decay=schedule.weight_decay
            / (schedule.learning_rate * self.steps_per_epoch or 1),
            eps=1e-8 + stage.damping,
            fused=True,
        )
        hardware.keep_freed_tensors(6 if stage.large_graph else 64)
        self.forward = stage.objective
        if hardware.processes > 1:
            self.forward = DistributedDataParallel(
                stage.objective, broadcast_buffers=False, find_unused_parameters=True
            )
        is_one_gpu = hardware.device.type == "cuda" and hardware.processes == 1
        self.shapes = self._shapes() if stage.supports_cuda_graph and is_one_gpu else None
        self.replay: Replay | None = None

    def fit(
        self, seed: int, checkpoint: Path, checkpoint_seconds: float, callback: Callback | None
    ) -> list[Epoch]:
        """Train, and leave the weights that validated best.

        Args:
            seed: For every random draw.
            checkpoint: The file to resume from, if it exists, and to save to.
            checkpoint_seconds: The least time between two saves.
            callback: Called after each epoch, in the main process.
        """
        schedule = self.schedule
        progress = Progress(self.trained, self.optimizer)
        if checkpoint.exists():
            progress.load(checkpoint)
            logger.info("Resuming %s after epoch %d", self.stage.name, len(progress.epochs))
        saved = time.monotonic()
        while len(progress.epochs) < self.epochs and progress.waited() < schedule.patience:
            number = len(progress.epochs) + 1
            loss = self.epoch(seed, number)
            due = number % schedule.validate_every == 0 or number == self.epochs
            cost = self._validate(seed) if due else None
            progress.record(Epoch(number, loss, cost))
            logger.debug("%s: %s", self.stage.name, progress.epochs[-1])
            if self.hardware.is_main_process and time.monotonic() - saved >= checkpoint_seconds:
                progress.save(checkpoint)
                saved = time.monotonic()
            if callback and self.hardware.is_main_process:
                callback(EpochReport.of(self.stage.name, number, loss, cost))
        progress.restore_best()
        self.stage.objective.eval()
        return progress.epochs

    def step(self, groups: list[Array]) -> Tensor:
        """Train on a batch of ``groups``, which the processes share. Returns this part's loss."""
        processes = self.hardware.processes
        own = groups[self.hardware.rank :: processes]
        share = sum(map(len, own)) / sum(map(len, groups))
        batch = self.stage.batch(np.concatenate(own or groups[:1]))
        if self.shapes and fits(batch[0], self.shapes):
            batch = padded(self.shapes, *batch)
            self.replay = self.replay or Replay(self._backward, batch, list(self.trained.values()))
            loss = self.replay(*batch)
        else:
            on_device = (move(part, self.hardware.device) for part in batch)
            loss = self._backward(*on_device, scale=share * processes)  # DDP takes their mean
        self.optimizer.step()
        return loss

    def epoch(self, seed: int, number: int) -> float:
        """Train the epoch with this ``number`` of a run with this ``seed``. Returns its loss."""
        stage = self.stage
        size = self.batch_size
        rng = np.random.default_rng(seed_torch(seed, stage.name, number))
        order = rng.permutation(len(stage.groups))
        seed_torch(seed, stage.name, number, self.hardware.rank)
        stage.objective.train()
        total = torch.zeros((), device=self.hardware.device)
        title = f"{stage.name}, epoch {number}"
        quiet = None if self.hardware.is_main_process else True
        for step in tqdm(range(self.steps_per_epoch), title, leave=False, disable=quiet):
            for group in self.optimizer.param_groups:
                group["lr"] = self._rate((number - 1) * self.steps_per_epoch + step)
            total += self.step([stage.groups[i] for i in order[step * size : (step + 1) * size]])
        if not math.isfinite(loss := total.item() / self.steps_per_epoch):
            raise KgtoolError(f"The loss of {stage.name} became {loss}. Lower its learning_rate.")
        # The loss is from before each step, and so says nothing of the last.
        weights = [weight.detach() for weight in self.trained.values() if weight.numel()]
        largest = torch.nn.utils.get_total_norm(weights, math.inf).item()
        if not largest < LARGEST_WEIGHT:
            raise KgtoolError(
                f"{stage.name.capitalize()} has diverged: a weight became {largest:.3g}. "
                "Lower its learning_rate."
            )
        return loss

    def _backward(self, *batch: object, scale: float = 1) -> Tensor:
        with self.hardware.autocast(self.precision):
            loss: Tensor = self.forward(*batch)
        self.optimizer.zero_grad()
        (loss * scale).backward()
        return loss.detach()

    def _shapes(self) -> Shapes:
        """Sizes for nearly every batch. They follow from the stage alone, as random draws must."""
        rng = np.random.default_rng(0)
        groups = self.stage.groups
        draws = (rng.choice(len(groups), self.batch_size, False) for _ in range(MEASURED_BATCHES))
        rows = (np.concatenate([groups[i] for i in draw]) for draw in draws)
        return padded_shapes(self.stage.batch(each)[0] for each in rows)

    def _rate(self, step: int) -> float:
        if not self.schedule.decay:
            return self.schedule.learning_rate
        done = (step + 0.5) / (self.epochs * self.steps_per_epoch)
        return self.schedule.learning_rate * min(done / WARM_UP, 1 - done)

    @torch.no_grad()
    def _validate(self, seed: int) -> float | None:
        self.stage.objective.eval()
        seed_torch(seed, self.stage.name, "validation")  # the same masks at every check
        cost = self.stage.validate()
        return None if cost is None else self.hardware.broadcast(cost)
