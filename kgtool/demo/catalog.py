"""The diagnoses, drugs, procedures and symptoms of the generated world, and how they connect."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@cache
def catalog(name: str) -> pd.DataFrame:
    """The table ``name``, as text: ``diagnoses``, ``drugs``, ``procedures`` or ``headings``."""
    with files(__package__).joinpath(f"{name}.txt").open(encoding="utf-8") as file:
        return pd.read_csv(file, sep="|", comment="#", dtype=str, keep_default_na=False)


def terms(column: str) -> list[str]:
    """All that a list column of the diagnoses can name, in the order of :func:`links`."""
    if column == "symptoms":
        return sorted(set(",".join(catalog("diagnoses")[column]).split(",")) - {""})
    table = {"causes": "diagnoses", "drugs": "drugs", "procedure": "procedures"}[column]
    return list(catalog(table)["term"])


@cache
def links(column: str) -> NDArray[np.float32]:
    """A list column of the diagnoses as a matrix of weights, [diagnoses, terms]."""
    names = terms(column)
    weights = np.zeros((len(catalog("diagnoses")), len(names)), np.float32)
    for row, cell in enumerate(catalog("diagnoses")[column]):
        for item in filter(None, cell.split(",")):
            name, _, weight = item.partition(":")
            weights[row, names.index(name)] = float(weight or 1)
    return weights
