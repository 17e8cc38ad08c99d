"""Text into tokens, cut where spaCy's English rules cut words, numbers and punctuation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgtool.notes import characters as ch
from kgtool.notes.kernels import kernel, lean_kernel

# What a token looks like, and what stands before it.
PUNCTUATION, NUMBER, REDACTED, CAPITAL, UPPER = (1 << bit for bit in range(5))
SPACED, GAP, LINE, PARAGRAPH = (1 << bit for bit in range(5, 9))

_LONGEST_MARK = 120
_DOT, _COMMA, _COLON, _SLASH, _DASH, _QUOTE, _STAR, _OPEN, _CLOSE, _BLANK, _S = b".,:/-'*[]_s"


class Tokens(NamedTuple):
    """``chars`` is the folded text, with 0 for a combining mark. The rest have a row per token.

    ``key`` is a hash of the folded token. ``first`` is its first character.
    """

    chars: NDArray[np.uint16]
    start: NDArray[np.int32]
    end: NDArray[np.int32]
    flags: NDArray[np.int32]
    key: NDArray[np.int64]
    first: NDArray[np.uint16]


def tokenize(text: str) -> Tokens:
    """Cut the text. A de-identification mark, ``[**...**]`` or ``___``, is one token."""
    return Tokens(*_tokenize(ch.code_points(text), *ch.character_tables()))


@kernel
def chain(key: int, value: int) -> int:
    """The hash of a sequence, from the hash ``key`` of its beginning and its next ``value``."""
    key = (key ^ value) * 0x2545F4914F6CDD1D
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@kernel
def _tokenize(
    points: NDArray[np.uint32], folded: NDArray[np.uint16], classes: NDArray[np.uint8]
) -> tuple[
    NDArray[np.uint16],
    NDArray[np.int32],
    NDArray[np.int32],
    NDArray[np.int32],
    NDArray[np.int64],
    NDArray[np.uint16],
]:
    size = len(points)
    # Three spaces after the end spare the rules a bounds check when they look ahead.
    chars = np.zeros(size + 3, np.uint16)
    kinds = np.zeros(size + 3, np.uint8)
    for i in range(size):
        point = min(points[i], ch.LAST)
        kinds[i] = classes[point]
        chars[i] = 0 if kinds[i] == ch.MARK else folded[point]
    starts = np.empty(size, np.int32)
    ends = np.empty(size, np.int32)
    flags = np.empty(size, np.int32)
    keys = np.empty(size, np.int64)
    first = np.empty_like(chars)
    count = 0
    start = 0
    before = LINE
    while start < size:
        if kinds[start] <= ch.MARK:
            before |= GAP if before & SPACED else SPACED
            if kinds[start] == ch.NEWLINE:
                before |= PARAGRAPH if before & LINE else LINE
            start += 1
            continue
        end, shape = _cut(chars, kinds, start)
        key = 0
        for i in range(start, end):
            key = chain(key, chars[i])
        starts[count] = start
        ends[count] = end
        flags[count] = shape | before
        keys[count] = key
        first[count] = chars[start]
        count = count + 1
        start = end
        before = 0
    return chars, starts[:count], ends[:count], flags[:count], keys[:count], first[:count]


@lean_kernel
def _cut(chars: NDArray[np.uint16], kinds: NDArray[np.uint8], start: int) -> tuple[int, int]:
    """The end and the shape of the token that begins at ``start``."""
    end = start + 1
    if kinds[start] >= ch.PUNCTUATION:
        if chars[start] == _OPEN and chars[end] == chars[end + 1] == _STAR:
            for last in range(end + 2, min(start + _LONGEST_MARK, len(chars))):
                if chars[last] == _CLOSE and chars[last - 1] == _STAR:
                    return last + 1, REDACTED
        if chars[start] == _QUOTE and chars[end] == _S and not _in_word(kinds[end + 1]):
            return end + 1, 0
        while chars[end] == chars[start] and chars[start] in (_DOT, _DASH, _STAR, _BLANK):
            end += 1
        if chars[start] == _BLANK and end - start >= 3:
            return end, REDACTED
        return end, PUNCTUATION if kinds[start] == ch.PUNCTUATION else 0
    seen = 1 << kinds[start]
    while _in_word(kinds[end]) or _joins(chars, kinds, start, end):
        seen |= 1 << kinds[end]
        end += 1
    if not seen & (1 << ch.LOWER | 1 << ch.UPPER):
        return end, NUMBER
    return end, (kinds[start] == ch.UPPER) * CAPITAL | (not seen & 1 << ch.LOWER) * UPPER


@kernel
def _in_word(kind: int) -> bool:
    return ch.MARK <= kind <= ch.DIGIT


@lean_kernel
def _joins(chars: NDArray[np.uint16], kinds: NDArray[np.uint8], start: int, at: int) -> bool:
    """Whether punctuation stays inside a word, as in 1.5, p.o, 120/80, IL-2 and don't."""
    char = chars[at]
    if kinds[at] != ch.PUNCTUATION or not _in_word(kinds[at + 1]):
        return False
    if kinds[at + 1] == ch.DIGIT:
        if kinds[at - 1] == ch.DIGIT:
            return char in (_DOT, _COMMA, _COLON, _SLASH)
        return bool(char == _DASH)
    if char == _DOT:
        return bool((at - start == 1 or chars[at - 2] == _DOT) and not _in_word(kinds[at + 2]))
    return bool(char == _QUOTE and (chars[at + 1] != _S or _in_word(kinds[at + 2])))
