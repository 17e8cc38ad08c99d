import numpy as np
import pytest

import kgtool
from kgtool.report import charts
from tests.exports import make_export, random_patients
from tests.problems import tiny


@pytest.mark.parametrize("task", ["readmission", "diagnosis", "length-of-stay"])
def test_no_point_of_a_curve_rests_on_under_ten_patients(tmp_path, monkeypatch, task):
    make_export(tmp_path, random_patients(0, 175))
    overfit = {"epochs": 30, "learning_rate": 0.05, "select": "loss", "validate_every": 30}
    config = tiny("mlp", {"fine_tuning": overfit})
    test = kgtool.train(task, model="mlp", config=config, home=tmp_path).predictions
    test = test.query("split == 'test'").sort_values("score", ignore_index=True)
    drawn, lines = {}, charts.lines

    def record(title, x, y, series, **options):
        drawn[title] = series
        return lines(title, x, y, series, **options)

    monkeypatch.setattr(charts, "lines", record)
    kgtool.write_report(home=tmp_path)
    predicted, observed = drawn["Calibration"][""]
    assert len(predicted) > 1
    for mean, rate in zip(predicted, observed, strict=True):  # each bin follows from its mean
        means = test["score"].astype(float).expanding().mean()
        size = int(np.argmin(np.abs(means - mean))) + 1
        part, test = test[:size], test[size:].reset_index(drop=True)
        if task == "readmission":  # the others keep only the scores that their metrics need
            assert part["truth"].mean() == pytest.approx(rate)
        assert part["patient"].nunique() >= 10
