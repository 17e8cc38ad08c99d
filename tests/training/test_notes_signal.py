"""Generated data in which only the polarity of one note concept tells what comes next."""

import numpy as np
import pytest

from kgtool.runs.training import train
from tests.exports import TINY, make_export, visit

LONGER = {"fine_tuning": {"epochs": 25, "learning_rate": 0.01, "validate_every": 5}}


def patients():
    """Every first visit mentions N0: affirmed where heart failure follows, else negated."""
    rng, cohort = np.random.default_rng(0), {}
    for number in range(400):
        ill = bool(rng.random() < 0.5)
        others = [
            (f"N{i}", bool(rng.random() < 0.5), 1) for i in rng.choice(range(1, 12), 4, False)
        ]
        first = visit(0, [f"401.{rng.integers(4)}"], ["C07AB"], [("N0", not ill, 1), *others])
        split = ("train", "train", "validation", "test")[number % 4]
        cohort[f"p{number}"] = split, [first, visit(30, ["428.0" if ill else "486.0"], ["C03AA"])]
    return cohort


@pytest.mark.parametrize("model", ["mmugl", "mmugl-paper"])
def test_the_signal_is_found_with_notes_and_not_without(tmp_path, model):
    make_export(tmp_path, patients())
    auroc = {}
    for notes in (True, False):
        run = train("heart-failure", model=model, config=TINY | LONGER, notes=notes, home=tmp_path)
        auroc[notes] = run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item()
    assert auroc[True] > 0.95
    assert 0.35 < auroc[False] < 0.65
