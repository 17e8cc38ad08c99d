"""Reading notes from the graph, and writing their mentions back."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any

import numpy as np

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.notes.mentions import Found
from kgtool.notes.workers import NoteBatch, Result
from kgtool.parallel import in_threads
from kgtool.ragged import offsets, owners


class NoteStore:
    """The notes that one extraction has left to read.

    A visit's stamp says with which engine its notes were read, and from which files they came.
    ``stamps`` has the current one for each dataset, and ``stamp`` serves for any other. Notes
    outside the ``categories``, if those are given, get no mentions.
    """

    def __init__(
        self, db: Database, stamp: str, stamps: dict[str, str], categories: list[str] | None = None
    ) -> None:
        self._db = db
        self._categories = categories
        self._stamps = {"stamp": stamp, "stamps": stamps}
        self._concepts: dict[str, int] = {}
        self.pending: dict[int, int] = dict(
            db.collected(statement("notes/pending"), **self._stamps)
        )

    def batches(self, size: int) -> Iterator[NoteBatch]:
        """Whole visits, with about ``size`` notes at a time."""
        visits = []
        notes = 0
        for visit, count in self.pending.items():
            visits.append(visit)
            notes += max(count, 1)
            if notes >= size:
                yield self._read(visits)
                visits = []
                notes = 0
        if visits:
            yield self._read(visits)

    def write(self, results: Iterable[Result]) -> Iterator[Counter[str]]:
        """Store each batch of the ``results`` in one transaction, and count what it held."""
        return in_threads(self._send, starmap(self._lists, results))

    def record(self, **properties: str) -> None:
        """Set properties of the extraction's ``Load`` node."""
        self._db.write(statement("load/set_load"), source="notes", properties=properties)

    def _read(self, visits: list[int]) -> NoteBatch:
        text = statement("notes/texts")
        rows = list(self._db.stream(text, visits=visits, categories=self._categories))
        return NoteBatch(
            {visit: [note for note, _ in notes] for visit, notes in rows},
            [text for _, notes in rows for _, text in notes],
        )

    def _lists(self, batch: NoteBatch, found: list[Found]) -> dict[str, list[Any]]:
        """A batch as the flat lists that notes/write.cypher takes."""
        lists = {name: [x for note in found for x in getattr(note, name)] for name in Found._fields}
        if unknown := set(lists["cuis"]) - self._concepts.keys():
            self._concepts.update(
                self._db.collected(statement("notes/concepts"), cuis=list(unknown))
            )
        notes = np.array([len(each) for each in batch.visits.values()])
        mentions = np.array([len(note.cuis) for note in found], np.int64)
        # A user may have deleted a concept since the index was built.
        concept = np.array([self._concepts.get(cui, -1) for cui in lists["cuis"]], np.int64)
        negated = np.array(list(map(bool, lists["cues"])), bool)
        note = owners(mentions)
        edge = (concept * len(notes) + owners(notes)[note]) * 2 + negated
        first = np.sort(np.unique(edge, return_index=True)[1])
        first = first[concept[first] >= 0]
        return lists | {
            "visits": list(batch.visits),
            "notes": [note for each in batch.visits.values() for note in each],
            "note_bounds": offsets(notes).tolist(),
            "mention_bounds": offsets(mentions).tolist(),
            "edge_bounds": offsets(np.bincount(note[first], minlength=len(found))).tolist(),
            "concepts": concept[first].tolist(),
            "negated": negated[first].tolist(),
        }

    def _send(self, lists: dict[str, list[Any]]) -> Counter[str]:
        self._db.write(statement("notes/write"), **lists, **self._stamps)
        cues = lists["cues"]
        return Counter(
            notes=len(lists["notes"]),
            mentions=len(cues),
            negated=len(cues) - cues.count(""),
            edges=len(lists["concepts"]),
        )
