import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

import kgtool
from kgtool.evaluation.calibration import Calibration, Logits
from kgtool.evaluation.metrics import measure
from kgtool.evaluation.reliability import brier, calibration_slope
from kgtool.evaluation.scores import Scores
from tests.exports import make_export, random_patients
from tests.problems import tiny


def draw(seed, samples, slope=1.0, shift=0.0, labels=1):
    """A model whose logits need this slope and shift."""
    rng = np.random.default_rng(seed)
    right = rng.normal(-3, 1.5, (samples, labels))
    truth = rng.random(right.shape) < expit(right)
    return Logits(torch.tensor((right - shift) / slope), torch.tensor(truth).float())


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.5, 1), (2, 3)])
def test_it_finds_the_map_of_each_label(slope, shift):
    slopes = np.array([slope, 1])
    validation, training = (draw(seed, 20_000, slopes, np.array([shift, 0]), 2) for seed in (0, 1))
    found = Calibration.fit(validation, training, exclusive=False)
    np.testing.assert_allclose(found.slope, slopes, rtol=0.06)
    np.testing.assert_allclose(found.intercept, [shift, 0], atol=0.25)


def test_classes_get_a_temperature_and_their_own_rates():
    generator = torch.Generator().manual_seed(0)
    right = torch.randn(9000, 3, generator=generator)
    truth = torch.eye(3)[right.softmax(1).multinomial(1, generator=generator)[:, 0]]
    given = (3 * right + torch.tensor([2, 0, 0])).log_softmax(1)
    found = Calibration.fit(Logits(given, truth), None, exclusive=True)
    assert (found(given).softmax(1) - right.softmax(1)).abs().mean() < 0.01


def test_the_training_rate_steadies_a_small_validation_split():
    training, new = draw(100, 20_000, shift=0.5), draw(101, 20_000, shift=0.5)

    def error(rates):
        fits = [Calibration.fit(draw(n, 100, shift=0.5), rates, exclusive=False) for n in range(20)]
        means = torch.stack([each(new.logits).sigmoid().mean() for each in fits])
        return (means / (new.logits + 0.5).sigmoid().mean() - 1).abs().mean()

    assert error(training) < 0.7 * error(None)


def test_it_follows_validation_where_training_was_balanced():
    logits, truth = draw(0, 40_000, shift=-2.2)
    kept = (truth[:, 0] > 0) | (torch.arange(len(truth)) % 9 == 0)
    validation = draw(1, 3000, shift=-2.2)
    found = Calibration.fit(validation, Logits(logits[kept], truth[kept]), exclusive=False)
    assert found(logits).sigmoid().mean().item() == pytest.approx(truth.mean().item(), rel=0.1)


@pytest.mark.parametrize("slope", [0.3, 1, 2.5])
def test_the_metrics_and_the_slopes_spread_are_scikit_learns(slope):
    logits, truth = draw(0, 3000, slope, shift=-3)
    scores = Scores.of(logits.sigmoid(), truth)
    assert measure(brier, scores) == pytest.approx(brier_score_loss(scores.truth, scores.score))
    weights = np.random.default_rng(0).multinomial(3000, np.full(3000, 1 / 3000), size=9)
    weights = np.vstack([np.ones(3000), weights])
    x = logit(scores.score.clip(1e-7, 1 - 1e-7))[:, None]
    fits = [LogisticRegression(C=1e9, tol=1e-9).fit(x, scores.truth, each) for each in weights]
    exact = np.array([each.coef_.item() for each in fits])
    found = calibration_slope(scores, weights)
    assert found[0] == pytest.approx(exact[0], rel=1e-5)
    assert np.abs(found - exact).max() < 0.3 * exact.std()


@pytest.mark.parametrize("score", [[0.2] * 4, [0.1, 0.2, 0.8, 0.9]])
def test_a_constant_or_perfect_score_has_no_slope(score):
    scores = Scores.of(torch.tensor(score)[:, None], torch.tensor([[0], [0], [1], [1]]))
    assert measure(calibration_slope, scores) is None


@pytest.mark.parametrize(("task", "metric"), [("readmission", "auroc"), ("medication", "auprc")])
def test_it_changes_a_runs_scores_and_not_their_ranking(tmp_path, task, metric):
    make_export(tmp_path, random_patients(0, 60))
    configs = (tiny("mlp") | {"calibrate": calibrate} for calibrate in (True, False))
    runs = [kgtool.train(task, model="mlp", config=each, home=tmp_path) for each in configs]
    on, off = (run.metrics.query("split == 'test'").set_index("metric")["value"] for run in runs)
    assert on[metric] == pytest.approx(off[metric]) and on["brier"] != pytest.approx(off["brier"])
