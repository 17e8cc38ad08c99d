"""Leaving the process of a library's caller as it was."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preserved_environment(**defaults: str) -> Iterator[None]:
    """Set any ``defaults`` meanwhile. Undo those, and what libraries do as they are imported."""
    before = dict(os.environ)
    draws = random.getstate()
    os.environ.update(defaults | before)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
        random.setstate(draws)


@contextmanager
def preserved_state() -> Iterator[None]:
    """For work with PyTorch on the CPU: keep the environment and the random state."""
    with preserved_environment():
        import torch

        with torch.random.fork_rng(devices=[]):
            yield
