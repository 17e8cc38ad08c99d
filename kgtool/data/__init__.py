"""An export on disk, and the arrays and batches that are cut from it."""

SPLITS = ("train", "validation", "test")
