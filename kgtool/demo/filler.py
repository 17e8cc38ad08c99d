"""Made-up terms and codes that pad the small core to any size, the same in UMLS and MIMIC."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from kgtool.demo.catalog import catalog

_ROOTS = """aden angi arthr bronch cardi cephal cerebr cholangi chondr col cost crani cyst derm
duoden encephal enter fibr gastr gingiv gloss hem hepat hist ile kerat laryng lip lymph mast mening
my myel nephr neur ocul oste ot pancreat pharyng phleb pleur pneum proct pyel rhin splen thorac
thyr ureter""".split()  # noqa: SIM905
_ENDINGS = """algia ectasia itis oma osis opathy oplasia orrhea osclerosis ospasm ostenosis otrophy
omalacia omegaly olysis ocele""".split()  # noqa: SIM905
_QUALIFIERS = """acute atypical benign bilateral central chronic congenital cystic diffuse distal
familial focal idiopathic juvenile lateral latent medial mixed nodular partial primary proximal
reactive recurrent secondary segmental severe subacute toxic transient traumatic
viral""".split()  # noqa: SIM905


def pick(words: "list[str] | pd.Series[str]", positions: ArrayLike) -> "pd.Series[str]":
    """The one of the ``words`` at each of the ``positions``."""
    return (
        pd.Series(words, dtype="str").take(np.asarray(positions, np.int64)).reset_index(drop=True)
    )


def text(numbers: ArrayLike) -> "pd.Series[str]":
    """Whole numbers as strings."""
    return pd.Series(pa.array(np.asarray(numbers)).cast(pa.string()), dtype="str")


def skewed(rng: np.random.Generator, count: int, size: int) -> NDArray[np.int64]:
    """``size`` draws from ``range(count)`` by Zipf's law: a few are common and most are rare."""
    return ((count + 10) ** (share := rng.random(size)) * 10 ** (1 - share) - 10).astype(np.int64)


def filler_names(numbers: NDArray[np.int64]) -> "pd.Series[str]":
    """A distinct name for each of these ``numbers``, such as ``focal nephrogastritis``."""
    qualifiers = [f"{word} " for word in _QUALIFIERS]
    parts = [_ENDINGS, _ROOTS, [f"{root}o" for root in _ROOTS], qualifiers, ["", *qualifiers]]
    names = pd.Series("", index=range(len(numbers)), dtype=str)
    for words in parts:
        numbers, digit = np.divmod(numbers, len(words))
        names = pick(words, digit) + names
    return names


def rare_codes(column: str, concepts: int) -> pd.DataFrame:
    """Further ``icd9`` or ``icd10`` codes under the core's categories: code, parent and name.

    Row i means filler concept i. None is heart failure, so they leave that label alone.

    Args:
        column: ``icd9`` or ``icd10``.
        concepts: How many filler concepts there are. A tenth as many codes are made.
    """
    core = catalog("diagnoses")
    parents = sorted({code.split(".")[0] for code in core[column] if code[0] != "E"})
    parents.remove("428" if column == "icd9" else "I50")
    taken = set(core[column])
    pairs = [(f"{parent}.{n:02}", parent) for n in range(100) for parent in parents]
    rare = [pair for pair in pairs if pair[0] not in taken][: concepts // 10]
    table = pd.DataFrame(rare, columns=["code", "parent"], dtype=str)
    return table.assign(name=filler_names(np.arange(len(table))))


def packages(concepts: int) -> int:
    """How many NDCs each drug has, in a release with so many filler ``concepts``."""
    return min(2 + concepts // 2_000, 72)


def ndc(drugs: ArrayLike, package: ArrayLike) -> "pd.Series[str]":
    """The made-up NDC of that ``package`` of each of the ``drugs``."""
    return text(990_000_000 + np.asarray(drugs) * 10_000 + np.asarray(package)).str.zfill(11)
