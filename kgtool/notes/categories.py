"""Which categories of notes are read."""

from collections.abc import Collection, Iterable

from kgtool.errors import KgtoolError
from kgtool.sources import PAPER_CATEGORIES


def select_categories(wanted: str | Iterable[str], available: Collection[str]) -> list[str] | None:
    """The ``wanted`` categories in lower case, or None for all of them.

    Names may be joined by commas, in any letter case. ``paper`` stands for MMUGL's six, and any
    other name has to be among those that are ``available``.
    """
    text = wanted if isinstance(wanted, str) else ",".join(wanted)
    names = {name.strip().lower() for name in text.split(",")} - {""}
    if not names or "all" in names:
        return None
    if unknown := sorted(names.difference(available, ["paper"])):
        raise KgtoolError(
            f"No note has the category {unknown[0]}. "
            f"Give all, paper, or some of: {', '.join(sorted(available))}."
        )
    if "paper" in names:
        names = names - {"paper"} | PAPER_CATEGORIES
    return sorted(names)
