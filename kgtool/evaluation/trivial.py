"""The baselines that learn nothing, which every score stands beside."""

import numpy as np
import scipy.sparse
import torch

from kgtool.data.samples import Samples
from kgtool.evaluation.predictor import parts_of
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.scores import Scores
from kgtool.ragged import Array, offsets, ranges


def trivial_scores(problem: Problem, split: str) -> dict[str, Scores]:
    """The scores of each trivial baseline on a ``split`` of the ``problem``.

    ``frequency`` gives each label its share in training. ``last-visit`` repeats the labels of the
    patient's last visit, and ``history`` gives each its share of their earlier visits. Those two
    break ties by frequency.
    """
    samples = problem.samples[split]
    prior = problem.target.probabilities(problem.target.prior_logits)
    truth = problem.labels.truth.astype(np.float32)
    parts: dict[str, list[Scores]] = {"frequency": []}
    if problem.labels.known_history:
        parts |= {"last-visit": [], "history": []}
    for rows in parts_of(samples):
        true = samples.truth(rows)
        for name, found in parts.items():
            score = prior.expand_as(true)
            if name != "frequency":
                share = _earlier_visits(samples, rows, last_only=name == "last-visit") @ truth
                score = 0.95 * torch.from_numpy(share.toarray()) + 0.01 * score
            found.append(Scores.of(score, true, int(rows[0]), prune=problem.scoring.ranks_labels))
    return {name: Scores.join(found) for name, found in parts.items()}


def _earlier_visits(samples: Samples, rows: Array, *, last_only: bool) -> scipy.sparse.csr_array:
    """``[rows, visits]``: equal weights on the visits of each sample's history."""
    length = samples.length[rows]
    sizes = length.clip(max=1) if last_only else length
    views = samples.history[ranges(samples.start[rows] + length - sizes, sizes)]
    weights = np.repeat(1 / sizes.clip(min=1), sizes).astype(np.float32)
    entries = weights, samples.views[views, 0], offsets(sizes)
    return scipy.sparse.csr_array(entries, shape=(len(rows), samples.labels.shape[0]))
