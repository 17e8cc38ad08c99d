"""What some models can do beyond scoring. A model has a capability by having its method."""

from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

from torch import Tensor, nn

from kgtool.models.batch import Visits
from kgtool.models.graph.concepts import ConceptEmbedding


class Recovered(NamedTuple):
    """A pretext's ``[visits, codes]`` logits and truth, for these ``codes`` of the vocabulary."""

    logits: Tensor
    truth: Tensor
    codes: slice


class Pretext(nn.Module):
    """A pretraining objective. ``forward`` takes ``Visits``, and gives their mean loss.

    The model takes over the weights of its ``backbone``.

    Attributes:
        neighbours: ``forward`` also gets the visits that lie so many places on, or empty ones.
        supports_cuda_graph: As for a ``Model``. ``forward`` then takes the weights of padding.
    """

    neighbours: ClassVar[tuple[int, ...]] = ()
    supports_cuda_graph: ClassVar[bool] = False

    def prepare(self) -> None:
        """Called once it is trained, before ``recover``."""

    def recover(self, visits: Visits) -> dict[str, Recovered]:
        """What it predicts of the ``visits``' own codes, by name, for the run's metrics."""
        return {}


@runtime_checkable
class Pretrainable(Protocol):
    """Its options are ``PretrainedOptions``."""

    def pretraining_objective(self, frequencies: Tensor) -> Pretext:
        """A new one, which may start from the known codes' ``frequencies``."""


@runtime_checkable
class Attentive(Protocol):
    def token_attention(self, visits: Visits) -> dict[str, Tensor]:
        """For each modality of ``visits``, the share of its visit's attention that a token gets."""


@runtime_checkable
class EmbedsConcepts(Protocol):
    def concept_embedding(self) -> ConceptEmbedding | None:
        """That of the graph's nodes, if it has one. It is published and explained."""
