"""A GRU over visits without any structure, as MiME's paper compares with."""

from typing import Annotated, Literal

from pydantic import Field

from kgtool.models.knowledge import Knowledge
from kgtool.models.recurrent import (
    FlatVisits,
    RawVisits,
    Recurrent,
    RecurrentOptions,
    VisitVectors,
)
from kgtool.models.target import Target
from kgtool.options import Options


class FlatLayers(Options):
    activation: Literal["raw", "linear", "sigmoid", "tanh", "relu"] = "tanh"
    layers: Annotated[int, Field(ge=1, le=2)] = 1


class GruOptions(RecurrentOptions):
    backbone: VisitVectors = VisitVectors(width=256)
    baseline: FlatLayers = FlatLayers()

    def unread(self) -> set[str]:
        is_raw = self.baseline.activation == "raw"
        return {"backbone.width", "baseline.layers"} if is_raw else set()


class FlatGru(Recurrent):
    """Each visit is σ(W x + b) for its multi-hot codes x or, if ``raw``, x itself."""

    Options = GruOptions
    supports_cuda_graph = True

    def __init__(self, knowledge: Knowledge, target: Target, options: GruOptions) -> None:
        vocabulary = knowledge.vocabulary
        flat = options.baseline
        visits = (
            RawVisits(vocabulary)
            if flat.activation == "raw"
            else FlatVisits(vocabulary, options.backbone.width, flat.activation, flat.layers)
        )
        super().__init__(visits, visits.width, vocabulary, target, options.head)
