"""What an engine finds in a text."""

from dataclasses import dataclass
from typing import NamedTuple

from kgtool.text_table import text_table


class Found(NamedTuple):
    """The mentions of one text as parallel lists, in text order. An affirmed one's cue is ""."""

    starts: list[int]
    ends: list[int]
    cuis: list[str]
    similarities: list[float]
    cues: list[str]


@dataclass(frozen=True)
class Mention:
    """A concept at ``text[start:end]``. ``cue`` holds the words that negate it."""

    start: int
    end: int
    text: str
    cui: str
    similarity: float
    negated: bool
    cue: str | None


@dataclass(frozen=True)
class Annotation:
    """The mentions of one text, in text order."""

    mentions: list[Mention]

    @classmethod
    def of(cls, text: str, found: Found) -> "Annotation":
        """The mentions that an engine has ``found`` in the ``text``."""
        return cls([
            Mention(start, end, text[start:end], cui, similarity, bool(cue), cue or None)
            for start, end, cui, similarity, cue in zip(*found, strict=True)
        ])  # fmt: skip

    def __str__(self) -> str:
        rows = [
            (m.start, m.end, " ".join(m.text.split()), m.cui, m.similarity, m.cue or "")
            for m in self.mentions
        ]
        header = ["start", "end", "text", "cui", "similarity", "negated by"]
        return text_table(header, rows) if rows else "No mentions."
