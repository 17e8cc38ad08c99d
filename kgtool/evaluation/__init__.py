"""Scores into metrics, with intervals and trivial baselines."""

# No score is shown that rests on fewer.
FEWEST_EVENTS = 10
FEWEST_PATIENTS = 5

# The metrics that are not better for being higher.
BRIER = "brier"
SLOPE = "calibration-slope"
MEAN_PREDICTION = "mean-prediction"
