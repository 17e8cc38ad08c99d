"""An export on disk, and the arrays and batches that are cut from it."""

SPLITS = ("train", "validation", "test")
FOLLOW_UP = "follow-up"  # the split of visits that only give the outcomes of earlier ones
