"""QuickUMLS's rules: which spans are looked up, and which of the overlapping matches stay."""

import numpy as np
from numpy.typing import NDArray

from kgtool.notes import lexicon as lx
from kgtool.notes import tokens as tk
from kgtool.notes.kernels import kernel, lean_kernel
from kgtool.notes.search import Index, Scratch, search
from kgtool.notes.tokens import Tokens
from kgtool.notes.trigrams import LONGEST, push

MATCH = np.dtype([("first", "i4"), ("last", "i4"), ("term", "i4"), ("similarity", "f8")])

_NO_START = tk.PUNCTUATION | tk.REDACTED | lx.FUNCTION_WORD
_NO_END = _NO_START | lx.STOP
_SPACE, _COMMA, _DOT, _COLON = b" ,.:"


@lean_kernel
def match_spans(
    tokens: Tokens,
    begins: NDArray[np.uint8],
    index: Index,
    bonus: NDArray[np.float32],
    scratch: Scratch,
    threshold: float,
    window: int,
    matches: NDArray[np.void],
) -> int:
    """Fill ``matches`` with each span's best term, in text order, and return their number.

    Args:
        tokens: Those of a text.
        begins: Their ``boundaries``.
        index: The dictionary's terms.
        bonus: What each term gains in a tie.
        scratch: Room for the search.
        threshold: The least similarity.
        window: The most tokens in a span.
        matches: Room for the results.
    """
    flags = tokens.flags
    chars = tokens.chars
    query = scratch.query
    count = 0
    for first in range(len(flags)):
        if flags[first] & _NO_START or _is_glued(chars, tokens.start[first]):
            continue
        size = recent = 0
        for last in range(first, min(first + window, len(flags))):
            if flags[last] & tk.REDACTED or tokens.end[last] - tokens.start[first] > LONGEST:
                break
            if last > first and _opens_line(flags[last], begins[last]):
                break
            if last > first and flags[last] & tk.SPACED and not flags[last - 1] & lx.DETERMINER:
                size, recent = push(query, size, recent, _SPACE)
            if flags[last] & lx.DETERMINER:
                continue
            for i in range(tokens.start[last], tokens.end[last]):
                if chars[i]:
                    size, recent = push(query, size, recent, chars[i])
            if flags[last] & _NO_END or not size or (last == first and flags[last] & tk.NUMBER):
                continue
            found = search(index, scratch, size, threshold)
            if found:
                best = _best(scratch, found, bonus)
                match = matches[count]
                match["first"] = first
                match["last"] = last
                match["term"] = scratch.found[best]
                match["similarity"] = scratch.similarity[best]
                count += 1
    return count


def best_matches(tokens: Tokens, matches: NDArray[np.void]) -> NDArray[np.void]:
    """Settle overlaps among the ``matches`` of these ``tokens``.

    The greedy order is by similarity, then by length, then from the left.
    """
    length = tokens.end[matches["last"]] - tokens.start[matches["first"]]
    order = np.lexsort((-length, -matches["similarity"]))
    return matches[_without_overlap(matches, order, len(tokens.end))]


@lean_kernel
def _is_glued(chars: NDArray[np.uint16], start: int) -> bool:
    """spaCy cuts no word off a preceding ".," or ":,", so QuickUMLS starts no span there."""
    return start > 1 and chars[start - 1] == _COMMA and chars[start - 2] in (_DOT, _COLON)


@kernel
def _opens_line(flags: int, begins: int) -> bool:
    """Whether a token is surely on a line of its own. A term may cross any other line break."""
    return bool(flags & tk.PARAGRAPH or (begins and flags & tk.LINE and flags & tk.CAPITAL))


@lean_kernel
def _best(scratch: Scratch, found: int, bonus: NDArray[np.float32]) -> int:
    terms = scratch.found
    similarity = scratch.similarity
    best = 0
    for k in range(1, found):
        lead = similarity[k] - similarity[best] + bonus[terms[k]] - bonus[terms[best]]
        if lead > 0 or (lead == 0 and terms[k] < terms[best]):
            best = k
    return best


@kernel
def _without_overlap(
    matches: NDArray[np.void], order: NDArray[np.intp], tokens: int
) -> NDArray[np.bool_]:
    kept = np.zeros(len(matches), np.bool_)
    taken = np.zeros(tokens, np.bool_)
    for k in order:
        span = taken[matches[k]["first"] : matches[k]["last"] + 1]
        if not span.any():
            span[:] = kept[k] = True
    return kept
