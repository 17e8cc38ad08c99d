"""What a load tells the user."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from kgtool.database import Database
from kgtool.database.loads import RELATIONS, loaded_datasets
from kgtool.loaders.staging import RowCount, Staged
from kgtool.loading.coverage import Coverage, coverage
from kgtool.loading.differences import Removal
from kgtool.loading.planning import Change
from kgtool.loading.unmatched import Unmatched, unmatched_ends
from kgtool.text_table import text_table

_FILES_SHOWN = 20


@dataclass(frozen=True)
class LoadReport:
    """What a load read, and what it did to the graph.

    Attributes:
        source: The name that the data is loaded under. Commas join those of several files.
        method: ``importer``, ``bolt`` or ``unchanged``.
        fingerprint: Of the content.
        tables: What became of each table's rows.
        graph: What the files hold, by label and type.
        coverage: How much of each affected dataset has concepts and drug classes.
        unmatched: For each file of relations, its ends that match nothing.
        notice: What else the user has to know.
        files: Those that were read.
        absent: The optional tables that were not found.
        passed_over: The files that were not read, although their names begin like a table's.
        flags: How many of the loaded visits have each flag.
        added: Whether the files joined a loaded dataset.
        removed: What a replacement took out, by source.
        kept: The parts that stayed in the graph although the files lack them.
    """

    source: str
    method: str
    fingerprint: str
    tables: list[RowCount]
    graph: dict[str, int]
    coverage: list[Coverage]
    unmatched: list[Unmatched]
    notice: str | None
    files: list[Path]
    absent: list[str]
    passed_over: list[str]
    flags: dict[str, int]
    added: bool
    removed: dict[str, Removal]
    kept: list[str]

    def __str__(self) -> str:
        loaded = f"Added to {self.source}" if self.added else f"Loaded {self.source}"
        verdict = {
            "importer": f"{loaded} with the offline importer",
            "bolt": f"{loaded} over Bolt",
            "unchanged": f"Nothing changed: {self.source} is loaded from the same data",
        }[self.method]
        rows = [
            (t.table, t.read, t.kept, "; ".join(f"{n:,} {why}" for why, n in t.dropped.items()))
            for t in self.tables
        ]
        facts = {
            **{f"Removed from {source}": str(each) for source, each in self.removed.items()},
            "Not in these files, and kept for the visits that stay": ", ".join(self.kept),
            "Files read": _names(self.files),
            "Tables absent": ", ".join(self.absent),
            "Not read, as no table has that name": ", ".join(self.passed_over),
            "Flagged visits": _counted(self.flags),
        }
        lines = [f"{verdict}: {_counted(self.graph)}"]
        lines += [f"{title}: {text}" for title, text in facts.items() if text]
        table = text_table(("table", "read", "kept", "dropped"), rows)
        parts = ["\n".join(lines), table, *map(str, [*self.coverage, *self.unmatched]), self.notice]
        return "\n\n".join(part for part in parts if part)


def sizes(sources: list[Staged]) -> dict[str, int]:
    """The nodes and edges of the staged ``sources``, by label and type."""
    total = Counter[str]()
    for staged in sources:
        tables = staged.nodes | {kind: table for (_, kind, _), table in staged.edges.items()}
        total.update({name: staged.size(table) for name, table in tables.items()})
    return dict(total)


def report(db: Database, changes: list[Change], graph: dict[str, int], method: str) -> LoadReport:
    """What was loaded, and by which ``method``.

    ``changes`` has any drug maps last, and ``graph`` the ``sizes`` of the files.
    """
    main = changes[0].staged
    relations = [change.staged for change in changes if change.staged.kind == RELATIONS]
    datasets = []
    if not relations:  # UMLS and drug maps can change how much of any dataset is mapped
        affects_all = main.source == "umls" or len(changes) > 1
        datasets = loaded_datasets(db) if affects_all else [main.source]
    read = {file.name for file in main.files}
    flags = {}
    if "Visit" in main.nodes:
        counting = "SELECT flag, count(*) FROM (SELECT unnest(flags) AS flag FROM visits)"
        flags = dict(main.sql.execute(f"{counting} GROUP BY flag ORDER BY flag").fetchall())
    return LoadReport(
        ", ".join(staged.source for staged in relations or [main]),
        method,
        changes[0].fingerprint,
        tables=[count for change in changes for count in change.staged.counts],
        graph=graph,
        coverage=[coverage(db, name) for name in sorted(datasets, key=main.source.__ne__)],
        unmatched=[unmatched_ends(db, staged) for staged in relations],
        notice="\n".join(text for change in changes for text in change.staged.notices) or None,
        files=[file for change in changes for file in change.staged.files],
        absent=list(dict.fromkeys(main.absent)),
        passed_over=[name for name in dict.fromkeys(main.passed_over) if name not in read],
        flags=flags,
        added=changes[0].adds,
        removed={change.staged.source: change.removal for change in changes if change.removal},
        kept=[part.name for part in changes[0].kept],
    )


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _names(files: list[Path]) -> str:
    names = [file.name for file in files[:_FILES_SHOWN]]
    more = f" and {len(files) - _FILES_SHOWN:,} more" if len(files) > _FILES_SHOWN else ""
    return ", ".join(names) + more
