"""What a load will do to the graph, worked out and checked before the first write."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.database.loads import NO_MAPS, SHARED_MAPS, kind_of, load_problems, own_maps
from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Part, Staged
from kgtool.loading.differences import Removal, Stored
from kgtool.loading.merging import brings, carry_over, gained_parts, join_codes, join_patients
from kgtool.loading.reading import stored_parts
from kgtool.stored import fingerprint

Mode = Literal["new", "add", "replace"]
Load = dict[str, Any]


@dataclass
class Change:
    """The plan for one source.

    Attributes:
        staged: Its tables.
        fingerprint: Of what the graph will hold.
        writes: Whether the tables have to be written.
        stored: What an earlier load left, if there was one.
        removal: What of that will go.
        kept: The parts of the dataset that stay although the files lack them.
        adds: Whether the tables hold only some of the dataset's patients.
        gained: The parts that added files are the first to bring.
        outdates_extraction: Whether the notes have to be read again.
        while_writing: Properties of the ``Load`` node from the first write on.
        once_written: Its properties from the last write on.
    """

    staged: Staged
    fingerprint: str
    writes: bool = True
    stored: Stored | None = None
    removal: Removal | None = None
    kept: list[Part] = field(default_factory=list)
    adds: bool = False
    gained: list[Part] = field(default_factory=list)
    outdates_extraction: bool = False
    while_writing: Load = field(default_factory=dict)
    once_written: Load = field(default_factory=dict)


def plan(db: Database, staged: Staged, previous: Load, mode: Mode) -> Change:
    """What a load of UMLS, a dataset or relations changes, in this ``mode``.

    ``previous`` is its ``Load`` node, and empty if there is none.
    """
    if previous and kind_of(previous) != staged.kind:
        raise KgtoolError(
            f"The name {staged.source} is taken by a load of {kind_of(previous)}. "
            "Give another with --name."
        )
    own = staged.fingerprint()
    loaded = previous.get("fingerprint", "")
    # Each set of files that went into the dataset is a batch.
    batches = previous.get("batches") or ([loaded] if loaded else [])
    is_loaded = loaded and (own == loaded or (own in batches and mode != "replace"))
    if is_loaded and not (mode == "add" and _settles_flags(db, staged)):
        return Change(staged, loaded, writes=False)
    if mode == "add" and batches:
        return _addition(db, staged, previous, batches)
    kept = _keep_what_is_not_given(db, staged, previous) if previous and staged.given else []
    change = _replacement(db, staged, staged.fingerprint(), previous, mode)
    change.kept = kept
    return change


def plan_maps(
    db: Database, staged: Staged, of: Staged, loads: dict[str, Load], mode: Mode
) -> Change:
    """As ``plan`` in this ``mode``, for the drug maps that were given with the dataset ``of``.

    ``loads`` has every ``Load`` node.
    """
    dataset = of.source
    staged.source = own_maps(dataset)
    staged.kind = own_maps(of.kind)
    earlier = staged.source if staged.source in loads else SHARED_MAPS
    if mode == "add":
        rows = db.stream(statement("link/mappings"), sources=[earlier])
        staged.lookup("old_entries", "ndc rxcui atc4", rows)
        staged.sql.execute("INSERT INTO entries FROM old_entries")
        staged.run("drug_maps/mappings")
    content = staged.fingerprint() if staged.size("mappings") else NO_MAPS
    if loads.get(earlier, {}).get("fingerprint") == content:
        staged.source = earlier
        return Change(staged, content, writes=False)
    staged.sql.execute("UPDATE mappings SET key = $1 || key, id = $1 || id", [f"{dataset}|"])
    previous = loads.get(staged.source, {})
    return _replacement(db, staged, content, previous, "new" if mode == "new" else "replace")


def _settles_flags(db: Database, staged: Staged) -> bool:
    """An empty table leaves the fingerprint as it was, yet says that visits lack nothing."""
    empty = [part for part, given in staged.given.items() if given and not brings(staged, part)]
    text = statement("load/has_flag")
    return any(db.read(text, source=staged.source, flag=part.flag)[0]["found"] for part in empty)


def _replacement(db: Database, staged: Staged, content: str, previous: Load, mode: Mode) -> Change:
    if content == previous.get("fingerprint"):
        return Change(staged, content, writes=False)
    change = Change(staged, content)
    if previous:
        change.stored = Stored(db, staged, with_concepts=previous.get("concepts", False))
        change.removal = change.stored.removal()
        if previous.get("order") == "time" and staged.properties.get("order") == "file":
            change.removal.counts["visits' times"] = staged.size("stored_Visit")
        if mode != "replace" and (previous["state"] == "done" or change.removal.counts):
            raise _needs_consent(staged, previous, change.removal)
    notes = staged.properties.get("notes")
    earlier_notes = previous.get("notes")
    stamp = previous.get("notes_stamp")
    if stamp and notes != earlier_notes:
        stamp = fingerprint([stamp, notes])
    change.outdates_extraction = staged.source == "umls" or notes != earlier_notes
    change.while_writing = _pending(staged, content, batches=None)
    if staged.concepts:
        change.while_writing["concepts"] = True
    change.once_written = {"notes": None, "vocabulary": None, **staged.properties}
    change.once_written |= {"notes_stamp": stamp, "concepts": bool(staged.concepts) or None}
    change.once_written["report"] = json.dumps([asdict(count) for count in staged.counts])
    return change


def _pending(staged: Staged, content: str, batches: list[str] | None) -> Load:
    """What a ``Load`` node says while the files with the fingerprint ``content`` are written."""
    given = [part.name for part, is_given in staged.given.items() if is_given]
    return {"kind": staged.kind, "batches": batches, "pending": content, "pending_parts": given}


def _needs_consent(staged: Staged, previous: Load, removal: Removal) -> KgtoolError:
    replacing = f"--replace to put these files in its place, which would remove {removal}."
    if previous["state"] != "done":
        return KgtoolError(f"{load_problems({staged.source: previous})[0]} Or give {replacing}")
    others = ""
    if staged.kind in DATASETS:
        others = "--name to load beside it, --add to add to it, or "
    return KgtoolError(f"Other {staged.source} data is loaded already. Give {others}{replacing}")


def _keep_what_is_not_given(db: Database, staged: Staged, previous: Load) -> list[Part]:
    lacking = [part for part in stored_parts(db, staged) if not staged.given[part]]
    for part in lacking:
        if part.name in previous.get("pending_parts", ()):
            raise KgtoolError(
                f"The load of {staged.source} was cut off while it wrote its {part.name}, which "
                "these files lack. Run it again with them."
            )
    if lacking:
        carry_over(db, staged, lacking)
    if any(table.startswith("d_") for table in staged.absent):
        join_codes(db, staged)
    return [part for part in lacking if brings(staged, part)]


def _addition(db: Database, staged: Staged, previous: Load, batches: list[str]) -> Change:
    own = staged.fingerprint()
    if previous.get("pending", own) != own:
        raise KgtoolError(load_problems({staged.source: previous})[0])
    for name in ("labels", "order", "vocabulary"):
        if staged.properties.get(name) != previous.get(name):
            raise KgtoolError(
                f"These files and the loaded {staged.source} differ in their {name}. "
                "Give all the files with --replace."
            )
    parts = stored_parts(db, staged)
    joined = sorted({*batches, own})
    change = Change(staged, fingerprint(joined), adds=True, gained=gained_parts(staged, parts))
    change.stored = Stored(db, staged, join_patients(db, staged, parts))
    change.while_writing = _pending(staged, own, batches)
    counts = json.loads(previous.get("report", "[]")) + [asdict(count) for count in staged.counts]
    change.once_written = {"batches": joined, "report": json.dumps(counts)}
    if staged.properties.get("reasons"):
        change.once_written["reasons"] = True
    if notes := staged.properties.get("notes"):
        change.outdates_extraction = True
        change.once_written["notes"] = fingerprint([previous.get("notes"), notes])
        # The stamp stays, so that the notes that were read already are not read again.
        change.once_written["notes_stamp"] = previous.get("notes_stamp") or previous.get("notes")
    return change
