"""Scores into metrics, with intervals and trivial baselines."""

# No score is shown that rests on fewer.
FEWEST_EVENTS = 10
FEWEST_PATIENTS = 5
