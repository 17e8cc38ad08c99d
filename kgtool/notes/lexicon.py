"""Closed word classes and negation cues. Word lists take the place of a part-of-speech model."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import product
from string import Template

import numpy as np
from negspacy.termsets import LANGUAGES
from numpy.typing import NDArray

from kgtool.notes.kernels import kernel, lean_kernel
from kgtool.notes.tokens import (
    CAPITAL,
    LINE,
    NUMBER,
    PARAGRAPH,
    PUNCTUATION,
    UPPER,
    Tokens,
    chain,
    tokenize,
)

# Further flags of a token. lexicon.toml says what each means.
DETERMINER, PREPOSITION, CONJUNCTION, STOP, ABBREVIATION = (1 << bit for bit in range(9, 14))
BEFORE, AFTER, ANSWER, PREFIX, SUFFIX, BRIEF = (1 << bit for bit in range(14, 20))
PSEUDO, TERMINATOR, SHIELD, CONDITION, LISTING, _GOES_ON = (1 << bit for bit in range(20, 26))
FUNCTION_WORD = DETERMINER | PREPOSITION | CONJUNCTION
_CUE = _GOES_ON - BEFORE

_PARTS = {
    "determiner": DETERMINER, "preposition": PREPOSITION, "conjunction": CONJUNCTION,
    "number": NUMBER, "stop": STOP, "abbreviation": ABBREVIATION, "before": BEFORE, "after": AFTER,
    "answer": ANSWER, "prefix": PREFIX, "suffix": SUFFIX, "brief": BRIEF, "pseudo": PSEUDO,
    "terminator": TERMINATOR, "shield": SHIELD, "condition": CONDITION, "listing": LISTING,
    "preceding_negations": BEFORE, "following_negations": AFTER, "pseudo_negations": PSEUDO,
    "termination": TERMINATOR,
}  # fmt: skip
_SLOTS = 1 << 14
_COLON = ord(":")


def tag(tokens: Tokens) -> NDArray[np.int32]:
    """Add word classes to ``tokens.flags``, and a cue's parts to the flags of its first token.

    Returns the length in tokens of the cue that starts at each token, or 0.
    """
    return _tag(tokens, _table())


@cache
def _table() -> NDArray[np.int64]:
    """An open-addressed hash table of (key, flags), for every phrase and its beginnings."""
    phrases = _phrases()
    tokens = tokenize("\n".join(phrases))
    keys = tokens.key.tolist()
    starts = np.flatnonzero(tokens.flags & LINE).tolist()
    entries: dict[int, int] = defaultdict(int)
    for flags, start, end in zip(phrases.values(), starts, [*starts[1:], len(keys)], strict=True):
        key = keys[start]
        for word in keys[start + 1 : end]:
            entries[key] |= _GOES_ON
            key = _longer(key, word)
        entries[key] |= flags
    table = np.zeros((_SLOTS, 2), np.int64)
    for key, flags in entries.items():
        table[_slot(table, key)] = key, flags
    return table


def _phrases() -> dict[str, int]:
    ours = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text(encoding="utf-8"))
    theirs = LANGUAGES["en_clinical"]
    phrases: dict[str, int] = defaultdict(int)
    for part, entries in (ours["words"] | ours["cues"]).items():
        for phrase in _expand(Template(entries).substitute(ours["lists"])):
            phrases[phrase] |= _PARTS[part]
    overruled = {phrase for phrase, flags in phrases.items() if flags & _CUE}
    for part, entries in theirs.items():
        for phrase in set(entries) - overruled:
            phrases[phrase] |= _PARTS[part]
    return phrases


def _expand(entries: str) -> Iterator[str]:
    for entry in entries.split(","):
        pieces = re.split("[{}]", entry.strip().replace("COMMA", ","))
        yield from map("".join, product(*(piece.split("|") for piece in pieces)))


@lean_kernel
def _slot(table: NDArray[np.int64], key: int) -> int:
    slot = key % _SLOTS
    while table[slot, 1] and table[slot, 0] != key:
        slot = (slot + 1) % _SLOTS
    return slot


@kernel
def _longer(key: int, word: int) -> int:
    return chain(chain(key, 1), word)


@kernel
def _tag(tokens: Tokens, table: NDArray[np.int64]) -> NDArray[np.int32]:
    flags = tokens.flags
    lengths = np.zeros(len(flags), np.int32)
    last = 0  # where the latest cue begins
    for i in range(len(flags)):
        found = table[_slot(table, tokens.key[i]), 1]
        if not found:
            continue
        if not (flags[i] & UPPER and _is_acronym(tokens, i)):
            flags[i] |= found & (BEFORE - 1)
        cue, end = _longest_cue(tokens, table, i)
        if i < last + lengths[last] and not flags[last] & (TERMINATOR | SHIELD):
            # A negation gives way to a cue that reaches further: "is negative", "negative for".
            if end <= last + lengths[last] or flags[last] & (PSEUDO | BRIEF):
                continue
            flags[last] = flags[last] & ~_CUE
            lengths[last] = 0
        if cue:
            flags[i] = flags[i] | cue
            lengths[i] = end - i
            last = i
    return lengths


@lean_kernel
def _longest_cue(tokens: Tokens, table: NDArray[np.int64], start: int) -> tuple[int, int]:
    """The parts and the end of the longest cue at ``start``. It may wrap, but not into an item."""
    key = tokens.key[start]
    cue = 0
    cue_end = start
    for end in range(start + 1, len(tokens.key) + 1):
        found = table[_slot(table, key), 1]
        if found & _CUE:
            cue = found & _CUE
            cue_end = end
        if not found & _GOES_ON or end == len(tokens.key):
            break
        flags = tokens.flags[end]
        if flags & PARAGRAPH or (flags & LINE and (flags & PUNCTUATION or is_title(flags))):
            break
        key = _longer(key, tokens.key[end])
    return cue, cue_end


@kernel
def is_title(flags: int) -> bool:
    """Whether the token with these ``flags`` is in title case."""
    return flags & (CAPITAL | UPPER) == CAPITAL


@kernel
def _is_acronym(tokens: Tokens, i: int) -> bool:
    """Whether a function word in capitals is a name, as in "ALL relapsed" and "hepatitis A"."""
    flags = tokens.flags
    start = tokens.start
    end = tokens.end
    if end[i] - start[i] == 1:
        return bool(i > 0 and not flags[i - 1] & PUNCTUATION and not flags[i] & LINE)
    for j in (i - 1, i + 1):
        if 0 <= j < len(flags) and flags[j] & UPPER and end[j] - start[j] > 1:
            return False
    return bool(i + 1 == len(flags) or tokens.first[i + 1] != _COLON)
