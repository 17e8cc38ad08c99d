"""The few edges that a token's vector rests on, where that is a sum of shared vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgtool.errors import KgtoolError
from kgtool.explanation.routes import Route, Routes, Step
from kgtool.explanation.subgraph import RANDOM_REMOVALS, Faithfulness
from kgtool.models.mmugl.pooling import FreeVectors, SetPooling


@dataclass(frozen=True)
class Parts:
    """What a token's vector gets through the graph: ``vectors``, each by one of ``routes``."""

    routes: list[Route]
    vectors: Tensor

    def heaviest(
        self, size: int, threshold: float, seed: int
    ) -> tuple[dict[Step, float], Faithfulness]:
        """At most ``size`` edges, each with the length of the longest vector that it carries.

        The longest of all has the weight 1, and none is under the ``threshold``. The ``seed`` is
        for the random removals.
        """
        lengths = self.vectors.norm(dim=1)
        if not lengths.any():
            raise KgtoolError("This concept gets nothing through the edges of the run's graph.")
        weights: dict[Step, float] = {}
        chosen = []
        for part in lengths.argsort(descending=True, stable=True).tolist():
            weight = float(lengths[part] / lengths.max())
            new = [step for step in self.routes[part].steps if step not in weights]
            if weight >= threshold and len(weights) + len(new) <= size:
                weights |= dict.fromkeys(new, weight)
                chosen.append(part)

        def effect(removed: list[int]) -> float:
            return float(self.vectors[removed].sum(0).norm() / self.vectors.sum(0).norm())

        rng = np.random.default_rng(seed)
        draws = (rng.choice(len(lengths), len(chosen), False) for _ in range(RANDOM_REMOVALS))
        at_random = float(np.mean([effect(draw.tolist()) for draw in draws]))
        return weights, Faithfulness(len(weights), effect(chosen), at_random)


@torch.no_grad()
def parts_of_code(pooling: SetPooling, routes: Routes, code: int) -> Parts:
    """Those of a ``code`` in a ``pooling``, along its ``routes``: its stand-ins, or its groups."""
    sharing = pooling.sharing
    if code >= sharing.knowledge.vocabulary.known and sharing.stand_ins[[code]].nnz:
        known, found = zip(*routes.borrowed(code), strict=True)
        shares = torch.tensor([route.share for route in found])
        return Parts(list(found), pooling.code_vectors(torch.tensor(known)) * shares[:, None])
    return _parts(pooling.groups, code, routes.shared(code))


@torch.no_grad()
def parts_of_concept(
    pooling: SetPooling, node: int, route_to: Callable[[list[int]], list[Route]]
) -> Parts:
    """Those of a note's ``node`` in a ``pooling``. ``route_to`` gives the routes to other nodes."""
    assert pooling.concepts
    others = [other for other in pooling.concepts.matrix.row(node) if other != node]
    return _parts(pooling.concepts, node, dict(zip(others, route_to(others), strict=True)))


def _parts(free: FreeVectors | None, row: int, routes: dict[int, Route]) -> Parts:
    if free is None or not routes:
        return Parts([], torch.zeros(0, 1))
    weights = free.matrix.row(row)
    vectors = torch.stack([free.weight[column] * weights[column] for column in routes])
    return Parts(list(routes.values()), vectors)
