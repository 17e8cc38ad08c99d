"""The codes and concepts that visits use, and which of them the graph may learn from."""

from functools import cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def keys_in(visits: pa.Table, column: str) -> set[str]:
    return set(pc.unique(pc.list_flatten(visits[column])).to_pylist())


def code_table(
    visits: pa.Table, known_visits: pa.Table, tree: pd.DataFrame, drug_labels: list[str] | None
) -> pd.DataFrame:
    """The codes in use, known ones first, each with its ancestors from the nearest up.

    The labels are the known codes, unless the dataset brings its own list of drug classes.
    """
    parents = tree["parents"].to_dict()

    @cache
    def ancestors(key: str) -> list[str]:
        found = list(parents[key])
        for ancestor in found:  # grows as it is read; a user's edge may have made a cycle
            found += [parent for parent in parents[ancestor] if parent not in found]
        return [ancestor for ancestor in found if ancestor != key]

    fixed = {f"ATC:{code}" for code in drug_labels or ()}
    rows = []
    for kind, column in {"diagnosis": "diagnoses", "drug": "drugs"}.items():
        used, known = keys_in(visits, column), keys_in(known_visits, column)
        labels = fixed if fixed and kind == "drug" else known
        rows += [(key, kind, key in known, key in labels, ancestors(key)) for key in used]
    codes = pd.DataFrame(rows, columns=["key", "kind", "known", "label", "ancestors"])
    codes.insert(1, "name", codes["key"].map(tree["name"]))
    return known_first(codes)


def known_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Order rows so that a known one's place never depends on those that are not."""
    rows = rows.sort_values(["known", "kind", "key"], ascending=[False, True, True])
    return rows.drop_duplicates("key").reset_index(drop=True)
