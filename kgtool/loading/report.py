"""What a load tells the user."""

from dataclasses import dataclass

from kgtool.database import Database
from kgtool.database.loads import loaded_datasets
from kgtool.loaders.staging import RowCount, Staged
from kgtool.loading.coverage import Coverage, coverage
from kgtool.text_table import text_table


@dataclass(frozen=True)
class LoadReport:
    """``method`` is ``importer``, ``bolt`` or ``unchanged``. ``graph`` counts by label and type."""

    source: str
    method: str
    fingerprint: str
    tables: list[RowCount]
    graph: dict[str, int]
    coverage: list[Coverage]
    notice: str | None

    def __str__(self) -> str:
        verdict = {
            "importer": f"Loaded {self.source} with the offline importer",
            "bolt": f"Loaded {self.source} over Bolt",
            "unchanged": f"Nothing changed: {self.source} is loaded from the same data",
        }[self.method]
        rows = [
            (t.table, t.read, t.kept, "; ".join(f"{n:,} {why}" for why, n in t.dropped.items()))
            for t in self.tables
        ]
        sizes = ", ".join(f"{count:,} {name}" for name, count in self.graph.items() if count)
        table = text_table(("table", "read", "kept", "dropped"), rows)
        parts = [f"{verdict}: {sizes}", table, *map(str, self.coverage), self.notice]
        return "\n\n".join(part for part in parts if part)


def report(db: Database, parts: list[Staged], method: str) -> LoadReport:
    main = parts[0]
    tables = main.nodes | {kind: table for (_, kind, _), table in main.edges.items()}
    datasets = [main.source]
    if main.source == "umls":  # it changes how much of every dataset is mapped
        datasets = loaded_datasets(db)
    notice = None
    if main.properties.get("order") == "file":
        notice = "Visits are in the file's order, which is not time order; see --admissions."
    return LoadReport(
        main.source,
        method,
        main.fingerprint(),
        tables=[count for part in parts for count in part.counts],
        graph={name: main.size(table) for name, table in tables.items()},
        coverage=[coverage(db, dataset) for dataset in datasets],
        notice=notice,
    )
