"""A UMLS release as concepts, relations, code trees and medicines."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kgtool.errors import KgtoolError
from kgtool.loaders.staging import RowCount, Staged
from kgtool.loaders.umls.rrf import READY_MADE, Release
from kgtool.sources import select_sources

_READ = {
    "MRFILES": "fil rws",
    "MRCONSO": "cui lat ts stt ispref aui sab tty code str suppress",
    "MRREL": "cui1 aui1 rel cui2 aui2 rela sab suppress",
    "MRSTY": "cui tui",
    "MRDEF": "cui sab def suppress",
    "MRSAT": "cui atn sab atv",
    "MRCUI": "cui1 rel cui2",
    "MRRANK": "rank sab tty",
}
# DuckDB cannot spill lists to disk while it gathers them, so it takes this many atoms at a time.
ROWS_PER_SHARE = 1_500_000
MOST_SOURCES = 256  # the bits that umls_relations.sql has; a release has under 200 sources


def read_umls(
    staged: Staged, path: Path, *, sources: str | Iterable[str] | None = None, trimmed: bool = False
) -> None:
    """Stage these ``sources`` of the release at ``path``.

    ``trimmed`` accepts tables that are shorter than MRFILES says.
    """
    staged.identify("umls")
    with ExitStack() as opened:
        release = Release(path, opened)
        for table in _READ:
            _ingest(staged, release, table, trimmed)
            if table == "MRCONSO":  # a misspelt source is refused before the long tables are read
                chosen = _choose_sources(staged, sources)
    staged.run("umls/rows", chosen=chosen, every_source=not sources)
    if staged.column("FROM relation_kinds WHERE without_cui1"):
        raise KgtoolError(f"MRREL in {path} has rows without CUI1, as .nlm files do. {READY_MADE}")
    if staged.size("(SELECT DISTINCT sab FROM relation_kinds)") > MOST_SOURCES:
        raise KgtoolError(f"MRREL in {path} has more sources than the limit of {MOST_SOURCES}.")
    # A release is sorted by CUI, so that a range of them is read without reading the rest.
    numbered = "SELECT cui, ntile(?) OVER (ORDER BY cui) AS share FROM cuis"
    ranges = f"SELECT [min(cui), max(cui)] FROM ({numbered}) GROUP BY share ORDER BY share"
    for first, last in staged.column(ranges, release.rows["MRCONSO"] // ROWS_PER_SHARE + 1):
        staged.run("umls/concepts", first=first, last=last)
    if not staged.size("concepts"):
        raise KgtoolError(f"MRCONSO in {path} has no unsuppressed English name. Check the file.")
    staged.run("umls/relations")
    staged.run("umls/codes")
    staged.run("umls/medicines")
    _describe(staged, release)


def _ingest(staged: Staged, release: Release, table: str, trimmed: bool) -> None:
    columns = _READ[table].split()
    batches = release.batches(table, columns) if release.has(table) else iter(())
    if table == "MRSAT":
        batches = (rows.filter(pc.equal(rows["atn"], "NDC")) for rows in batches)
    staged.files += release.files(table)
    if not release.has(table):
        staged.absent.append(table)
    staged.fill(table, pa.schema([(column, pa.string()) for column in columns]), batches)
    read = release.rows.setdefault(table, 0)
    listed = "SELECT try_cast(rws AS BIGINT) FROM mrfiles WHERE fil = ?"
    for expected in staged.column(listed, f"{table}.RRF"):
        if release.has(table) and table != "MRFILES" and read < (expected or 0) and not trimmed:
            raise KgtoolError(
                f"{table}.RRF in {release.path} has {read:,} rows, and MRFILES lists {expected:,}. "
                "Download it again, or give --trimmed if you shortened it."
            )


def _choose_sources(staged: Staged, wanted: str | Iterable[str] | None) -> list[str]:
    english = staged.column("SELECT DISTINCT sab FROM mrconso WHERE lat = 'ENG' AND sab NOTNULL")
    return select_sources(wanted or "all", english) if english else [""]


def _describe(staged: Staged, release: Release) -> None:
    staged.nodes = {
        "Concept": "concepts",
        "Code": "codes",
        "Medicine": "medicines",
        "Retired": "retired",
    }
    staged.edges = {
        ("Concept", "ISA", "Concept"): "isa",
        ("Concept", "RELATED", "Concept"): "related",
        ("Code", "CHILD_OF", "Code"): "child_of",
        ("Code", "MEANS", "Concept"): "means",
    }
    staged.properties["sources"] = staged.column(
        """SELECT DISTINCT sab FROM atom_rows WHERE reason IS NULL
        UNION SELECT unnest(sources) FROM source_sets ORDER BY 1"""
    )
    staged.count("MRCONSO", "atom_rows")
    if release.has("MRREL"):
        staged.count("MRREL", "merged", merged_into="facts", rows="sum(rows)")
    else:
        staged.notices.append(
            "Without MRREL, concepts have no relations: enough for notes, not for the umls graph."
        )
    staged.count("MRSTY", "type_rows")
    if release.has("MRDEF"):
        staged.count("MRDEF", "definition_rows")
    if release.has("MRCUI"):
        staged.count("MRCUI", "retired_rows", merged_into="retired")
    if release.has("MRSAT"):
        ndcs = staged.count("MRSAT", "ndc_rows")
        read = release.rows["MRSAT"]
        others = {"not an NDC": read - ndcs.read} if read > ndcs.read else {}
        staged.counts[-1] = RowCount("MRSAT", read, ndcs.kept, others | ndcs.dropped)
