"""Deriving the code trees, meanings and drug classes from all that is stored.

Only differences are written. The result depends on what is loaded, never on the order of loading.
"""

import logging
from collections.abc import Iterator
from typing import Any

from kgtool.cypher import statement
from kgtool.database import Database, stored_loads
from kgtool.datasets import DATASETS
from kgtool.loading.drug_classes import classify_drugs
from kgtool.loading.trees import CodeTrees, built_in_name

log = logging.getLogger(__name__)

Key = tuple[str, str]
Row = dict[str, Any]

_LISTED_ON_CONCEPTS = ("SNOMEDCT", "RXNORM")


def link(db: Database) -> None:
    log.info("Linking codes and drugs")
    loads = stored_loads(db)
    drugs = db.read(statement("link/drugs"))
    classes = classify_drugs(db, drugs, loads) if drugs else {}
    stored = {
        (row["properties"].get("system"), row["properties"].get("code")): row
        for row in db.read(statement("link/codes"))
    }
    # What each load calls a code, UMLS first.
    naming = [f"{source}_name" for source in dict.fromkeys(["umls", *DATASETS, *sorted(loads)])]
    for row in stored.values():
        row["names"] = [row["properties"][key] for key in naming if key in row["properties"]]
    needed = {(system, code) for found in classes.values() for system, code, _ in found}
    needed |= {key for key, row in stored.items() if row["names"] or row["anchored"]}
    placed = {system: set(codes) for system, codes in db.stream(statement("link/placed_codes"))}
    in_umls = [key for key, row in stored.items() if "umls_name" in row["properties"]]
    parents = CodeTrees(placed, in_umls).parents(needed)
    # A code that a load has placed since the last linking gives up the parent that it got then.
    parents |= {key: None for key, row in stored.items() if row["placed"]}

    db.write_batches(statement("link/set_codes"), _changed_codes(parents, stored), size=2000)
    changed = (drug["id"] for drug in drugs if drug["classes"] != classes[drug["id"]])
    rows = ({"id": drug, "classes": classes[drug]} for drug in changed)
    db.write_batches(statement("link/set_classes"), rows, size=2000)
    unused = stored.keys() - parents.keys()
    derived = (key for key in unused if stored[key]["properties"].get("derived"))
    db.write_batches(statement("link/drop_codes"), derived, size=2000)
    if keys := [f"{system}:{code}" for system, code in needed if system in _LISTED_ON_CONCEPTS]:
        db.write(statement("link/meanings"), keys=keys)


def _changed_codes(parents: dict[Key, str | None], stored: dict[Key, Row]) -> Iterator[Row]:
    for (system, code), parent in parents.items():
        row = stored.get((system, code), {"properties": {}, "names": [], "parents": None})
        names = row["names"]
        name = next((name for name in names if name != code), built_in_name(system, code))
        wanted = {"name": name, "derived": None if names else True}
        same = all(row["properties"].get(key) == value for key, value in wanted.items())
        if not same or row["parents"] != ([parent] if parent else []):
            yield {"system": system, "code": code, "parent": parent, **wanted}
