"""NegEx: a cue negates the mentions in its scope, which ends with the clause."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kgtool.notes import lexicon as lx
from kgtool.notes import tokens as tk
from kgtool.notes.kernels import kernel
from kgtool.notes.layout import ITEM, SECTION, boundaries
from kgtool.notes.tokens import Tokens, tokenize

_LONGEST_SUBJECT = 12
_COMMA, _COLON, _SEMICOLON, _QUERY, _DASH, _EQUALS, _OPEN, _CLOSE, _DOT = b",:;?-=()."


class Reading:
    """A text with its tokens, its layout and the scope of every negation."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self._lengths = lx.tag(self.tokens)
        self.begins = boundaries(self.tokens, self._lengths)
        self._forward, self._backward = _scopes(self.tokens, self._lengths, self.begins)

    def cues(self, first: NDArray[np.integer], last: NDArray[np.integer]) -> list[str]:
        """The words that negate each span from a ``first`` to a ``last`` token, or else ""."""
        forward = self._forward[first]
        cue = np.where(forward >= 0, forward, self._backward[last])
        cues = [""] * len(cue)
        for span in np.flatnonzero(cue >= 0).tolist():
            start = cue[span]
            words = self.text[
                self.tokens.start[start] : self.tokens.end[start + self._lengths[start] - 1]
            ]
            cues[span] = " ".join(words.split())
        return cues


def negation_cues(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """For ``spans`` of the characters of a ``text``: the words that negate each, or ""."""
    reading = Reading(text)
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    first = np.searchsorted(reading.tokens.end, starts, side="right")
    return reading.cues(first, np.searchsorted(reading.tokens.start, ends) - 1)


@kernel
def _scopes(
    tokens: Tokens, lengths: NDArray[np.int32], begins: NDArray[np.uint8]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each token, the cue before it and the cue after it that negate it, or -1."""
    flags = tokens.flags
    first = tokens.first
    forward = np.full(len(flags), -1, np.int32)
    backward = np.full(len(flags), -1, np.int32)
    cue = heading = -1  # A heading is a cue with a colon, which negates the list that follows.
    depth = cue_depth = resume = first_item = 0
    shielded = conditional = False
    for i in range(len(flags)):
        if begins[i] and not _is_next_item(flags[i], begins[i], first_item):
            heading = -1
        if begins[i] or flags[i] & lx.TERMINATOR or depth < cue_depth:
            cue = heading if begins[i] else -1
            cue_depth = depth
            conditional = False
        if begins[i] or first[i] == _COMMA:
            shielded = conditional = False
        if i >= resume and not shielded and forward[i] < 0:
            forward[i] = cue
        depth += (first[i] == _OPEN) - (first[i] == _CLOSE)
        if first[i] == _COLON and not begins[i] and cue >= 0 and i + 1 < len(flags):
            heading = cue
            first_item = flags[i + 1]
        end = i + lengths[i]
        shielded |= flags[i] & lx.SHIELD != 0
        conditional |= flags[i] & lx.CONDITION != 0
        if end == i or conditional or flags[i] & lx.PSEUDO:
            continue
        if flags[i] & lx.AFTER or (flags[i] & lx.ANSWER and _is_answer(tokens, begins, i, end)):
            backward[_subject(tokens, begins, i) : i] = i
        elif flags[i] & lx.BEFORE:
            cue = i
            cue_depth = depth - (first[i] == _OPEN)
            resume = end
            shielded = False
        elif flags[i] & lx.BRIEF:
            forward[i + 1 : end] = i
        elif flags[i] & lx.PREFIX and not begins[end]:
            forward[end] = i
        elif flags[i] & lx.SUFFIX and not begins[i]:
            backward[i - 1] = i
    return forward, backward


@kernel
def _is_next_item(flags: int, begins: int, first_item: int) -> bool:
    """Whether a list goes on: after a semicolon, or on a line that starts as its first item did."""
    if flags & tk.LINE:
        style = tk.LINE | tk.PUNCTUATION | tk.NUMBER | tk.CAPITAL
        return begins < SECTION and flags & style == first_item & style
    return begins == ITEM


@kernel
def _is_answer(tokens: Tokens, begins: NDArray[np.uint8], cue: int, end: int) -> bool:
    """Whether nothing is left in the clause for the cue to negate."""
    if begins[end]:
        return True
    if tokens.flags[end] & tk.PUNCTUATION:
        return tokens.first[end] in (_DOT, _COMMA, _CLOSE, _SEMICOLON)
    joining = tokens.flags[end] & (lx.PREPOSITION | lx.CONJUNCTION | lx.TERMINATOR)
    return bool(joining and not tokens.flags[cue] & lx.BEFORE)


@kernel
def _subject(tokens: Tokens, begins: NDArray[np.uint8], cue: int) -> int:
    """The first token of what a cue that follows speaks of: a label, a phrase or a list."""
    flags = tokens.flags
    first = tokens.first
    start = cue
    listed = False
    if cue > 0 and first[cue - 1] in (_COLON, _QUERY, _DASH, _EQUALS, _OPEN, _COMMA):
        start -= 1
    while not (begins[start] >= ITEM and first[start] != _COLON) and start > 0:
        i = start - 1
        listed |= flags[i] & lx.CONJUNCTION != 0
        if flags[i] & (lx.TERMINATOR | lx.AFTER) or cue - i > _LONGEST_SUBJECT:
            break
        if first[i] == _COLON or (first[i] == _COMMA and not listed):
            break
        if flags[i] & lx.PREPOSITION and first[i] == ord("w"):  # "a man with CHF, now pain free"
            break
        start = i
    return start
