"""What the graph says has been loaded into it."""

from collections.abc import Collection
from typing import Any

from kgtool.cypher import statement
from kgtool.database.session import Database
from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError

RELATIONS = "relations"  # the kind of a user's own table of relations
NO_MAPS = "none"  # stands for an empty set of drug maps, and is its fingerprint
SHARED_MAPS = "drug-map"  # kgtool 0.1 loaded drug maps under this name, for all datasets


def stored_loads(db: Database) -> dict[str, dict[str, Any]]:
    """The properties of every ``Load`` node, by source."""
    return {row["load"]["source"]: row["load"] for row in db.read(statement("database/loads"))}


def loaded_datasets(db: Database) -> list[str]:
    """The sources that brought patients."""
    return [row["dataset"] for row in db.read(statement("database/datasets"))]


def kind_of(load: dict[str, Any]) -> str:
    """The kind of files that a ``load`` came from. One that does not say is named after it."""
    return str(load.get("kind", load["source"]))


def dataset_facts(load: dict[str, Any]) -> dict[str, Any]:
    """What a manifest says of the dataset of a ``load``: its ``kind``, ``facts`` and ``order``."""
    kind = kind_of(load)
    facts = DATASETS[kind].facts | {"reasons": load.get("reasons", False)}
    return {"kind": kind, "facts": facts, "order": load.get("order", "time")}


def relates_codes(loads: dict[str, dict[str, Any]]) -> bool:
    """Whether one of the ``loads`` makes a concept graph without UMLS."""
    return any(load.get("vocabulary") or kind_of(load) == RELATIONS for load in loads.values())


def umls_sources(loads: dict[str, dict[str, Any]]) -> list[str]:
    """The vocabularies of the UMLS among the ``loads``, if there is one."""
    return list(loads.get("umls", {}).get("sources", []))


def own_maps(dataset: str) -> str:
    """The name under which the drug maps of ``dataset`` are loaded."""
    return f"{dataset}-{SHARED_MAPS}"


def serving_maps(sources: Collection[str], dataset: str) -> list[str]:
    """Which loaded ``sources`` class the drugs of ``dataset``: its own maps, if it has any."""
    for name in (own_maps(dataset), SHARED_MAPS):
        if name in sources:
            return [name]
    return sorted(source for source in sources if source.endswith(SHARED_MAPS))


def finished_loads(db: Database, *, notes: bool = True) -> dict[str, dict[str, Any]]:
    """As ``stored_loads``, but a load that is unfinished or out of date is an error.

    Without ``notes``, the extraction is left out, in whatever state it is.
    """
    loads = stored_loads(db)
    if not notes:
        loads.pop("notes", None)
    if problems := load_problems(loads):
        raise KgtoolError(" ".join(problems))
    return loads


def load_problems(loads: dict[str, dict[str, Any]]) -> list[str]:
    """A sentence and a next step for each of the ``loads`` that is not done."""
    return [_problem(source, load) for source, load in loads.items() if load["state"] != "done"]


def _problem(source: str, load: dict[str, Any]) -> str:
    if source == "notes":
        state = "out of date" if load["state"] == "stale" else "unfinished"
        return f"The extraction of notes is {state}. Run `kgtool extract` again."
    kind = kind_of(load).removesuffix(SHARED_MAPS).removesuffix("-") or "mimic3"  # or its maps
    command = DATASETS[kind].command if kind in DATASETS else kind
    return f"The load of {source} is unfinished. Run the same `kgtool load {command}` again."
