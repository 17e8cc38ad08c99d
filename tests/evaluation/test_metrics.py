import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from kgtool.evaluation import metrics
from kgtool.evaluation.scores import Scores


def draw(seed, samples, labels):
    """Scores with ties, mostly under the lowest threshold, as a large label set has them."""
    rng = np.random.default_rng(seed)
    score = (
        (rng.random((samples, labels)) ** (labels // 10 + 1))
        .round(1 + labels // 300)
        .astype(np.float32)
    )
    truth = rng.random((samples, labels)) < 0.03 + score / 2
    truth[np.arange(samples), rng.integers(labels, size=samples)] |= labels > 1
    return score, truth


def once(metric, scores, *arguments):
    return metrics.measure(lambda *both: metric(*both, *arguments), scores)


def scores_of(score, truth, prune=False):
    halves = np.array_split(np.arange(len(score)), 2)
    return Scores.join(
        [
            Scores.of(torch.tensor(score[h]), torch.tensor(truth[h]), h[0], prune=prune)
            for h in halves
        ]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("labels", [12, 1500])
def test_multilabel_metrics_equal_scikit_learn(seed, labels):
    score, truth = draw(seed, 40, labels)
    scores = scores_of(score, truth, prune=True)
    assert (len(scores.score) < score.size / 2) == (labels > 1000)
    assert once(metrics.sample_auprc, scores) == pytest.approx(
        sk.average_precision_score(truth, score, average="samples")
    )
    for threshold in (0.01, 0.3):
        pair = truth, score > threshold
        assert once(metrics.sample_f1, scores, threshold) == pytest.approx(
            sk.f1_score(*pair, average="samples")
        )
        assert once(metrics.sample_jaccard, scores, threshold) == pytest.approx(
            sk.jaccard_score(*pair, average="samples")
        )
        assert once(metrics.weighted_f1, scores, threshold) == pytest.approx(
            sk.f1_score(*pair, average="weighted", zero_division=0)
        )
    rank = (-score).argsort(axis=1, kind="stable").argsort(axis=1)
    inflated = sk.f1_score(
        truth, rank < truth.sum(1, keepdims=True), average="weighted", zero_division=0
    )
    assert once(metrics.inflated_weighted_f1, scores) == pytest.approx(inflated)
    assert once(metrics.recall_at, scores, 10) == pytest.approx(
        sk.recall_score(truth, rank < 10, average="samples")
    )


@pytest.mark.parametrize("seed", range(3))
def test_binary_metrics_equal_scikit_learn(seed):
    score, truth = draw(seed, 200, 1)
    scores = scores_of(score, truth)
    assert once(metrics.auroc, scores) == pytest.approx(sk.roc_auc_score(truth, score))
    assert once(metrics.auprc, scores) == pytest.approx(sk.average_precision_score(truth, score))
    assert once(metrics.weighted_f1, scores, 0.4) == pytest.approx(sk.f1_score(truth, score > 0.4))
    some = np.arange(200) % 3 == 1
    assert once(metrics.auroc, scores.of_samples(some)) == pytest.approx(
        sk.roc_auc_score(truth[some], score[some])
    )


def test_class_metrics_equal_scikit_learn():
    rng = np.random.default_rng(0)
    score, classes = rng.dirichlet(np.ones(10), 300), rng.integers(10, size=300)
    scores = scores_of(score, classes[:, None] == np.arange(10))
    assert once(metrics.weighted_auroc, scores) == pytest.approx(
        sk.roc_auc_score(classes, score, multi_class="ovr", average="weighted")
    )
    assert once(metrics.recall_at, scores, 1) == pytest.approx(
        sk.accuracy_score(classes, score.argmax(1))
    )


@pytest.mark.parametrize("name", metrics.SCORINGS)
def test_an_empty_split_leaves_every_metric_undefined(name):
    scoring, empty = metrics.SCORINGS[name], Scores.join([])
    assert scoring.choose_threshold(empty) is None
    assert {once(metric, empty) for metric in scoring.metrics(0.5).values()} == {None}


def test_one_class_leaves_auroc_undefined():
    score = np.linspace(0, 1, 6)[:, None]
    assert once(metrics.auroc, scores_of(score, score >= 0)) is None
    assert once(metrics.auprc, scores_of(score, score < 0)) is None


@pytest.mark.parametrize("name", metrics.SCORINGS)
def test_a_weight_counts_a_sample_that_many_times(name):
    rng = np.random.default_rng(0)
    score, truth = draw(0, 60, 1 if metrics.SCORINGS[name].headline == "auroc" else 10)
    if name == "classes":
        truth = rng.integers(10, size=(60, 1)) == np.arange(10)
    weights = rng.multinomial(60, np.full(60, 1 / 60), size=3)
    for title, metric in metrics.SCORINGS[name].metrics(0.3).items():
        if title == "calibration-slope":  # it is approximate, and test_calibration.py has it
            continue
        drawn = [scores_of(score.repeat(w, 0), truth.repeat(w, 0)) for w in weights]
        assert metric(scores_of(score, truth), weights) == pytest.approx(
            [once(metric, s) for s in drawn]
        )


@pytest.mark.parametrize("name", [name for name, s in metrics.SCORINGS.items() if s.ranks_labels])
def test_pruning_changes_no_metric_that_allows_it(name):
    score, truth = draw(0, 20, 1500)
    for metric in metrics.SCORINGS[name].for_labels(1500).metrics(0.05).values():
        assert once(metric, scores_of(score, truth, prune=True)) == once(
            metric, scores_of(score, truth)
        )
