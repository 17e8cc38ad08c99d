"""The baselines that learn nothing, which every score stands beside."""

import numpy as np
import scipy.sparse
import torch

from kgtool.data.samples import Samples
from kgtool.evaluation.predictor import parts_of
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.scores import Scores
from kgtool.ragged import Array, owners, ranges


def trivial_scores(problem: Problem, split: str) -> dict[str, Scores]:
    """The scores of each trivial baseline on a ``split`` of the ``problem``.

    ``frequency`` gives each label its share in training. ``last-visit`` repeats the labels of the
    patient's last visit, and ``history`` gives each its share of their earlier visits. Those two
    break ties by frequency.
    """
    samples = problem.samples[split]
    prior = problem.target.probabilities(problem.target.prior_logits)
    labels = problem.labels
    with_own = labels.recorded is not None
    truth = (labels.truth if labels.recorded is None else labels.recorded).astype(np.float32)
    parts: dict[str, list[Scores]] = {"frequency": []}
    if labels.known_history or with_own:
        parts |= {"last-visit": [], "history": []}
    for rows in parts_of(samples):
        true = samples.truth(rows)
        for name, found in parts.items():
            score = prior.expand_as(true)
            if name != "frequency":
                seen = _visits_seen(samples, rows, last_only=name == "last-visit", own=with_own)
                score = 0.95 * torch.from_numpy((seen @ truth).toarray()) + 0.01 * score
            found.append(Scores.of(score, true, int(rows[0]), prune=problem.scoring.ranks_labels))
    return {name: Scores.join(found) for name, found in parts.items()}


def _visits_seen(
    samples: Samples, rows: Array, *, last_only: bool, own: bool
) -> scipy.sparse.csr_array:
    """``[rows, visits]``: equal weights on each sample's history, and maybe its ``own`` visit."""
    length = samples.length[rows]
    sizes = length.clip(max=0 if own else 1) if last_only else length
    views = samples.history[ranges(samples.start[rows] + length - sizes, sizes)]
    sample = owners(sizes)
    visit = samples.views[views, 0]
    if own:
        sample = np.concatenate([sample, np.arange(len(rows))])
        visit = np.concatenate([visit, samples.visit[rows]])
    weights = (1 / np.bincount(sample)[sample]).astype(np.float32)
    shape = len(rows), len(samples.inputs.cohort)
    return scipy.sparse.csr_array((weights, (sample, visit)), shape=shape)
