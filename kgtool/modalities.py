"""The inputs that a model can read. Export, batches and models all work from these two tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgtool.ragged import Array


@dataclass(frozen=True, kw_only=True)
class Modality:
    """A set of tokens that each visit has.

    Attributes:
        name: As in the setting ``inputs``.
        title: What one token is called in an explanation.
        kind: The ``kind`` of its codes, or ``None`` if its tokens are concepts.
        relationship: The edge from a ``Visit`` that it is read from.
        column: The list of its keys in an export's visits.
        times: The list of the tokens' times. A token without one is known from the discharge.
        billed: Its tokens are not known before the discharge, unless the dataset charts them.
        attributes: Further lists with a flag or a value per token, which ``Bags`` carry along.
        part: The optional table that it is loaded from, as in the flag ``orders-not-loaded``.
        core: Its codes are labels too, so every model has them, and has a bag that may be empty.
        direct: Its relationship ends in a ``Code`` and has only a time, so one query will do.
    """

    name: str
    title: str
    kind: str | None
    relationship: str
    column: str
    times: str
    billed: bool = False
    attributes: tuple[str, ...] = ()
    part: str | None = None
    core: bool = False
    direct: bool = True


@dataclass(frozen=True)
class Feature:
    """A fact about the patient that is known at the admission.

    Attributes:
        name: As in the setting ``inputs``, and its column in an export's visits.
        width: How many numbers stand for it.
        encode: Gives ``[visits, width]`` from that column. Zero is the neutral value.
    """

    name: str
    width: int
    encode: Callable[[Array], Array]


def _age(years: Array) -> Array:
    """Years from 55 in units of 20, so that nothing is fitted; and a flag for a missing age."""
    scaled = (years.astype(float) - 55) / 20
    return np.stack([np.nan_to_num(scaled), np.isnan(scaled)], axis=1)


def _sex(sex: Array) -> Array:
    return np.select([sex == "F", sex == "M"], [1, -1], 0)[:, None]


# Codes come before concepts.
MODALITIES = {
    modality.name: modality
    for modality in [
        Modality(
            name="diagnoses",
            title="diagnosis",
            kind="diagnosis",
            relationship="DIAGNOSED",
            column="diagnoses",
            times="diagnosis_times",
            billed=True,
            core=True,
        ),
        Modality(
            name="drugs",
            title="drug",
            kind="drug",
            relationship="PRESCRIBED",
            column="drugs",
            times="drug_times",
            part="orders",
            core=True,
            direct=False,
        ),
        Modality(
            name="procedures",
            title="procedure",
            kind="procedure",
            relationship="UNDERWENT",
            column="procedures",
            times="procedure_times",
            billed=True,
            part="procedures",
        ),
        Modality(
            name="labs",
            title="lab result",
            kind="lab",
            relationship="MEASURED",
            column="labs",
            times="lab_times",
            attributes=("lab_values",),
            part="labs",
            direct=False,
        ),
        Modality(
            name="notes",
            title="note concept",
            kind=None,
            relationship="MENTIONS",
            column="concepts",
            times="concept_times",
            attributes=("negated",),
            part="notes",
            direct=False,
        ),
    ]
}
FEATURES = {feature.name: feature for feature in [Feature("age", 2, _age), Feature("sex", 1, _sex)]}
INPUTS = (*MODALITIES, *FEATURES)
CODED = {modality.kind: modality for modality in MODALITIES.values() if modality.kind}
CORE = tuple(name for name, modality in MODALITIES.items() if modality.core)
