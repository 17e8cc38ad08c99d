"""Made-up samples, whose stored scores show whether a model's code still is what was trained.

Stored runs depend on these very samples, so changing them needs a new format of runs.
"""

import numpy as np
import torch

from kgtool.data.model_graph import ModelGraph
from kgtool.modalities import MODALITIES
from kgtool.models.bags import Bags
from kgtool.models.batch import Batch, Visits

_SIZES = np.array([2, 5, 3, 8, 1, 6, 4])  # of each visit's bags
_STRIDE = 7919


def probe(model_graph: ModelGraph, *, with_current: bool) -> Batch:
    """Four samples of ``model_graph``'s known tokens, with their own visit ``with_current``."""
    vocabulary = model_graph.vocabulary
    bags = {name: _bags(model_graph, name) for name in vocabulary.modalities}
    reasons = None
    if model_graph.preprocessing.links:  # each drug is for the first diagnosis of its visit
        diagnoses = bags["diagnoses"]
        visit = bags["drugs"].owner
        has_reason = diagnoses.sizes[visit] > 0
        reasons = Bags.of(diagnoses.ptr[visit][has_reason].numpy(), has_reason.long().numpy())
    features = torch.linspace(-1, 1, 4 * vocabulary.features).view(4, vocabulary.features)
    return Batch(
        visits=Visits(bags, torch.from_numpy(_SIZES * 10).float(), reasons),
        sequences=torch.tensor([[0, 1, 2], [4, 5, 0]]),
        sequence_lengths=(3, 2),
        sequence=torch.tensor([0, 0, 1, 1]),
        length=torch.tensor([1, 3, 1, 2]),
        current=torch.tensor([1, 3, 5, 6]) if with_current else None,
        features=features,
    )


def _bags(model_graph: ModelGraph, name: str) -> Bags:
    modality = MODALITIES[name]
    vocabulary = model_graph.vocabulary
    rows = vocabulary.rows(name) if modality.kind else slice(0, model_graph.knowledge.known_nodes)
    count = rows.stop - rows.start if name in vocabulary.inputs else 0
    sizes = _SIZES.clip(max=count)
    number = np.arange(sizes.sum())
    attributes = dict.fromkeys(modality.attributes, number % 3 == 0)
    return Bags.of(rows.start + number * _STRIDE % max(count, 1), sizes, **attributes)
