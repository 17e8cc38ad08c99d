"""The codes and concepts that visits use, and which of them the graph may learn from."""

from collections.abc import Callable
from functools import cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.visits import keys_in
from kgtool.modalities import CODED


def code_table(
    visits: pa.Table, known_visits: pa.Table, tree: pd.DataFrame, drug_labels: list[str] | None
) -> pd.DataFrame:
    """The codes in use, known ones first, each with its uses and its ancestors from the nearest up.

    Args:
        visits: All of them.
        known_visits: Those whose codes the graph may learn from.
        tree: The codes and their ancestors, with their parents, names and concepts.
        drug_labels: The dataset's own list of drug classes. Otherwise the labels are known codes.
    """
    ancestors = ancestry(tree)
    fixed = {f"ATC:{code}" for code in drug_labels or ()}
    rows = []
    for kind, modality in CODED.items():
        uses = pc.value_counts(pc.list_flatten(known_visits[modality.column]))
        known = dict(zip(uses.field(0).to_pylist(), uses.field(1).to_pylist(), strict=True))
        labels = fixed if fixed and kind == "drug" else known
        for key in keys_in(visits, modality.column):
            is_label = modality.core and key in labels
            rows.append((key, kind, key in known, known.get(key, 0), is_label, ancestors(key)))
    codes = pd.DataFrame(rows, columns=["key", "kind", "known", "uses", "label", "ancestors"])
    codes = codes.astype({"key": "str", "kind": "str", "known": bool, "uses": int, "label": bool})
    codes.insert(1, "name", codes["key"].map(tree["name"]))
    return known_first(codes.assign(has_concept=codes["key"].map(tree["cui"]).notna()))


def ancestry(tree: pd.DataFrame) -> Callable[[str], list[str]]:
    """A function that gives the ancestors of a key of the ``tree``, from the nearest up."""
    parents = tree["parents"].to_dict()

    @cache
    def ancestors(key: str) -> list[str]:
        found = list(parents[key])
        for ancestor in found:  # grows as it is read; a user's edge may have made a cycle
            found += [parent for parent in parents[ancestor] if parent not in found]
        return [ancestor for ancestor in found if ancestor != key]

    return ancestors


def known_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Order rows so that a known one's place never depends on those that are not."""
    rows = rows.sort_values(["known", "kind", "key"], ascending=[False, True, True])
    return rows.drop_duplicates(["kind", "key"]).reset_index(drop=True)
