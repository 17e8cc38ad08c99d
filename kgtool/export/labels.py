"""A user's list of the codes to predict, each by itself or in groups."""

import re
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from kgtool.code_systems import STANDARD, system_named, system_of
from kgtool.data.export import Export
from kgtool.errors import KgtoolError
from kgtool.loaders.files.formats import NoHeader
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import staging
from kgtool.modalities import CODED
from kgtool.stored import file_fingerprint
from kgtool.text_files import read_text

_EXAMPLES = 5
_ATC_GROUP = re.compile(r"[A-Z](\d\d[A-Z]?)?")  # levels 1 to 3


class ListedCode(NamedTuple):
    code: str
    system: str | None
    group: str | None
    is_text: bool  # written with its system or in quotes, so never read as a number


@dataclass(frozen=True)
class LabelList:
    path: Path
    fingerprint: str
    rows: list[ListedCode]
    unread_columns: list[str]

    @classmethod
    def of(cls, export: Export) -> "LabelList":
        """What the list that an ``export`` was made with says of that export's codes."""
        codes = export.graph.codes
        if "listed" not in codes:
            raise KgtoolError(f"{export.path.name} does not record its --labels. Export it again.")
        rows = []
        for key, listed in codes[["key", "listed"]].dropna().itertuples(index=False):
            system, _, code = key.partition(":")
            rows.append(ListedCode(code.upper(), system, None if listed == key else listed, True))
        return cls(export.path, export.manifest["labels"]["fingerprint"], rows, [])

    def relabel(self, codes: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The codes with the listed ones as labels, and what became of the list.

        Only known codes decide which labels there are, and which kinds keep their default ones.
        """
        can_be_label = codes["kind"].map(lambda kind: CODED[kind].core).astype(bool)
        groups, unmatched = self._match(codes["key"][can_be_label].unique().tolist())
        listed = can_be_label & codes["key"].isin(groups.keys())
        group = codes["key"].map(groups).astype("str")
        name = group.fillna(codes["key"])
        chosen = listed & (listed & codes["known"]).groupby([codes["kind"], name]).transform("any")
        if not chosen.any():
            whose = "a training patient" if groups else "this dataset"
            raise KgtoolError(
                f"{self.path} lists no code of {whose}. Codes must match in full, "
                f"as {codes['key'].iloc[0].partition(':')[2]} would."
            )
        counts = name[chosen].groupby(codes["kind"]).nunique()
        codes = codes.assign(label=chosen.where(codes["kind"].isin(counts.index), codes["label"]))
        codes = codes.assign(listed=name.where(listed))
        if any(groups.values()):
            codes = codes.assign(group=group.where(chosen))
        return codes, {
            "fingerprint": self.fingerprint,
            "listed": len(groups) + len(unmatched),
            "unmatched": len(unmatched),
            "unmatched_examples": unmatched[:_EXAMPLES],
            "held_out_only": int((listed & ~chosen).sum()),
            "unread_columns": self.unread_columns,
            "labels": {kind: int(count) for kind, count in counts.items()},
        }

    def _match(self, keys: list[str]) -> tuple[dict[str, str | None], list[str]]:
        """The group of each listed key, and the listed codes that match none."""
        spelt = defaultdict[str, list[str]](list)
        for key in keys:
            code = key.partition(":")[2].upper()
            for spelling in {code, code.replace(".", "")}:
                spelt[spelling].append(key)
        groups: dict[str, str | None] = {}
        unmatched: dict[tuple[str, str | None], None] = {}
        systems = dict.fromkeys([*STANDARD, *sorted({system_of(key) for key in keys})])
        for row in self.rows:
            if row.system and row.system not in systems:
                raise KgtoolError(
                    f"{self.path} has the system {row.system}. Choose from: {', '.join(systems)}."
                )
            found = _keys(spelt, row.code, row.system)
            if len(found) > 1:
                raise KgtoolError(
                    f"{self.path} has the code {row.code}, which could be {' or '.join(found)}. "
                    "Give each code's system in a column named system."
                )
            group = row.group
            if not found and (found := _classes_under(keys, row)):
                group = group or f"ATC:{row.code}"
            if not found:
                unmatched[row.code, row.system] = None
            if any(groups.setdefault(key, group) != group for key in found):
                raise KgtoolError(f"{self.path} gives the code {row.code} two labels. Keep one.")
        self._refuse_lost_zeros(spelt)
        return groups, [code for code, _ in unmatched]

    def _refuse_lost_zeros(self, spelt: Mapping[str, list[str]]) -> None:
        """Read as numbers, 0389 turns into 389, and 428.0 into 428."""
        dotted = [row.code for row in self.rows if re.fullmatch(r"\d+\.\d+", row.code)]
        forms = []
        if not any(row.code.startswith("0") for row in self.rows):
            forms += ["0{}", "00{}"]
        if dotted and not any(code.endswith("0") for code in dotted):
            forms += ["{}.0", "{}.00", "{}0"]
        numbers = [row for row in self.rows if row.code[0].isdigit() and not row.is_text]
        for row, form in product(numbers, forms):
            if found := _keys(spelt, form.format(row.code), row.system):
                meant = _keys(spelt, row.code, row.system)
                step = f"write {meant[0]} if you mean that" if meant else "remove it"
                raise KgtoolError(
                    f"{self.path} has the code {row.code}, which looks like {found[0]} saved as a "
                    f"number, without its zeros. Save the codes as text, in full, or {step}."
                )


def read_labels(path: Path) -> LabelList:
    """Read ``path``: one code a line, or a table with ``code`` and maybe ``system`` and ``label``.

    The column ``label`` may be called ``group``.
    """
    if not path.is_file():
        raise KgtoolError(f"{path} is not a file. Check --labels.")
    try:
        cells, unread = _table(path)
    except NoHeader:
        cells = _plain_list(path)
        unread = []
    rows = {_listed(path, *row) for row in cells if any(row)}
    if not rows:
        raise KgtoolError(f"{path} lists no codes. Check --labels.")
    spellings: dict[str, str] = {}
    for group in sorted({row.group for row in rows if row.group}):
        if (other := spellings.setdefault(group.casefold(), group)) != group:
            raise KgtoolError(f"{path} has the labels {other} and {group}. Spell them alike.")
    return LabelList(path, file_fingerprint(path), sorted(rows, key=str), unread)


def _table(path: Path) -> tuple[list[tuple[Any, ...]], list[str]]:
    """The rows and, where no column gives labels, the names of those that might have meant to."""
    with tempfile.TemporaryDirectory() as folder, staging(Path(folder)) as staged:
        table = Table(staged, path, "code")
        table.rename("group", "label")
        table.read("listed", {"code": "text"}, system="id", label="id")
        rows = staged.sql.execute("SELECT code, system, label FROM listed").fetchall()
    return rows, [] if "label" in table.header else table.unread


def _plain_list(path: Path) -> list[tuple[Any, ...]]:
    lines = read_text(path).splitlines()
    codes = [line.strip(" \t\xa0,;\"'") for line in lines]
    for number, code in enumerate(codes, 1):
        if not re.fullmatch(r"[\w.:-]*", code):
            raise KgtoolError(
                f"Line {number} of {path} is not one code. Give one code a line, or a table with "
                "a header that names the column code, in UTF-8."
            )
    return [(code, None, None) for code in codes]


def _listed(path: Path, code: str | None, system: str | None, group: str | None) -> ListedCode:
    # AHRQ's CCS tables pad their codes, inside single quotes.
    is_text = bool(re.search("[':]", code or ""))
    prefix, _, code = (code or "").strip(" \xa0'").upper().rpartition(":")
    if not code:
        raise KgtoolError(f"{path} has a row for {group or system} without a code. Correct it.")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+|\d+,\d+|\d{4,}\.0+", code):
        raise KgtoolError(f"{path} has the code {code}, saved as a number. Save the codes as text.")
    group = unicodedata.normalize("NFC", " ".join((group or "").split()))
    return ListedCode(code, system_named(prefix or system or "") or None, group or None, is_text)


def _classes_under(keys: list[str], row: ListedCode) -> list[str]:
    """The drug classes that an ATC code of a higher level stands for.

    Below level 3 it needs its system, since ``A02`` is an ICD-10 category too.
    """
    is_atc = row.system == "ATC" or (row.system is None and len(row.code) == 4)
    if not (is_atc and _ATC_GROUP.fullmatch(row.code)):
        return []
    return [key for key in keys if key.startswith(f"ATC:{row.code}")]


def _keys(spelt: Mapping[str, list[str]], code: str, system: str | None) -> list[str]:
    return [key for key in spelt.get(code, ()) if system in (None, system_of(key))]
