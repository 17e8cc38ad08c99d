"""An export into a run: samples, training, metrics."""

TASKS = ("medication", "diagnosis", "heart-failure", "readmission", "length-of-stay")
