"""All that a run keeps of a task besides the weights, so that it scores without its export."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors
import torch
from torch import Tensor

from kgtool.data.preprocessing import Preprocessing
from kgtool.evaluation.calibration import Calibration
from kgtool.evaluation.problem import Problem
from kgtool.stored import reading
from kgtool.training.checkpoint import save_tensors


@dataclass(frozen=True)
class Fitted:
    """Counts over the training and validation patients, and no row of any.

    Attributes:
        preprocessing: How records become the model's inputs.
        output: As in ``Target``.
        prior: Each label's frequency in training.
        current: The modalities of a sample's own visit that the model sees.
        probe_scores: What the model gives on the made-up samples of ``probe``.
        calibration: What turns its logits into those of its scores.
    """

    preprocessing: Preprocessing
    output: str
    prior: Tensor
    current: tuple[str, ...]
    probe_scores: Tensor
    calibration: Calibration | None

    @classmethod
    def of(
        cls, problem: Problem, probe_scores: Tensor, calibration: Calibration | None
    ) -> "Fitted":
        """That of a model of the ``problem``, with these ``probe_scores`` and ``calibration``."""
        return cls(
            problem.inputs.model_graph.preprocessing,
            problem.target.output,
            problem.target.prior,
            problem.question.timing.current,
            probe_scores,
            calibration,
        )

    def save(self, path: Path) -> None:
        """Write the file ``path``."""
        preprocessing = self.preprocessing
        tensors = {"prior": self.prior, "probe_scores": self.probe_scores}
        tensors["dropped_nodes"] = torch.from_numpy(preprocessing.dropped_nodes)
        if preprocessing.lift is not None:
            tensors["lift"] = torch.from_numpy(preprocessing.lift)
        if self.calibration:
            tensors |= vars(self.calibration)
        facts = {"inputs": preprocessing.inputs, "links": preprocessing.links}
        facts |= {"output": self.output, "current": self.current}
        save_tensors(path, tensors, facts=json.dumps(facts))

    @classmethod
    def load(cls, path: Path) -> "Fitted":
        """Read the file ``path``."""
        with reading(path), safetensors.safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["facts"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        preprocessing = Preprocessing(
            inputs=tuple(facts["inputs"]),
            dropped_nodes=tensors["dropped_nodes"].numpy(),
            links=facts["links"],
            lift=tensors["lift"].numpy() if "lift" in tensors else None,
        )
        current = tuple(facts["current"])
        calibration = None
        if "slope" in tensors:
            calibration = Calibration(tensors["slope"], tensors["intercept"])
        return cls(
            preprocessing,
            facts["output"],
            tensors["prior"],
            current,
            tensors["probe_scores"],
            calibration,
        )
