"""The ends of a user's relations that match nothing in UMLS or in a dataset."""

from collections import defaultdict
from dataclasses import dataclass

from kgtool.cypher import statement
from kgtool.database import Database, stored_loads
from kgtool.database.loads import RELATIONS, kind_of
from kgtool.loaders.staging import Staged

_EXAMPLES = 3


@dataclass(frozen=True)
class Unmatched:
    """Of the distinct ``ends`` of the load ``source``: the ``counts`` and ``examples`` by system.

    Concepts count under ``CUI``.
    """

    source: str
    ends: int
    counts: dict[str, int]
    examples: dict[str, list[str]]

    def __str__(self) -> str:
        lines = [
            f"{self.source}: {sum(self.counts.values()):,} of {self.ends:,} ends match nothing"
        ]
        for system, count in self.counts.items():
            fate = "not in UMLS" if system == "CUI" else "new"
            lines.append(
                f"  {system}: {count:,} {fate}, such as {', '.join(self.examples[system])}"
            )
        return "\n".join(lines)


def unmatched_ends(db: Database, staged: Staged) -> Unmatched:
    """Those of the ``staged`` relations, once they are in ``db``."""
    loads = stored_loads(db).items()
    others = [f"{source}_name" for source, load in loads if kind_of(load) != RELATIONS]
    new = db.collected(statement("status/new_codes"), name=f"{staged.source}_name", others=others)
    awaited = db.collected(statement("load/placeholders"), source="umls", label="Concept")
    concepts = {cui for _, cui in awaited}.intersection(staged.concepts)
    found = defaultdict[str, list[str]](list)
    for key in sorted([*new, *(f"CUI:{cui}" for cui in concepts)]):
        system, code = key.split(":", 1)
        found[system].append(code)
    return Unmatched(
        staged.source,
        ends=staged.size("codes") + len(staged.concepts),
        counts={system: len(codes) for system, codes in found.items()},
        examples={system: codes[:_EXAMPLES] for system, codes in found.items()},
    )
