"""What a model is built on: a vocabulary and a concept graph. Neither holds a patient's row."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import torch
from torch import Tensor

from kgtool.modalities import FEATURES, MODALITIES


@dataclass(frozen=True)
class Vocabulary:
    """The codes: first those that training knows, kind by kind, and then any others.

    Attributes:
        keys: Each code's, such as ``ICD9CM:428.0``.
        kinds: Each code's, such as ``diagnosis``.
        ancestors: Each code's, from the nearest up.
        equivalents: Each code's, in other systems.
        uses: In how many visits training has each.
        node: Each code's node in the graph.
        known: How many codes training knows.
        inputs: Those that the model reads, and that its training data has.
    """

    keys: list[str]
    kinds: list[str]
    ancestors: list[list[str]]
    equivalents: list[list[str]]
    uses: Tensor
    node: Tensor
    known: int
    inputs: tuple[str, ...]

    @property
    def modalities(self) -> list[str]:
        """Those that a batch has bags of."""
        return [name for name, each in MODALITIES.items() if each.core or name in self.inputs]

    @property
    def notes(self) -> bool:
        return "notes" in self.inputs

    @property
    def feature_columns(self) -> list[str]:
        """The name of the feature behind each column of ``batch.features``."""
        read = (feature for name, feature in FEATURES.items() if name in self.inputs)
        return [feature.name for feature in read for _ in range(feature.width)]

    @property
    def features(self) -> int:
        return len(self.feature_columns)

    def rows(self, modality: str) -> slice:
        """The known codes of a ``modality``."""
        kinds = self.kinds[: self.known]
        kind = MODALITIES[modality].kind or ""
        start = sum(other < kind for other in kinds)
        return slice(start, start + kinds.count(kind))


@dataclass(frozen=True)
class EdgeType:
    """A relation into the nodes of one kind. Unless it is ``weighted``, its weights are all 1."""

    name: tuple[str, str, str]
    target_kind: int
    weighted: bool


@dataclass(frozen=True)
class Knowledge:
    """The vocabulary, and the graph in PyG's terms.

    Attributes:
        vocabulary: The codes.
        node_keys: Each node's key. Those that training knows come first.
        node_kind: ``[nodes]``, a number for each kind of node.
        known_nodes: How many training knows. The others receive messages and send none.
        edge_index: ``[2, edges]``.
        edge_type: ``[edges]``, places in ``edge_types``.
        edge_weight: ``[edges]``.
        edge_types: The relations.
        x: ``[nodes, width]`` name embeddings, in the graphs that have them.
        relations: The typed, directed edges: ``source``, ``relation`` and ``target``, by key. Those
            that are not ``known`` were read for held-out codes, and training must not use them.
    """

    vocabulary: Vocabulary
    node_keys: list[str]
    node_kind: Tensor
    known_nodes: int
    edge_index: Tensor
    edge_type: Tensor
    edge_weight: Tensor
    edge_types: list[EdgeType]
    x: Tensor | None
    relations: pd.DataFrame

    @property
    def nodes(self) -> int:
        return len(self.node_keys)

    def rewired(self) -> "Knowledge":
        """With the known nodes of each kind shuffled in ``edge_index``, which keeps its shape."""
        draws = torch.rand(self.known_nodes, generator=torch.Generator().manual_seed(0))
        kinds = self.node_kind[: self.known_nodes]
        order = torch.arange(self.nodes)
        order[kinds.argsort(stable=True)] = (kinds + draws / 2).argsort(stable=True)
        return replace(self, edge_index=order[self.edge_index])

    @cached_property
    def standardised_x(self) -> Tensor | None:
        """Mean 0 and deviation 1 over known nodes. Most of a raw vector is common to all names."""
        if self.x is None:
            return None
        x = torch.sub(self.x, self.x[: self.known_nodes].mean(0))
        return x.div_(x[: self.known_nodes].std())
