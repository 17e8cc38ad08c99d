"""Deriving the code trees, meanings and drug classes from all that is stored.

Only differences are written. The result depends on what is loaded, never on the order of loading.
"""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from kgtool.cypher import statement
from kgtool.database import Database, stored_loads
from kgtool.datasets import DATASETS
from kgtool.loading.drug_classes import classify_drugs
from kgtool.loading.trees import CodeTrees, built_in_name

log = logging.getLogger(__name__)

Key = tuple[str, str]
Row = dict[str, Any]

_LISTED_ON_CONCEPTS = ("SNOMEDCT", "RXNORM")


class _Code(NamedTuple):
    """``names`` are the loads' own, and ``parents`` those from linking.

    A code is ``placed`` if a load gave it a parent, and ``anchored`` if a user's edge needs it.
    """

    name: str | None
    derived: bool | None
    names: list[str]
    in_umls: bool
    placed: bool
    parents: list[str]
    anchored: bool | None


def link(db: Database) -> None:
    log.info("Linking codes and drugs")
    loads = stored_loads(db)
    drugs = db.read(statement("link/drugs"))
    classes = classify_drugs(db, drugs, loads) if drugs else {}
    naming = [f"{source}_name" for source in dict.fromkeys(["umls", *DATASETS, *sorted(loads)])]
    rows = db.collected(statement("link/codes"), naming=naming)
    stored = {(system, code): _Code(*facts) for system, code, *facts in rows}
    needed = {(system, code) for found in classes.values() for system, code, _ in found}
    needed |= {key for key, code in stored.items() if code.names or code.anchored}
    placed = {system: set(codes) for system, codes in db.stream(statement("link/placed_codes"))}
    in_umls = [key for key, code in stored.items() if code.in_umls]
    parents = CodeTrees(placed, in_umls).parents(needed)
    # A code that a load has placed since the last linking gives up the parent that it got then.
    parents |= {key: None for key, code in stored.items() if code.placed}

    db.write_batches(statement("link/set_codes"), _changed_codes(parents, stored), size=2000)
    changed = (drug["id"] for drug in drugs if drug["classes"] != classes[drug["id"]])
    reclassed = ({"id": drug, "classes": classes[drug]} for drug in changed)
    db.write_batches(statement("link/set_classes"), reclassed, size=2000)
    unused = stored.keys() - parents.keys()
    derived = (key for key in unused if stored[key].derived)
    db.write_batches(statement("link/drop_codes"), derived, size=2000)
    if keys := [f"{system}:{code}" for system, code in needed if system in _LISTED_ON_CONCEPTS]:
        db.write(statement("link/meanings"), keys=keys)


def _changed_codes(parents: dict[Key, str | None], stored: dict[Key, _Code]) -> Iterator[Row]:
    for (system, code), parent in parents.items():
        old = stored.get((system, code))
        names = old.names if old else []
        name = next((name for name in names if name != code), built_in_name(system, code))
        derived = None if names else True
        wanted = name, derived, [parent] if parent else []
        if not old or (old.name, old.derived, old.parents) != wanted:
            yield {
                "system": system,
                "code": code,
                "parent": parent,
                "name": name,
                "derived": derived,
            }
