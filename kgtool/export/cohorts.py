"""The cohorts of the CGL and Chet papers, and their way of splitting patients."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data import SPLITS
from kgtool.data.visits import keys_in, training_visits
from kgtool.errors import KgtoolError
from kgtool.ragged import list_sizes

SEED = 6669
PUBLISHED_SIZES = {"cgl": (6000, 125, 1221), "chet": (6000, 493, 1000)}


@dataclass(frozen=True)
class PublishedCohort:
    """``split`` is for the whole dataset, and ``flow`` says how the ``patients`` were chosen."""

    patients: list[str]
    split: dict[str, str]
    flow: dict[str, Any]

    def relabel(self, codes: pd.DataFrame, visits: pa.Table, protocol: str) -> pd.DataFrame:
        """The ``codes``, with the diagnoses of the cohort's ``visits`` as the labels.

        Under the ``protocol`` strict, only its training patients count.
        """
        own = _visits_of(visits, self.patients)
        if protocol == "strict":
            own = training_visits(own)
        used = codes["key"].isin(keys_in(own, "diagnoses"))
        return codes.assign(label=codes["label"].where(codes["kind"] != "diagnosis", used))


def choose_cohort(
    name: str, visits: pa.Table, noted: Collection[str], chosen: dict[str, str] | None
) -> PublishedCohort:
    """Apply the rules of the cohort ``name``, and split by them unless the user has ``chosen``.

    The other patients only train. ``noted`` holds the visits with a note other than a discharge
    summary, which ``cgl`` asks for.
    """
    table = visits.select(["patient", "visit"]).to_pandas()
    table = table.assign(diagnoses=list_sizes(visits["diagnoses"]))
    facts = table.groupby("patient").agg(
        visits=("visit", "size"), fewest=("diagnoses", "min"), last=("visit", "last")
    )
    rules = {
        "fewer than two visits": facts["visits"] < 2,
        "a visit without diagnoses": facts["fewest"] == 0,
    }
    if name == "cgl":
        rules["no note but a discharge summary in the last visit"] = ~facts["last"].isin(noted)
    inside = pd.Series(True, facts.index)
    removed = {}
    for rule, fails in rules.items():
        removed[rule] = int((inside & fails).sum())
        inside &= ~fails
    if not inside.any():
        counts = ", ".join(f"{count:,} have {rule}" for rule, count in removed.items() if count)
        notes_alone = name == "cgl" and removed[rule]
        step = "Load the notes, or give --cohort chet" if notes_alone else "Leave out --cohort"
        raise KgtoolError(f"The {name} cohort is empty: of the patients, {counts}. {step}.")

    # Ids that are numbers go by value, which is close to the order of MIMIC's admissions.
    patients = sorted(facts.index[inside], key=lambda id_: (len(id_), id_))
    outside = dict.fromkeys(facts.index[~inside], "train")
    flow = {"name": name, "patients": len(facts), "removed": removed, "kept": len(patients)}
    if chosen is None:
        forced = _forced(_visits_of(visits, patients), patients)
        forced.add(str(facts["visits"][patients].idxmax()))
        chosen = _published_split(name, patients, forced)
        flow["forced"] = len(forced)
    elif chosen.keys().isdisjoint(patients):
        raise KgtoolError(f"No patient of the split is in the {name} cohort. Check --split.")
    else:
        flow["not_held_out"] = sum(chosen.get(id_, "train") != "train" for id_ in outside)
    return PublishedCohort(patients, chosen | outside, flow)


def _visits_of(visits: pa.Table, patients: list[str]) -> pa.Table:
    return visits.filter(pc.is_in(visits["patient"], pa.array(patients, pa.string())))


def _forced(visits: pa.Table, patients: list[str]) -> set[str]:
    """The first patient with each code."""
    rank = np.asarray(pc.index_in(visits["patient"], pa.array(patients, pa.string())))
    uses = pa.table({
        "code": pc.list_flatten(visits["diagnoses"]),
        "rank": np.repeat(rank, list_sizes(visits["diagnoses"])),
    })  # fmt: skip
    firsts = uses.group_by("code").aggregate([("rank", "min")])["rank_min"]
    return {patients[first] for first in firsts.to_pylist()}


def _published_split(name: str, patients: list[str], forced: set[str]) -> dict[str, str]:
    """The published shares, as far as the forced patients leave room for them."""
    free = [patient for patient in patients if patient not in forced]
    if len(free) < 2:
        raise KgtoolError(
            f"The {name} cohort is too small to split: its rule puts {len(forced):,} of its "
            f"{len(patients):,} patients into training, as the first with some code. Give --split."
        )
    np.random.RandomState(SEED).shuffle(free)
    train, validation, test = PUBLISHED_SIZES[name]
    share = (validation + test) / (train + validation + test)
    held_out = min(max(round(share * len(patients)), 2), len(free))
    validating = max(round(held_out * validation / (validation + test)), 1)
    splits = np.repeat(SPLITS, [len(free) - held_out, validating, held_out - validating])
    return dict.fromkeys(forced, "train") | dict(zip(free, splits.tolist(), strict=True))
