"""An export into a run: samples, training, metrics."""
