"""The state of a stage between epochs. Random draws are seeded per epoch, so they need none."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from kgtool.stored import reading, replacing


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation: float | None


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    """Write the ``tensors`` and their ``metadata`` to ``path``, whole or not at all."""
    apart = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    with replacing(path) as scratch:  # on a full disk, save_file raises no OSError
        scratch.write_bytes(safetensors.torch.save(apart, metadata or None))


class Progress:
    """The epochs so far, with the ``optimizer``'s state, and the best ``weights`` by validation."""

    def __init__(self, weights: dict[str, nn.Parameter], optimizer: torch.optim.Optimizer) -> None:
        self.weights = weights
        self.optimizer = optimizer
        self.epochs: list[Epoch] = []
        self.best: dict[str, Tensor] = {}

    def record(self, epoch: Epoch) -> None:
        """Add an ``epoch`` that has just ended."""
        self.epochs.append(epoch)
        if epoch.validation is not None and self.waited() == 0:
            self.best = {name: weight.detach().clone() for name, weight in self.weights.items()}

    def waited(self) -> int:
        """The validations since the best one."""
        costs = [epoch.validation for epoch in self.epochs if epoch.validation is not None]
        return len(costs) - 1 - costs.index(min(costs)) if costs else 0

    def restore_best(self) -> None:
        self._assign(self.best)

    def save(self, path: Path) -> None:
        """Write a checkpoint to ``path``."""
        parts = {"weights": self.weights, "best": self.best, **self.optimizer.state_dict()["state"]}
        tensors = {f"{part}/{name}": parts[part][name] for part in parts for name in parts[part]}
        save_tensors(path, tensors, epochs=json.dumps([astuple(epoch) for epoch in self.epochs]))

    def load(self, path: Path) -> None:
        """Resume from the checkpoint at ``path``."""
        parts: dict[str, dict[str, Tensor]] = {}
        with reading(path, "Delete it, and train again"), safetensors.safe_open(path, "pt") as file:
            self.epochs = [Epoch(*epoch) for epoch in json.loads(file.metadata()["epochs"])]
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        self._assign(parts.pop("weights"))
        self.best = parts.pop("best", {})
        state = {int(number): moments for number, moments in parts.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    @torch.no_grad()
    def _assign(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self.weights[name].copy_(value)
