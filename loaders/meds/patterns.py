"""What a MEDS code means. Each converter spells codes in its own way, so patterns say."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kgtool.code_systems import DRUG_NAME, KINDS, system_named
from kgtool.errors import KgtoolError
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

BUILT_IN = Path(__file__).with_name("patterns.csv")
_KINDS = (*KINDS, "admission", "discharge", "birth", "death", "sex", "race", "ignore")


class Pattern(NamedTuple):
    """Codes that match ``regex`` whole are of this ``kind``. Its first group is their code."""

    regex: re.Pattern[str]
    kind: str
    system: str


def read_patterns(staged: Staged, path: Path) -> list[Pattern]:
    """The rows of the table ``path``, which has ``pattern``, ``kind`` and maybe ``system``."""
    table = Table(staged, path, "pattern")
    table.read("pattern_file", {"pattern": "name", "kind": "text"}, system="text")
    query = (
        "SELECT pattern, lower(kind), system FROM pattern_file WHERE pattern NOTNULL ORDER BY row"
    )
    patterns = []
    for text, kind, system in staged.sql.execute(query).fetchall():
        if kind not in _KINDS:
            raise KgtoolError(f"{path} has the kind {kind}. Choose from: {', '.join(_KINDS)}.")
        try:
            regex = re.compile(text, re.IGNORECASE)
        except re.error as error:
            raise KgtoolError(f"{path} has the pattern {text}: {error}. Correct it.") from None
        unnamed = DRUG_NAME if kind == "drug" else "MEDS"
        patterns.append(Pattern(regex, kind, system_named(system or "", kind) or unnamed))
    return patterns


def meaning(patterns: Iterable[Pattern], codes: Sequence[str]) -> tuple[str | None, ...]:
    """The kind, system and code by the first of the ``patterns`` that one of ``codes`` matches."""
    for regex, kind, system in patterns:
        for code in codes:
            if match := regex.fullmatch(code):
                found = match[1] if regex.groups else code
                return kind, system, None if found == "UNK" else found
    return None, None, None
