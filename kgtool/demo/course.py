"""The course of disease: who falls ill with what, how long they stay and when they return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgtool.demo.catalog import catalog, links

HOUR = 3_600
DAY = 86_400
_MOST_VISITS = 20
_ONSET = 0.06  # the chance of a new chronic disease between stays, relative to a lifetime's


@dataclass(frozen=True)
class Stays:
    """Hospital stays, by patient and then by time.

    ``table`` has patient, admitted, discharged, died and illness (a row of the diagnoses).
    ``diagnoses`` is [stays, diagnoses].
    """

    table: pd.DataFrame
    diagnoses: NDArray[np.bool_]

    def linked(self, column: str, rng: np.random.Generator, chance: float) -> NDArray[np.bool_]:
        """What the diagnoses bring, each with that ``chance``.

        The ``column`` is ``drugs``, ``symptoms`` or ``procedure``.
        """
        called_for = self.diagnoses @ links(column) > 0
        return called_for & (rng.random(called_for.shape) < chance)


def simulate(patients: int, rng: np.random.Generator) -> Stays:
    """Follow patients from their first stay until they die or stop coming back."""
    days, risk = (catalog("diagnoses")[name].to_numpy(float) for name in ("days", "risk"))
    patient = np.arange(patients)
    admitted = np.datetime64("2110-01-01", "s") + rng.integers(0, 80 * 525_600, patients) * 60
    chronic = np.zeros((patients, len(days)), bool)
    tables = []
    diagnoses = []
    for position in range(_MOST_VISITS):
        count = len(patient)
        chronic = _spread(chronic, "chronic", rng, _ONSET if position else 1)
        illness = _acute_illness(chronic, rng)
        present = _spread(chronic | np.eye(len(days), dtype=bool)[illness], "complication", rng)
        length = (present @ days + 0.5 + rng.normal(0, 0.22, count)) * DAY
        discharged = admitted + np.maximum(length, 6 * HOUR).astype(np.int64) // 60 * 60
        frailty = np.minimum(present @ risk, 5)
        died = rng.random(count) < 0.01 + 0.025 * frailty
        stay = {"admitted": admitted, "discharged": discharged, "died": died, "illness": illness}
        tables.append(pd.DataFrame({"patient": patient, **stay}))
        diagnoses.append(present)
        soon = rng.random(count) < 0.72 / (1 + np.exp(2 * (2 - frailty)))
        gap = np.where(soon, rng.uniform(2, 13, count), rng.uniform(100, 800, count)) * DAY
        back = ~died & (soon | (rng.random(count) < np.where(frailty > 2, 0.1, 0.55)))
        patient = patient[back]
        chronic = chronic[back]
        admitted = (discharged + gap.astype(np.int64) // 60 * 60)[back]
    table = pd.concat(tables, ignore_index=True).sort_values(["patient", "admitted"])
    return Stays(table.reset_index(drop=True), np.concatenate(diagnoses)[table.index])


def _spread(
    present: NDArray[np.bool_], kind: str, rng: np.random.Generator, scale: float = 1
) -> NDArray[np.bool_]:
    """Add diagnoses of one kind. The base rate and each present cause are separate chances."""
    present = present.copy()
    rate = catalog("diagnoses")["rate"].to_numpy(float)
    for row in np.flatnonzero(catalog("diagnoses")["kind"] == kind):
        spared = (1 - rate[row]) * np.exp(present @ np.log1p(-links("causes")[row]))
        present[:, row] |= rng.random(len(present)) < scale * (1 - spared)
    return present


def _acute_illness(chronic: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.int64]:
    table = catalog("diagnoses")
    weight = table["rate"].to_numpy(float) + chronic @ links("causes").T
    weight *= (table["kind"] == "acute").to_numpy()
    return np.asarray((weight / rng.exponential(size=weight.shape)).argmax(axis=1))
