"""The notes in the graph into mentions: arrays on each note, and edges from its visit."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Unpack

from joblib import cpu_count
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database, connect, stored_loads
from kgtool.database.loads import load_problems, loaded_datasets, umls_sources
from kgtool.errors import KgtoolError
from kgtool.notes.categories import select_categories
from kgtool.notes.engine import Engine, prepare_engine
from kgtool.notes.settings import Matching, MatchingOptions, digest
from kgtool.notes.storage import NoteStore
from kgtool.notes.workers import Result, find_all
from kgtool.sources import DEFAULT
from kgtool.workspace import Home

BATCH = {"kgtool": 400, "quickumls": 20}  # notes, rounded up to whole visits
_BATCHES_A_WORKER = 25  # Fewer are done before another process would have started.


@dataclass(frozen=True)
class Extraction:
    """What one run did.

    ``unchanged`` counts the notes that an earlier run had done, and ``other_categories`` all that
    are passed over. ``options`` are those that have been given, now or in an earlier run.
    """

    notes: int
    unchanged: int
    mentions: int
    negated: int
    edges: int
    other_categories: int
    options: dict[str, Any]

    def __str__(self) -> str:
        if not (self.notes or self.unchanged):
            return "The loaded patients have no notes, so there is nothing to read."
        parts = [
            f"Read {self.notes:,} notes: {self.mentions:,} mentions, {self.negated:,} of them "
            f"negated, and {self.edges:,} edges from visits to concepts."
        ]
        if self.unchanged:
            parts.append(f"{self.unchanged:,} notes were already done.")
        if self.other_categories:
            parts.append(f"{self.other_categories:,} notes of other categories are passed over.")
        if self.options:
            listed = "; ".join(f"{name} {value}" for name, value in self.options.items())
            parts.append(f"Settings, which later runs keep: {listed}.")
        return " ".join(parts)


def extract(
    *,
    categories: str | Iterable[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    home: Home = None,
    **options: Unpack[MatchingOptions],
) -> Extraction:
    """Find the concepts in every note that has not been read with these settings and these terms.

    A setting that is left out stays as the last extraction had it.

    Args:
        categories: The categories of notes to read, ``paper`` for MMUGL's six, or ``all``.
        workers: The number of local processes: by default one a core, if there is work for them.
        scheduler: The address of a Dask cluster to use instead.
        home: The workspace.
        **options: The fields of :class:`Matching`.
    """
    given = _given({**options, "categories": categories})
    _matching(given)  # a mistake shows before the server starts
    if workers is not None and workers < 1:
        raise KgtoolError(f"There must be at least one worker, not {workers}.")
    with connect(home) as db, db.exclusive():
        loads = stored_loads(db)
        earlier = loads.pop("notes", {})
        if problems := load_problems(loads):
            raise KgtoolError(" ".join(problems))
        total = db.read(statement("notes/count"))[0]["notes"]
        if not total and not earlier:
            if not loaded_datasets(db):
                raise KgtoolError("The graph has no notes or patients. Run `kgtool load mimic`.")
            return Extraction(0, 0, 0, 0, 0, other_categories=0, options={})
        chosen = _kept_options(earlier, umls_sources(loads)) | given
        read, skipped = _categories(db, chosen.get("categories", "all"))
        engine = prepare_engine(db, _matching(chosen), refresh=True)
        method = digest(engine.fingerprint, read)
        stamps = {
            dataset: digest(method, load.get("notes_stamp") or load["notes"])
            for dataset, load in loads.items()
            if load.get("notes")
        }
        store = NoteStore(db, method, stamps, read)
        about = {"umls": engine.umls, "options": json.dumps(chosen)}
        counts = _read_notes(store, engine, workers, scheduler, about)
        dropped = {"another category": skipped} if skipped else {}
        rows = {"table": "notes", "read": total, "kept": total - skipped, "dropped": dropped}
        store.record(
            **about,
            state="done",
            method=method,
            fingerprint=digest(method, stamps, total),
            settings=json.dumps(asdict(engine.settings) | {"categories": read}),
            report=json.dumps([rows]),
        )
    unchanged = total - counts["notes"]
    return Extraction(**counts, unchanged=unchanged, other_categories=skipped, options=chosen)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that have a value, with lists of names joined by commas."""
    joined = {
        name: value
        if isinstance(value, str) or not isinstance(value, Iterable)
        else ",".join(value)
        for name, value in options.items()
    }
    return {name: value for name, value in joined.items() if value not in (None, "")}


def _matching(options: dict[str, Any]) -> Matching:
    return Matching(**{name: value for name, value in options.items() if name != "categories"})


def _kept_options(earlier: dict[str, Any], sources: list[str]) -> dict[str, Any]:
    """kgtool 0.1 recorded no options, but the settings that they led to."""
    if "options" in earlier:
        return dict(json.loads(earlier["options"]))
    settings = json.loads(earlier.get("settings", "{}"))
    settings["sources"] = [name for name in settings.get("sources", ()) if name in sources]
    defaults = _given(asdict(Matching(sources=sorted(DEFAULT.intersection(sources)))))
    return {name: value for name, value in _given(settings).items() if value != defaults.get(name)}


def _categories(db: Database, wanted: str) -> tuple[list[str] | None, int]:
    """The categories to read, or None for all, and how many notes have others."""
    if wanted == "all":
        return None, 0
    sizes = dict(db.stream(statement("notes/categories")))
    read = select_categories(wanted, sizes)
    return read, sum(size for name, size in sizes.items() if read and name not in read)


def _read_notes(
    store: NoteStore,
    engine: Engine,
    workers: int | None,
    scheduler: str | None,
    about: dict[str, str],
) -> dict[str, int]:
    notes = sum(store.pending.values())
    size = BATCH[engine.settings.engine]
    workers = workers or min(cpu_count(), 1 + notes // (size * _BATCHES_A_WORKER))
    counts = Counter(notes=0, mentions=0, negated=0, edges=0)

    def begun(results: Iterator[Result]) -> Iterator[Result]:
        """Marks the graph only now, so that workers that never start leave it as it was."""
        for first in islice(results, 1):
            store.record(**about, state="writing")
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
