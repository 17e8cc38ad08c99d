"""Notes that tell of a stay, with affirmed and negated findings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgtool.demo.catalog import catalog, links, terms
from kgtool.demo.course import HOUR, Stays
from kgtool.demo.filler import filler_names, pick, skewed

_FILLER_PER_NOTE = 32
_TOPICS_PER_STAY = 3_000
_ROUTINE = [
    " was noted on rounds and will be followed.\n",
    " is as before; the team has been made aware.\n",
    " was discussed with the family at the bedside.\n",
    " is unlikely, given the results from overnight.\n",
]


def stay_notes(
    stays: Stays, drugs: NDArray[np.bool_], rng: np.random.Generator, *, more: int, concepts: int
) -> pd.DataFrame:
    """Rows of stay, category, time and text: three notes a stay, and about ``more`` besides.

    ``drugs`` is ``[stays, drugs]``. The admission note, written within hours, names the acute
    illness. The discharge summary names every diagnosis. With ``concepts``, the further notes
    mention the filler of such a UMLS.
    """
    table = stays.table
    count = len(stays.table)
    names = terms("causes")
    symptoms = terms("symptoms")
    illness = table["illness"].to_numpy()
    kind = catalog("diagnoses")["kind"].to_numpy()
    complaints = links("symptoms")[illness] > 0
    found = stays.linked("symptoms", rng, 0.6) | complaints
    absent = ~found & (rng.random(found.shape) < 0.05)
    excluded = ~stays.diagnoses & (kind == "acute") & (rng.random(stays.diagnoses.shape) < 0.05)
    admission = (
        _listed("Admitted with ", complaints, symptoms)
        + _listed("Denies ", absent, symptoms)
        + _listed("Past history: ", stays.diagnoses & (kind == "chronic"), names)
        + _listed("No evidence of ", excluded, names)
        + ("Assessment: " + pick(names, illness) + ".\n")
    )
    nursing = _listed("Reports ", found, symptoms) + _listed("No ", absent, symptoms) + "Resting."
    summary = (
        _listed("Discharge diagnoses: ", stays.diagnoses, names)
        + _listed("Tests were negative for ", excluded, names)
        + _listed("Treated with ", drugs, terms("drugs"))
        + pick(["Follow up with [**Doctor 1**].", "The patient died."], table["died"])
    )
    length = (table["discharged"] - table["admitted"]).dt.total_seconds().to_numpy()
    each = np.arange(count)
    others = np.repeat(np.arange(count), rng.poisson(more, count))
    routine = _routine(others, rng, concepts) if concepts else pick(nursing, others)
    parts = [
        (each, "Physician ", rng.uniform(1, 5, count) * HOUR, admission),
        (each, "Nursing", rng.uniform(0.3, 0.9, count) * length, nursing),
        (each, "Discharge summary", length, summary),
        (others, "Nursing/other", rng.random(len(others)) * length[others], routine),
    ]
    admitted = table["admitted"].to_numpy()
    return pd.concat(
        pd.DataFrame({
            "stay": stay,
            "category": category,
            "time": admitted[stay] + (seconds // 60 * 60).astype("m8[s]"),
            "text": body,
        })
        for stay, category, seconds, body in parts
    ).reset_index(drop=True)  # fmt: skip


def _listed(lead: str, chosen: NDArray[np.bool_], words: list[str]) -> "pd.Series[str]":
    """For each row, one sentence that lists the chosen words, or nothing."""
    listed = _joined(pick(words, chosen.nonzero()[1]), chosen.sum(axis=1), ", ")
    return (lead + listed + ".\n").where(listed != "", "")


def _routine(stay: NDArray[np.int64], rng: np.random.Generator, concepts: int) -> "pd.Series[str]":
    """Notes of about 2 kB. Like real ones, those of one stay repeat one another."""
    owner = np.repeat(stay, _FILLER_PER_NOTE)
    slots, slot = np.unique(
        owner * _TOPICS_PER_STAY + skewed(rng, _TOPICS_PER_STAY, len(owner)), return_inverse=True
    )
    topic = skewed(rng, min(concepts, 20_000 + concepts // 50), len(slots))[slot]
    used, position = np.unique(topic, return_inverse=True)
    lines = pick(filler_names(used).str.capitalize(), position)
    lines += pick(_ROUTINE, (owner + topic) % len(_ROUTINE))
    return _joined(lines, np.full(len(stay), _FILLER_PER_NOTE), "")


def _joined(words: "pd.Series[str]", sizes: NDArray[np.int64], glue: str) -> "pd.Series[str]":
    values = pa.table({"words": words})["words"].combine_chunks()
    lists = pa.LargeListArray.from_arrays(np.append(0, sizes.cumsum()), values)
    return pd.Series(pc.binary_join(lists, pa.scalar(glue, values.type)), dtype="str")
