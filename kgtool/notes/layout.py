"""Where a note's layout ends a clause: sentences, list items and the labels of a form."""

import numpy as np
from numpy.typing import NDArray

from kgtool.notes import lexicon as lx
from kgtool.notes import tokens as tk
from kgtool.notes.kernels import kernel
from kgtool.notes.tokens import Tokens

# What a token begins. Each ends more than the one before.
NOTHING, ITEM, SENTENCE, SECTION = range(4)

_WRAP_COLUMN = 50  # A shorter line was not broken for want of room.
_LONGEST_LABEL = 4
_DOT, _COMMA, _COLON, _SEMICOLON, _BANG, _QUERY, _SLASH, _CLOSE = b".,:;!?/)"
_BULLETS = tuple(map(ord, "-*#>+[\u2022\u00b7"))
_NEGATES = lx.BEFORE | lx.ANSWER


@kernel
def boundaries(tokens: Tokens, cue_lengths: NDArray[np.int32]) -> NDArray[np.uint8]:
    """For each of the ``tokens`` and for the end of the text, what begins there.

    ``cue_lengths`` has the number of tokens in the cue that starts at each.
    """
    flags = tokens.flags
    first = tokens.first
    begins = np.zeros(len(flags) + 1, np.uint8)
    begins[0] = begins[-1] = SECTION
    line = 0
    cue = -1
    for i in range(1, len(flags)):
        if flags[i - 1] & (_NEGATES | lx.LISTING):
            cue = i - 1
        after_cue = cue >= 0 and cue + cue_lengths[cue] == i
        if flags[i] & tk.PARAGRAPH:
            begins[i] = SECTION
        elif flags[i - 1] & tk.PUNCTUATION and _ends_sentence(tokens, i - 1):
            begins[i] = SENTENCE
        elif first[i - 1] == _SEMICOLON:
            begins[i] = ITEM
        elif flags[i] & tk.LINE:
            # "Smoker: no" is complete. "There was no" goes on in the next line.
            waiting = after_cue and not (cue > 0 and flags[cue - 1] & tk.PUNCTUATION)
            begins[i] = NOTHING if _wraps(tokens, line, i, waiting) else ITEM
        if flags[i] & tk.LINE:
            line = i
        if first[i] == _COLON and not after_cue:
            begins[_label_start(tokens, i)] = SECTION
    return begins


@kernel
def _ends_sentence(tokens: Tokens, i: int) -> bool:
    flags = tokens.flags
    first = tokens.first
    if first[i] != _DOT or i == 0:
        return first[i] in (_DOT, _BANG, _QUERY)
    length = tokens.end[i - 1] - tokens.start[i - 1]
    if flags[i - 1] & tk.NUMBER:
        return not flags[i - 1] & tk.LINE  # A number that opens a line numbers an item.
    initial = length == 1 or tokens.chars[tokens.end[i - 1] - 2] == _DOT  # E. coli, p.o. intake
    goes_on = not flags[i + 1] & (tk.CAPITAL | tk.LINE)
    return not (flags[i - 1] & lx.ABBREVIATION or (initial and goes_on))


@kernel
def _wraps(tokens: Tokens, line: int, i: int, waiting: bool) -> bool:
    """Whether the line that token ``i`` opens carries on the one that token ``line`` opened."""
    flags = tokens.flags
    first = tokens.first
    numbered = flags[i] & tk.NUMBER and i + 1 < len(flags) and first[i + 1] in (_DOT, _CLOSE)
    if numbered or first[i] in _BULLETS:
        return False
    if flags[i - 1] & lx.FUNCTION_WORD and not flags[i - 1] & lx.ANSWER:
        return True
    if first[i - 1] in (_COMMA, _SLASH) or flags[i] & lx.CONJUNCTION:
        return True
    if lx.is_title(flags[i]):
        return False
    if waiting or flags[i] & (lx.PREPOSITION | lx.AFTER):
        return True
    return bool(tokens.end[i] - tokens.start[line] > _WRAP_COLUMN or _is_prose(tokens, line, i))


@kernel
def _is_prose(tokens: Tokens, line: int, i: int) -> bool:
    """Whether a line with a capital is followed by one without, that reads as a sentence's rest."""
    flags = tokens.flags
    if flags[i] & tk.CAPITAL or not flags[line] & tk.CAPITAL:
        return False
    for j in range(i + 1, len(flags)):
        if flags[j] & tk.LINE:
            break
        if flags[j] & lx.CONJUNCTION or tokens.first[j] in (_DOT, _COMMA):
            return True
    return False


@kernel
def _label_start(tokens: Tokens, colon: int) -> int:
    """Where the label before a colon begins, or the colon itself where there is no label."""
    flags = tokens.flags
    start = colon
    for i in range(colon - 1, max(colon - 2 - _LONGEST_LABEL, -1), -1):
        if flags[i] & _NEGATES:  # "fever: no cough: yes" has a label, "no Fever: see below" none.
            return i + 1 if i > 0 and tokens.first[i - 1] == _COLON else colon
        if flags[i] & tk.PUNCTUATION:
            return i + 1
        if flags[i] & (tk.LINE | tk.GAP):
            return i
        if flags[i] & tk.CAPITAL:
            start = i
        elif start < colon:
            break
    return start
