"""Reading notes from the graph, and writing their mentions back."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.notes.mentions import Found
from kgtool.notes.workers import Batch


class NoteStore:
    """The notes that one extraction has left to read.

    A visit's stamp says with which engine its notes were read, and from which files they came.
    ``stamps`` has the current one for each dataset, and ``stamp`` serves for any other.
    """

    def __init__(self, db: Database, stamp: str, stamps: dict[str, str]) -> None:
        self._db = db
        self._stamps = {"stamp": stamp, "stamps": stamps}
        self._concepts: dict[str, int] = {}
        self.pending: dict[int, int] = dict(db.stream(statement("notes/pending"), **self._stamps))

    def batches(self, size: int) -> Iterator[Batch]:
        """Whole visits, with about ``size`` notes at a time."""
        visits, notes = [], 0
        for visit, count in self.pending.items():
            visits.append(visit)
            notes += max(count, 1)
            if notes >= size:
                yield self._read(visits)
                visits, notes = [], 0
        if visits:
            yield self._read(visits)

    def write(self, batch: Batch, found: list[Found]) -> Counter[str]:
        """Store a batch in one transaction, and count what it held."""
        unknown = {cui for note in found for cui in note.cuis} - self._concepts.keys()
        if unknown:
            self._concepts.update(self._db.stream(statement("notes/concepts"), cuis=list(unknown)))
        remaining = iter(found)
        rows: list[dict[str, Any]] = [
            {"visit": visit, "notes": list(self._rows(zip(notes, remaining, strict=False)))}
            for visit, notes in batch.visits.items()
        ]
        self._db.write(statement("notes/write"), rows=rows, **self._stamps)
        notes = [note for row in rows for note in row["notes"]]
        return Counter(
            notes=len(found),
            mentions=sum(len(note.cues) for note in found),
            negated=sum(len(note.cues) - note.cues.count("") for note in found),
            edges=sum(len(note["affirmed"]) + len(note["negated"]) for note in notes),
        )

    def record(self, **properties: str) -> None:
        """Set properties of the extraction's ``Load`` node."""
        self._db.write(statement("load/set_load"), source="notes", properties=properties)

    def _read(self, visits: list[int]) -> Batch:
        rows = list(self._db.stream(statement("notes/texts"), visits=visits))
        return Batch(
            {visit: [note for note, _ in notes] for visit, notes in rows},
            [text for _, notes in rows for _, text in notes],
        )

    def _rows(self, notes: Iterator[tuple[int, Found]]) -> Iterator[dict[str, Any]]:
        """One visit's notes, each with the edges that no earlier one has brought."""
        seen: set[tuple[str, bool]] = set()
        for note, found in notes:
            new = set(zip(found.cuis, map(bool, found.cues), strict=True)) - seen
            seen |= new
            edges: dict[str, list[int]] = {"affirmed": [], "negated": []}
            for cui, negated in sorted(new):
                if cui in self._concepts:  # A user may have deleted it since the index was built.
                    edges["negated" if negated else "affirmed"].append(self._concepts[cui])
            yield {"note": note, **found._asdict(), **edges}
