"""Dictionaries for the notes benchmark: the terms of a release, padded to any number.

python -m benchmarks.notes_dictionary RELEASE TERMS FOLDER writes a padded release that also loads.
"""

import random
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from kgtool.demo.table_files import RRF_COLUMNS, TableFiles
from kgtool.notes.dictionary import NAME_BONUS
from kgtool.sources import PAPER_TYPES

_CHUNK = 500_000


def read_rrf(release: Path, name: str, columns: str) -> pd.DataFrame:
    """Some columns of a table, plain or gzipped, in a release folder or its META folder."""
    path = next(iter(sorted(release.glob(f"**/{name}.RRF*"))), None)
    if path is None:
        sys.exit(f"There is no {name}.RRF under {release}.")
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=[*RRF_COLUMNS[name].split(), "end"]),
        csv.ParseOptions(delimiter="|", quote_char=False),
        csv.ConvertOptions(
            include_columns=columns.split(),
            column_types=dict.fromkeys(columns.split(), pa.string()),
        ),
    ).to_pandas()


def read_dictionary(release: Path) -> pd.DataFrame:
    """The unsuppressed English terms of every source, of the accepted semantic types.

    ``bonus`` is as kgtool takes it from the graph, and ``ispref`` as QuickUMLS's installer does.
    """
    atoms = read_rrf(release, "MRCONSO", "CUI LAT TS STT ISPREF STR SUPPRESS")
    types = read_rrf(release, "MRSTY", "CUI TUI")
    accepted = types.loc[types["TUI"].isin(PAPER_TYPES), ["CUI"]].drop_duplicates()
    atoms = atoms[(atoms["LAT"] == "ENG") & (atoms["SUPPRESS"] == "N")].merge(accepted)
    ispref = atoms["ISPREF"] == "Y"
    name = ispref & (atoms["TS"] == "P") & (atoms["STT"] == "PF")
    terms = pd.DataFrame({
        "term": atoms["STR"].str.lower(),
        "cui": atoms["CUI"],
        "bonus": name * NAME_BONUS,
        "ispref": ispref.astype(int),
    })  # fmt: skip
    terms = terms.sort_values(["cui", "bonus"], ascending=[True, False], kind="stable")
    return terms.drop_duplicates(["cui", "term"], ignore_index=True)


def write_padded(release: Path, terms: int, folder: Path) -> Path:
    """Write the release's dictionary, and made-up concepts of three terms until it has so many."""
    real = read_dictionary(release)
    files = TableFiles(folder / "META")
    _write(files, real["cui"], real["term"])
    variants = _variants(list(real["term"]))
    for start in range(len(real), terms, _CHUNK - _CHUNK % 3):
        made = pd.Series(islice(variants, min(_CHUNK - _CHUNK % 3, terms - start)))
        _write(files, pd.Series([f"C{(start + i) // 3:07}" for i in range(len(made))]), made)
    files.rrf("MRREL", pd.DataFrame({"CUI1": real["cui"][:1], "CUI2": real["cui"].iloc[-1]}).assign(
        REL="RO", SAB="MSH", SUPPRESS="N"))  # fmt: skip
    return folder


def _write(files: TableFiles, cuis: "pd.Series[str]", terms: "pd.Series[str]") -> None:
    first = ~cuis.duplicated()
    atoms = pd.DataFrame({"CUI": cuis, "STR": terms, "TS": first.map({True: "P", False: "S"})})
    same = {"LAT": "ENG", "STT": "PF", "ISPREF": "Y", "SAB": "MSH", "TTY": "ET", "SUPPRESS": "N"}
    serial = [f"A{files.rows['MRCONSO.RRF'] + i:08}" for i in range(len(atoms))]
    files.rrf("MRCONSO", atoms.assign(AUI=serial, CODE=cuis, **same))
    files.rrf("MRSTY", atoms[first].assign(TUI="T047", STY="Disease or Syndrome"))


def _variants(real: list[str]) -> Iterator[str]:
    """Distinct new terms that lie close to real ones and to each other, as UMLS's terms do."""
    rng = random.Random(0)
    terms = [term.split() for term in real]
    words = [word for term in terms for word in term if word.isalpha()]

    def word() -> str:
        return rng.choice(words)

    def cut(term: list[str]) -> int:
        return rng.randrange(len(term))

    edits: list[Callable[[list[str], int], list[str]]] = [
        lambda term, at: [*term[:at], word(), *term[at + 1 :]],
        lambda term, at: [*term[:at], word(), *term[at:]],
        lambda term, at: [*term[: at + 1], *(other := rng.choice(terms))[cut(other) :]],
        lambda term, at: [" ".join(term[at:]) + ",", *term[:at]] if at else [word(), word()],
        lambda term, at: [*term[:at], word()[:5] + word()[-6:], *term[at + 1 : at + 3]],
        lambda term, at: [*term[: at + 1], rng.choice(["nos", "(disorder)", "(finding)", "type"])],
    ]
    seen = set(real)
    while True:
        base = rng.choice(terms)
        for _ in range(3):
            variant = " ".join(rng.choice(edits)(base, cut(base)))
            if variant not in seen:
                seen.add(variant)
                yield variant


if __name__ == "__main__":
    write_padded(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
