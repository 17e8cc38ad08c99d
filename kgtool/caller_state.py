"""Leaving the process of a library's caller as it was."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preserved_environment(**defaults: str) -> Iterator[None]:
    """Set any ``defaults`` meanwhile. Undo those, and what libraries set as they are imported."""
    before = dict(os.environ)
    os.environ.update(defaults | before)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def preserved_state() -> Iterator[None]:
    """For work with PyTorch on the CPU: keep the environment and the random state."""
    before = random.getstate()  # which some libraries draw from as they are imported
    try:
        with preserved_environment():
            import torch

            with torch.random.fork_rng(devices=[]):
                yield
    finally:
        random.setstate(before)
