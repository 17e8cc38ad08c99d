"""Settings into a fitted estimator: the models by name, the one trainer, and the hardware."""
