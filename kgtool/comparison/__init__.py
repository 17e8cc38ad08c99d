"""Models and seeds on one split, in one table with intervals."""
