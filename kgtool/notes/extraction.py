"""The notes in the graph into mentions: arrays on each note, and edges from its visit."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Unpack

from joblib import cpu_count
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import connect, stored_loads
from kgtool.database.loads import load_problems
from kgtool.errors import KgtoolError
from kgtool.notes.engine import Engine, prepare_engine
from kgtool.notes.settings import Matching, MatchingOptions, digest
from kgtool.notes.storage import NoteStore
from kgtool.notes.workers import Result, find_all
from kgtool.workspace import Home

BATCH = {"kgtool": 400, "quickumls": 20}  # notes, rounded up to whole visits
_BATCHES_A_WORKER = 25  # Fewer are done before another process would have started.


@dataclass(frozen=True)
class Extraction:
    """What one run did. ``unchanged`` counts notes that an earlier run had already done."""

    notes: int
    unchanged: int
    mentions: int
    negated: int
    edges: int

    def __str__(self) -> str:
        earlier = f" {self.unchanged:,} notes were already done." if self.unchanged else ""
        return (
            f"Read {self.notes:,} notes: {self.mentions:,} mentions, {self.negated:,} of them "
            f"negated, and {self.edges:,} edges from visits to concepts.{earlier}"
        )


def extract(
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    home: Home = None,
    **options: Unpack[MatchingOptions],
) -> Extraction:
    """Find the concepts in every note that has not been read with these settings and this UMLS.

    ``workers`` is the number of local processes: by default one a core, if there is work for them.
    ``scheduler`` is the address of a Dask cluster to use instead. :class:`Matching` has the rest.
    """
    settings = Matching(**options)
    if workers is not None and workers < 1:
        raise KgtoolError(f"There must be at least one worker, not {workers}.")
    with connect(home) as db, db.exclusive():
        loads = stored_loads(db)
        earlier = loads.pop("notes", None)
        if problems := load_problems(loads):
            raise KgtoolError(" ".join(problems))
        total = db.read(statement("notes/count"))[0]["notes"]
        if not total and earlier is None:
            raise KgtoolError("The graph has no notes. Run `kgtool load mimic` on files with some.")
        engine = prepare_engine(db, settings)
        stamps = {
            dataset: digest(engine.fingerprint, load["notes"])
            for dataset, load in loads.items()
            if load.get("notes")
        }
        store = NoteStore(db, engine.fingerprint, stamps)
        counts = _read_notes(store, engine, workers, scheduler)
        store.record(
            state="done",
            umls=engine.umls,
            fingerprint=digest(engine.fingerprint, stamps, total),
            settings=json.dumps(asdict(engine.settings)),
            report=json.dumps([{"table": "notes", "read": total, "kept": total, "dropped": {}}]),
        )
    return Extraction(unchanged=total - counts["notes"], **counts)


def _read_notes(
    store: NoteStore, engine: Engine, workers: int | None, scheduler: str | None
) -> dict[str, int]:
    notes, size = sum(store.pending.values()), BATCH[engine.settings.engine]
    workers = workers or min(cpu_count(), 1 + notes // (size * _BATCHES_A_WORKER))
    counts = Counter(notes=0, mentions=0, negated=0, edges=0)

    def begun(results: Iterator[Result]) -> Iterator[Result]:
        """Marks the graph only now, so that workers that never start leave it as it was."""
        for first in islice(results, 1):
            store.record(state="writing", umls=engine.umls)
            yield first
        yield from results

    with (
        tqdm(desc="Extracting", total=notes, unit=" notes", disable=None) as progress,
        closing(find_all(engine, store.batches(size), workers, scheduler)) as results,
    ):
        for written in store.write(begun(results)):
            counts.update(written)
            progress.update(written["notes"])
    return counts
