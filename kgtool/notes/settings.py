"""How text is matched."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

from kgtool.errors import KgtoolError
from kgtool.sources import PAPER_TYPES

ENGINES = ("kgtool", "quickumls")


class MatchingOptions(TypedDict, total=False):
    """The fields of :class:`Matching`, as keyword arguments."""

    engine: str
    threshold: float
    window: int
    best_match: bool
    types: str | Iterable[str] | None
    sources: str | Iterable[str] | None


@dataclass(frozen=True, kw_only=True)
class Matching:
    """The settings that ``annotate`` and ``extract`` share. The defaults are MMUGL's.

    ``threshold`` is the least Jaccard similarity of trigram sets, and ``window`` the most tokens
    in a span. ``types`` holds semantic types such as T047, or the presets ``paper`` and ``all``.
    Without ``best_match``, overlapping mentions are all kept.
    """

    engine: str = "kgtool"
    threshold: float = 0.9
    window: int = 6
    best_match: bool = True
    types: str | Iterable[str] | None = None
    sources: str | Iterable[str] | None = None

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise KgtoolError(f"There is no engine {self.engine}. Choose {' or '.join(ENGINES)}.")
        if not 0.5 <= self.threshold <= 1:
            raise KgtoolError(f"The threshold must be from 0.5 to 1, not {self.threshold}.")
        if self.window not in range(1, 31):
            raise KgtoolError(f"The window must be from 1 to 30 tokens, not {self.window}.")
        object.__setattr__(self, "threshold", float(self.threshold))
        object.__setattr__(self, "types", _select_types(self.types))

    @property
    def accepted_types(self) -> list[str] | None:
        """The semantic types of which a concept needs one, or None where any concept will do."""
        return None if self.types == ("ALL",) else list(self.types or ())


def digest(*parts: object) -> str:
    """A short, stable hash of ``parts``, which are plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _select_types(wanted: str | Iterable[str] | None) -> tuple[str, ...]:
    text = wanted if isinstance(wanted, str) else ",".join(wanted or ())
    names = set(text.upper().replace(",", " ").split() or ["PAPER"])
    if "PAPER" in names:
        names = names - {"PAPER"} | set(PAPER_TYPES)
    for name in sorted(names - {"ALL"}):
        if not re.fullmatch(r"T\d{3}", name):
            raise KgtoolError(f"{name} is no semantic type. Give ids such as T047, paper or all.")
    return ("ALL",) if "ALL" in names else tuple(sorted(names))
