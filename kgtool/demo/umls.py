"""A generated UMLS release in RRF: the core, then any number of filler concepts."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from kgtool.demo.catalog import catalog
from kgtool.demo.core_umls import core_atoms, core_relations, drug_forms
from kgtool.demo.filler import filler_names, ndc, packages, pick, rare_codes, skewed, text
from kgtool.demo.table_files import RRF_COLUMNS, TableFiles

_CHUNK = 100_000
_FIRST_FILLER = 1_000
_TYPES = {
    "T047": "Disease or Syndrome",
    "T184": "Sign or Symptom",
    "T061": "Therapeutic or Preventive Procedure",
    "T121": "Pharmacologic Substance",
    "T200": "Clinical Drug",
}
_INVERSE = {
    "isa": "inverse_isa",
    "may_treat": "may_be_treated_by",
    "treats": "treated_by",
    "manifestation_of": "has_manifestation",
    "cause_of": "due_to",
    "has_focus": "focus_of",
    "consists_of": "constitutes",
    "has_ingredient": "ingredient_of",
}
_FILLER_SOURCES = ["SNOMEDCT_US", "MSH", "NCI", "MEDCIN", "LNC", "MDR"]
_VARIANTS = ["", " NOS", " (disorder)", ", unspecified", " syndrome", " finding", " disease"]


def write_umls(folder: Path, *, concepts: int = 0, seed: int = 0) -> Path:
    """Write a release under ``folder`` and return the path to load.

    The core has a few hundred concepts, with real codes and made-up CUIs. ``concepts`` adds that
    many more, each with about 5 atoms and 18 relation rows, as in a full release. The same ``seed``
    gives the same files.
    """
    files = TableFiles(folder / "META")
    rng = np.random.default_rng(seed)
    _write_core(files, concepts)
    for start in range(0, concepts, _CHUNK):
        _write_filler(files, rng, np.arange(start, min(start + _CHUNK, concepts)), concepts)
    with (files.folder / "MRFILES.RRF").open("w", encoding="utf-8", newline="\n") as listing:
        for name, rows in sorted(files.rows.items()):
            columns = RRF_COLUMNS[name.removesuffix(".RRF")].split()
            size = (files.folder / name).stat().st_size
            listing.write(f"{name}|Generated|{','.join(columns)}|{len(columns)}|{rows}|{size}|\n")
    return folder


def _write_core(files: TableFiles, concepts: int) -> None:
    atoms = pd.DataFrame(core_atoms())
    atoms["number"] = pd.factorize(atoms["concept"])[0]
    atoms["preferred"] = ~atoms["number"].duplicated()
    for column, source in [("icd9", "ICD9CM"), ("icd10", "ICD10CM")]:
        rare = rare_codes(column, concepts).rename(columns={"code": "CODE", "name": "STR"})
        rare = rare.assign(number=rare.index + _FIRST_FILLER, SAB=source, TTY="PT", preferred=False)
        atoms = pd.concat([atoms, rare], ignore_index=True)
    atoms = _write_atoms(files, atoms)
    tree = atoms.merge(
        atoms, left_on=["SAB", "CODE"], right_on=["SAB", "parent"], suffixes=("1", "2")
    )
    _write_relations(files, tree.assign(RELA="isa"))
    by_name = atoms[atoms["preferred"]].set_index("concept")
    _write_types(files, by_name)
    facts = pd.DataFrame(core_relations(), columns=["2", "RELA", "1", "SAB"])
    for end in "12":
        facts = facts.join(by_name[["CUI", "AUI"]].add_suffix(end), on=end)
    _write_relations(files, facts)
    products = by_name.loc[[product for *_, product in drug_forms()]].reset_index()
    for package in range(packages(concepts)):
        codes = ndc(np.arange(len(products)), package)
        _write_attributes(files, products.assign(ATN="NDC", ATV=codes))
    diagnoses = catalog("diagnoses")
    texts = diagnoses["name"] + ", classed under " + diagnoses["category"].str.lower() + "."
    files.rrf("MRDEF", by_name.loc[diagnoses["term"]].assign(DEF=texts.to_numpy()))


def _write_filler(
    files: TableFiles, rng: np.random.Generator, chunk: NDArray[np.int64], concepts: int
) -> None:
    counts = rng.geometric(1 / 5, len(chunk))
    owner = np.repeat(np.arange(len(chunk)), counts)
    first = np.diff(owner, prepend=-1) > 0
    variant = np.where(first, 0, rng.integers(len(_VARIANTS), size=len(owner)))
    atoms = pd.DataFrame({
        "number": chunk[owner] + _FIRST_FILLER,
        "preferred": first,
        "STR": pick(filler_names(chunk), owner) + pick(_VARIANTS, variant),
        "SAB": pick(_FILLER_SOURCES, skewed(rng, len(_FILLER_SOURCES), len(owner))),
        "TTY": pick(["SY", "PT"], first),
        "CODE": _ids("", chunk[owner] + 10_000_000, 8),
        "LAT": pick(["ENG", "SPA"], ~first & (rng.random(len(owner)) < 0.35)),
        "SUPPRESS": pick(["N", "O"], ~first & (rng.random(len(owner)) < 0.1)),
    })  # fmt: skip
    atoms = _write_atoms(files, atoms)
    named = atoms[first].reset_index(drop=True)
    _write_types(files, named.assign(TUI=pick(["T047", "T184"], chunk % 2)))
    _write_attributes(files, atoms.assign(ATN="ACTIVE", ATV="1"))
    files.rrf("MRDEF", named[::7].assign(DEF="A generated concept: " + named["STR"]))
    subject = rng.integers(len(chunk), size=round(len(chunk) * 9.25))
    # Half of the relations lead to a few hubs, and the rest to concepts close by.
    near = (chunk[subject] + rng.integers(1, 50, len(subject))) % concepts
    target = np.where(rng.random(len(subject)) < 0.5, skewed(rng, concepts, len(subject)), near)
    relas = ["isa", "manifestation_of", "cause_of", "may_treat"]
    facts = pd.DataFrame({
        "RELA": pick(relas, skewed(rng, len(relas), len(subject))),
        "SAB": pick(named["SAB"], subject),
        "CUI2": pick(named["CUI"], subject),
        "CUI1": _ids("C", target + _FIRST_FILLER, 7),
    })  # fmt: skip
    _write_relations(files, facts)


def _write_atoms(files: TableFiles, atoms: pd.DataFrame) -> pd.DataFrame:
    serial = np.arange(len(atoms)) + files.rows["MRCONSO.RRF"]
    atoms = atoms.assign(
        CUI=_ids("C", atoms["number"], 7),
        TS=pick(["S", "P"], atoms["preferred"]),
        STT="PF",
        ISPREF="Y",
        SRL="0",
        **{f"{letter}UI": _ids(letter, serial, 8) for letter in "LSA"},
        **{name: value for name, value in [("LAT", "ENG"), ("SUPPRESS", "N")] if name not in atoms},
    )
    files.rrf("MRCONSO", atoms)
    return atoms


def _write_types(files: TableFiles, concepts: pd.DataFrame) -> None:
    files.rrf("MRSTY", concepts.assign(STY=concepts["TUI"].map(_TYPES)))


def _write_attributes(files: TableFiles, atoms: pd.DataFrame) -> None:
    files.rrf("MRSAT", atoms.assign(METAUI=atoms["AUI"], STYPE="AUI"))


def _write_relations(files: TableFiles, facts: pd.DataFrame) -> None:
    """Write each fact "CUI2 RELA CUI1" and its mirror."""
    level = "AUI" if "AUI1" in facts else "CUI"
    facts = facts.assign(STYPE1=level, STYPE2=level, SL=facts["SAB"], SUPPRESS="N")
    mirror = facts.rename(columns={"CUI1": "CUI2", "CUI2": "CUI1", "AUI1": "AUI2", "AUI2": "AUI1"})
    for rows, rel in [(facts, "CHD"), (mirror.assign(RELA=facts["RELA"].map(_INVERSE)), "PAR")]:
        serial = _ids("R", np.arange(len(rows)) + files.rows["MRREL.RRF"], 9)
        files.rrf("MRREL", rows.assign(REL=pick(["RO", rel], facts["RELA"] == "isa"), RUI=serial))


def _ids(letter: str, numbers: ArrayLike, digits: int) -> "pd.Series[str]":
    return letter + text(numbers).str.zfill(digits)
