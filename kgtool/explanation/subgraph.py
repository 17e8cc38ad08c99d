"""The few edges that a concept's embedding rests on."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from kgtool.errors import KgtoolError
from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.graph.edge_masks import MaskedEmbedding

RANDOM_REMOVALS = 20


@dataclass(frozen=True)
class Faithfulness:
    """The effect of removing what an explanation names, and the mean for as much at random."""

    removed: int
    effect: float
    random_effect: float


@dataclass(frozen=True)
class Subgraph:
    """``edges`` has a row per pair of nodes, heaviest first: near, far, weight and spread.

    The weight is the mask's mean over seeds, and the spread its deviation. ``reach`` counts the
    nodes that the embedding depends on.
    """

    edges: pd.DataFrame
    reach: int
    faithfulness: Faithfulness


def explain_node(
    concepts: ConceptEmbedding, node: int, *, size: int, threshold: float, seed: int, seeds: int
) -> Subgraph:
    """At most ``size`` edges of at least the weight ``threshold``, connected to the node.

    The embedding is that of ``concepts``. Weights are the mean over so many ``seeds``, from
    ``seed`` on.
    """
    masked = MaskedEmbedding(concepts, node)
    if not masked.edges.numel():
        raise KgtoolError(
            "This concept has no edges in the run's graph, so its name is all that counts."
        )
    pairs, pair_of_edge = masked.edges.sort(0).values.unique(dim=1, return_inverse=True)
    masks = torch.stack([masked.learn_mask(seed + number) for number in range(seeds)])
    weights = (
        torch.zeros(seeds, pairs.size(1))
        .scatter_reduce(1, pair_of_edge.expand_as(masks), masks, "amax")
        .numpy()
    )
    edges = _grow(node, pairs.T.tolist(), weights.mean(0).tolist(), size, threshold)

    def effect(removed: np.ndarray) -> float:
        return (
            masked.error(1 - torch.isin(pair_of_edge, torch.tensor(removed)).float()).sqrt().item()
        )

    rng = np.random.default_rng(seed)
    chosen = edges.pop("pair").to_numpy(np.int64)
    random = [effect(rng.choice(pairs.size(1), len(chosen), False)) for _ in range(RANDOM_REMOVALS)]
    edges = edges.assign(weight=weights.mean(0)[chosen], spread=weights.std(0)[chosen])
    faithfulness = Faithfulness(len(chosen), effect(chosen), float(np.mean(random)))
    return Subgraph(
        edges.sort_values("weight", ascending=False, ignore_index=True),
        len(masked.inputs),
        faithfulness,
    )


def _grow(
    centre: int, pairs: list[list[int]], weight: list[float], size: int, threshold: float
) -> pd.DataFrame:
    """Add the heaviest edge that touches the subgraph, again and again."""
    touching = defaultdict(list)
    for pair, (a, b) in enumerate(pairs):
        if weight[pair] >= threshold:
            touching[a].append((-weight[pair], pair, a, b))
            touching[b].append((-weight[pair], pair, b, a))
    frontier = sorted(touching.pop(centre, []))
    chosen = dict[int, tuple[int, int, int]]()
    while frontier and len(chosen) < size:
        _, pair, near, far = heapq.heappop(frontier)
        chosen.setdefault(pair, (pair, near, far))
        for edge in touching.pop(far, []):
            heapq.heappush(frontier, edge)
    return pd.DataFrame(list(chosen.values()), columns=["pair", "near", "far"])
