"""Reading a table by column name, as whichever program last saved it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.files.formats import Kind, open_file
from kgtool.loaders.files.numbers import number_reader
from kgtool.loaders.files.times import time_reader
from kgtool.loaders.staging import Staged

# Three cells make a drug's key, and Neo4j indexes about 8,000 bytes.
_LONGEST_CELL = 2_000
_SAMPLE = 50_000  # rows
_DISPLAYED = (
    "displayed({0})",
    "a spreadsheet has rounded or formatted. Use the file as it was downloaded",
)
_UNREAD = "as_{1}({0}) IS NULL AND as_text({0}) IS NOT NULL"
_FAULTS = {
    "id": _DISPLAYED,
    "ndc": _DISPLAYED,
    "digits": (r"NOT regexp_full_match(as_id({0}), '\d+')", "is not plain digits. Correct it"),
    "integer": (_UNREAD, "is not a whole number. Correct it"),
    "flag": (_UNREAD, "is neither 0 nor 1. Correct it"),
}


class Table:
    """A file or its shards, at ``paths``, with a column named as one of ``landmarks``.

    ``bare_tabs`` is for a table that comes with tabs and no quoting.
    """

    def __init__(
        self, staged: Staged, paths: Path | Sequence[Path], *landmarks: str, bare_tabs: bool = False
    ) -> None:
        shards = [paths] if isinstance(paths, Path) else paths
        self._files = [open_file(path, landmarks, bare_tabs) for path in shards]
        self.staged = staged
        self.header = self._files[0].header
        self.path = shards[0] if len(shards) == 1 else Path(f"{shards[0]} (or a later shard)")
        self.unread: list[str] = []
        for file in self._files:
            if file.header != self.header:
                raise KgtoolError(f"{file.path} and {shards[0]} differ in columns. Export again.")

    def rename(self, old: str, new: str) -> None:
        """Take the column ``old``, if there is one, for ``new``, unless that is there too."""
        if new in self.header:
            return
        for file in self._files:
            file.header[:] = [new if name == old else name for name in file.header]

    def first_of(self, *columns: str) -> str | None:
        """The first of these ``columns`` that the table has."""
        return next((column for column in columns if column in self.header), None)

    def read(self, name: str, needed: Mapping[str, Kind], /, **optional: Kind) -> None:
        """Make the view ``name`` of checked, typed columns. ``raw_<name>`` holds their text.

        ``needed`` and ``optional`` give each column's kind. An optional one that is missing is
        null.
        """
        if missing := [column for column in needed if column not in self.header]:
            raise KgtoolError(f"{self.path} lacks the column {', '.join(missing)}.")
        kinds = {**needed, **optional}
        raw = f"raw_{name}"
        if twice := [column for column in kinds if self.header.count(column) > 1]:
            raise KgtoolError(f"{self.path} has two columns named {twice[0]}. Remove one.")
        self.staged.sql.execute(f"CREATE OR REPLACE TABLE {raw} ({' TEXT, '.join(kinds)} TEXT)")
        for file in self._files:
            file.copy(self.staged, raw, kinds)
        self.unread = [column for column in self.header if column and column not in kinds]
        kinds = {column: self._settled(raw, column, kind) for column, kind in kinds.items()}
        self._check(raw, kinds)
        times = [column for column, kind in kinds.items() if kind in ("time", "instant")]
        read_time = time_reader(self.staged, raw, times, self.path, "verbatim" in kinds.values())

        def reader(column: str, kind: Kind) -> str:
            if kind == "number":
                return number_reader(self.staged, raw, column, self.path)
            return (read_time if column in times else "as_{1}({0})").format(column, kind)

        cells = ", ".join(f"{reader(column, kind)} AS {column}" for column, kind in kinds.items())
        view = f"SELECT rowid AS row, {cells} FROM {raw}"
        self.staged.sql.execute(f"CREATE OR REPLACE VIEW {name} AS {view}")

    def _settled(self, table: str, column: str, kind: Kind) -> Kind:
        if kind == "birth":
            years = rf"regexp_full_match(as_id({column}), '\d{{4}}')"
            update = f"UPDATE {table} SET {column} = as_id({column}) || '-01-01' WHERE {years}"
            self.staged.sql.execute(update)
            return "time"
        if kind == "key":  # among words, 12e34 is one too, and not a rounded number
            words = f"regexp_matches({column}, '[a-df-zA-DF-Z]') AND as_text({column}) IS NOT NULL"
            sample = f"(FROM {table} WHERE rowid < {_SAMPLE} AND {words})"
            return "text" if self.staged.size(sample) else "id"
        return kind

    def _check(self, table: str, kinds: Mapping[str, Kind]) -> None:
        def first(column: str, test: str) -> list[str]:
            return self.staged.column(f"SELECT {column}[:40] FROM {table} WHERE {test} LIMIT 1")

        for column, kind in kinds.items():
            if column not in self.header:
                continue
            test, problem = _FAULTS.get(kind, ("false", ""))
            for cell in first(column, test.format(column, kind)):
                if "verbatim" in kinds.values():  # the cell may be part of a note
                    raise KgtoolError(
                        f"{self.path} has a row whose {column} is not a plain number, as when a "
                        "spreadsheet spills a long note into the next rows. Use it as downloaded."
                    )
                raise KgtoolError(f"{self.path} has the {column} {cell!r}, which {problem}.")
            if kind != "verbatim" and first(column, f"strlen({column}) > {_LONGEST_CELL}"):
                raise KgtoolError(
                    f"{self.path} has a {column} longer than the limit of {_LONGEST_CELL:,} bytes. "
                    "Shorten it, or look for a stray quote."
                )
