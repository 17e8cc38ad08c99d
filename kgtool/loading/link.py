"""Deriving the code trees, meanings and drug classes from all that is stored.

Only differences are written. The result depends on what is loaded, never on the order of loading.
"""

import logging
from collections.abc import Iterator
from functools import cache
from typing import Any

from kgtool.cypher import statement
from kgtool.database import Database, stored_loads
from kgtool.database.loads import serving_maps
from kgtool.datasets import DATASETS
from kgtool.loading.drug_classes import DrugClassifier
from kgtool.loading.trees import CodeTrees, built_in_name

log = logging.getLogger(__name__)

Key = tuple[str, str]
Row = dict[str, Any]

_LISTED_ON_CONCEPTS = ("SNOMEDCT", "RXNORM")


def link(db: Database) -> None:
    log.info("Linking codes and drugs")
    drugs = db.read(statement("link/drugs"))
    classes = _classify(db, drugs) if drugs else {}
    stored = {
        (row["properties"].get("system"), row["properties"].get("code")): row
        for row in db.read(statement("link/codes"))
    }
    needed = {(system, code) for found in classes.values() for system, code, _ in found}
    needed |= {key for key, row in stored.items() if _names(row["properties"]) or row["anchored"]}
    placed = {system: set(codes) for system, codes in db.stream(statement("link/placed_codes"))}
    in_umls = [key for key, row in stored.items() if "umls_name" in row["properties"]]
    parents = CodeTrees(placed, in_umls).parents(needed)
    # A code that UMLS has placed since the last linking gives up the parent that it got then.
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


def _classify(db: Database, drugs: list[Row]) -> dict[int, list[list[str]]]:
    """For each drug's node, its classes as [system, code, via]."""
    medicines = list(db.stream(statement("link/medicines")))
    loads = stored_loads(db)

    @cache
    def classifier(dataset: str) -> DrugClassifier:
        mappings = db.stream(statement("link/mappings"), sources=serving_maps(loads, dataset))
        return DrugClassifier(medicines, mappings)

    classes = {}
    for drug in drugs:
        system = "RXNORM" if drug["rxcui"] else "ATC"
        if own := drug["rxcui"] or drug["atc"]:
            via = "source"
            found = [own]
        else:
            classify = classifier(drug["dataset"]).classify
            via, found = classify(drug["ndc"], drug["name"], drug["route"])
        classes[drug["id"]] = [[system, code, via] for code in found]
    return classes


def _names(properties: Row) -> list[str]:
    """What each load calls a code, UMLS first."""
    keys = (f"{source}_name" for source in ("umls", *DATASETS))
    return [properties[key] for key in keys if key in properties]


def _changed_codes(parents: dict[Key, str | None], stored: dict[Key, Row]) -> Iterator[Row]:
    for (system, code), parent in parents.items():
        row = stored.get((system, code), {"properties": {}, "parents": None})
        names = _names(row["properties"])
        name = next((name for name in names if name != code), built_in_name(system, code))
        wanted = {"name": name, "derived": None if names else True}
        same = all(row["properties"].get(key) == value for key, value in wanted.items())
        if not same or row["parents"] != ([parent] if parent else []):
            yield {"system": system, "code": code, "parent": parent, **wanted}
