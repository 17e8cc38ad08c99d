"""Characters as the matcher sees them: one case, no accents, one dash and one apostrophe."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

SPACE, NEWLINE, MARK, LOWER, UPPER, DIGIT, PUNCTUATION, SYMBOL = range(8)
LAST = 0xFFFF  # Later code points, such as emoji, all count as this one.

_CLASSES = {"Lu": UPPER, "Lt": UPPER, "Cf": MARK, "L": LOWER, "M": MARK, "N": DIGIT}
_CLASSES |= {"P": PUNCTUATION, "Z": SPACE, "Cc": SPACE}


@cache
def character_tables() -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """For each code point, its folded form and its class."""
    folded, classes = zip(*(_describe(chr(point)) for point in range(LAST + 1)), strict=True)
    return np.array(folded, np.uint16), np.array(classes, np.uint8)


def code_points(text: str) -> NDArray[np.uint32]:
    """The text as an array with Python's own offsets."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _describe(character: str) -> tuple[int, int]:
    category = unicodedata.category(character)
    if category == "Lo":  # Most of the table: letters without case, which stay as they are.
        return ord(character), LOWER
    kind = _CLASSES.get(category, _CLASSES.get(category[0], SYMBOL))
    if kind == SPACE:
        return ord(" "), NEWLINE if character in "\n\f\u2028\u2029" else SPACE
    if category == "Pd":
        return ord("-"), kind
    if character in "\u2018\u2019":
        return ord("'"), kind
    return min(ord(unicodedata.normalize("NFD", character.lower())[0]), LAST), kind
