"""An export into a run: samples, training, metrics."""

TASKS = ("medication", "diagnosis", "heart-failure", "readmission", "length-of-stay")
# No score is shown that rests on fewer.
FEWEST_EVENTS = 10
FEWEST_PATIENTS = 5
