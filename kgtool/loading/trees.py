"""A parent for every code that is loaded without: its prefix, a range, its chapter or the root."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

Key = tuple[str, str]  # system, code

_RANGE = re.compile(r"([0-9A-Z]{2,4})-([0-9A-Z]{2,4})(?:\.\d+)?")
_PLAIN = re.compile(r"\w+(\.\w+)?")  # and so neither a range nor a name
_ATC_PARENT_LENGTH = {7: 5, 5: 4, 4: 3, 3: 1}


class CodeTrees:
    """``placed`` holds, by system, the codes with a parent; ``tops`` the others of UMLS."""

    def __init__(self, placed: Mapping[str, set[str]], tops: Iterable[Key]) -> None:
        self._placed = placed
        known = [*tops, *((system, code) for system, codes in placed.items() for code in codes)]
        self._umls_ranges = _ranges(key for key in known if "-" in key[1])
        self._chapters = _ranges(_built_in())

    def parents(self, needed: Iterable[Key]) -> dict[Key, str | None]:
        """The parent of each ``needed`` code and of its ancestors, parents first.

        A root has none.
        """
        found: dict[Key, str | None] = {}

        def place(system: str, code: str) -> None:
            if (system, code) not in found and code not in self._placed.get(system, ()):
                if parent := self._parent(system, code):
                    place(system, parent)
                found[system, code] = parent

        for key in sorted(needed):
            place(*key)
        return found

    def _parent(self, system: str, code: str) -> str | None:
        if code == system:
            return None
        if "|" in code:  # a path, as eICU has them
            return code.rpartition("|")[0] or system
        if not _PLAIN.fullmatch(code):
            return system
        if system == "ATC":
            return code[: _ATC_PARENT_LENGTH.get(len(code), 0)] or system
        if system == "ICD10PCS":
            return code[:-1] or system
        if "." in code:
            category, _, detail = code.partition(".")
            return f"{category}.{detail[:-1].rstrip('X')}".rstrip(".")  # X only fills a place
        for ranges in (self._umls_ranges, self._chapters):
            for low, high, name in ranges.get(system, ()):
                if low <= code <= high and len(low) == len(code):
                    return name
        return system


def built_in_name(system: str, code: str) -> str:
    """The name of a chapter of the ``system``. Any other ``code`` stands for itself."""
    return _built_in().get((system, code), code)


@cache
def _built_in() -> dict[Key, str]:
    lines = files(__package__).joinpath("chapters.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(maxsplit=2) for line in lines if not line.startswith("#"))
    return {(system, code): name for system, code, name in rows}


def _ranges(keys: Iterable[Key]) -> dict[str, list[tuple[str, str, str]]]:
    """Each system's (low, high, code), with inner ranges before those that hold them."""
    found: dict[str, list[tuple[str, str, str]]] = {}
    for system, code in keys:
        if match := _RANGE.fullmatch(code):
            found.setdefault(system, []).append((match[1], match[2], code))
    return {
        system: sorted(sorted(ranges), key=lambda bounds: bounds[0], reverse=True)
        for system, ranges in found.items()
    }
