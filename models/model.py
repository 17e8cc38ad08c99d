"""The two ways to write a model: as any ``Estimator``, or as a ``Model`` for kgtool's trainer."""

from itertools import chain
from typing import ClassVar, Protocol

import torch
from torch import Tensor, nn

from kgtool.models.batch import Batch
from kgtool.models.options import ModelOptions
from kgtool.ragged import Array


class Examples(Protocol):
    """The samples of one split, numbered from 0."""

    def __len__(self) -> int: ...

    def batch(self, rows: Array) -> Batch:
        """What the samples ``rows`` may see."""

    def truth(self, rows: Array) -> Tensor:
        """``[rows, labels]``: 1 where one of the samples ``rows`` has the label, and else 0."""


class Job(Protocol):
    """What an estimator is fitted on. It has no way to the test split."""

    @property
    def seed(self) -> int: ...

    @property
    def train(self) -> Examples: ...

    @property
    def validation(self) -> Examples: ...

    def train_network(self, model: "Model") -> None:
        """Pretrain and fine-tune the ``model`` with kgtool's trainer."""


class Estimator:
    """Anything that is fitted and then scores batches.

    It is built as ``Class(knowledge, target, options)``, to be fitted and again to be loaded.

    Attributes:
        Options: The class of its ``options``. Without one, it has those of ``mmugl``.
        needs_links: Its batches say what each drug was given for.
        needs_code_labels: It can only do the tasks whose labels are codes.
    """

    Options: ClassVar[type[ModelOptions] | None] = None
    needs_links: ClassVar[bool] = False
    needs_code_labels: ClassVar[bool] = False

    def fit(self, job: Job) -> None:
        """Learn from the ``job``'s training samples, and choose by its validation samples."""
        raise NotImplementedError

    def predict_logits(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` for a ``batch`` on the CPU, each row from its own sample alone."""
        raise NotImplementedError

    def save_state(self) -> dict[str, Tensor]:
        """All that ``fit`` has learned."""
        raise NotImplementedError

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Take back the ``state`` that ``save_state`` gave."""
        raise NotImplementedError


class Model(nn.Module, Estimator):
    """A network. A subclass needs only its constructor and ``forward``.

    Attributes:
        supports_cuda_graph: It has no auxiliary loss and reads nothing from the device, so a GPU
            can record its training step.
    """

    supports_cuda_graph: ClassVar[bool] = False

    def forward(self, batch: Batch) -> Tensor:
        """``[samples, labels]`` logits for a ``batch``, each row from its own sample alone."""
        raise NotImplementedError

    def auxiliary_loss(self, batch: Batch) -> Tensor | float:
        """What is added to the task's loss on a training ``batch``."""
        return 0

    def with_auxiliary_loss(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """The ``batch``'s logits and that loss. Override this instead where the two share work."""
        return self(batch), self.auxiliary_loss(batch)

    def penalty(self, samples: int) -> Tensor | float:
        """What is added once to the summed loss of so many training ``samples``, as by a prior."""
        return 0

    def prepare(self) -> None:
        """Called once the weights are loaded and on their device, before any batch."""

    def fit(self, job: Job) -> None:
        job.train_network(self)

    @torch.no_grad()
    def predict_logits(self, batch: Batch) -> Tensor:
        weight = next(chain(self.parameters(), self.buffers()), None)
        logits: Tensor = self.eval()(batch if weight is None else batch.to(weight.device))
        return logits

    def save_state(self) -> dict[str, Tensor]:
        return self.state_dict()

    def load_state(self, state: dict[str, Tensor]) -> None:
        self.load_state_dict(state)
        self.eval().prepare()
