"""The default engine: QuickUMLS's rules on an exact index, with no language model."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kgtool.notes import characters as ch
from kgtool.notes.mentions import Found
from kgtool.notes.negation import Reading
from kgtool.notes.search import Index, Scratch, build
from kgtool.notes.settings import Matching
from kgtool.notes.spans import MATCH, best_matches, match_spans
from kgtool.notes.trigrams import LONGEST

if TYPE_CHECKING:
    import pyarrow as pa

_SPACE = ord(" ")


class Matcher:
    """Finds mentions with the index in a folder. Processes that open one share its memory."""

    def __init__(self, folder: Path, settings: Matching) -> None:
        arrays = {p.stem: np.asarray(np.load(p, mmap_mode="r")) for p in folder.glob("*.npy")}
        self._cuis, self._bonus = arrays.pop("cuis"), arrays.pop("bonus")
        self.index = Index(**arrays)
        self._settings = settings

    @staticmethod
    def install(folder: Path, dictionary: "pa.Table", settings: Matching) -> None:
        """Write the index of a dictionary (term, cui, bonus). Earlier rows win ties."""
        terms = dictionary["term"]
        pieces = [
            _fold(ch.code_points("\0".join([*terms.slice(start, 100_000).to_pylist(), ""])),
                  *ch.character_tables())
            for start in range(0, len(terms), 100_000)
        ]  # fmt: skip
        chars, lengths = (np.concatenate(column) for column in zip(*pieces, strict=True))
        offsets = np.append(0, lengths.cumsum())
        index = Index(chars, offsets, *build(chars, offsets, settings.threshold))
        cuis = dictionary["cui"].to_numpy().astype(np.bytes_)
        bonus = dictionary["bonus"].to_numpy().astype(np.float32)
        for name, array in {**index._asdict(), "cuis": cuis, "bonus": bonus}.items():
            np.save(folder / name, array)

    def __call__(self, text: str) -> Found:
        reading, settings = Reading(text), self._settings
        tokens = reading.tokens
        matches = np.empty(len(tokens.start) * settings.window, MATCH)
        count = match_spans(
            tokens,
            reading.begins,
            self.index,
            self._bonus,
            Scratch.of(self.index),
            settings.threshold,
            settings.window,
            matches,
        )
        matches = best_matches(tokens, matches[:count]) if settings.best_match else matches[:count]
        return Found(
            tokens.start[matches["first"]].tolist(),
            tokens.end[matches["last"]].tolist(),
            self._cuis[matches["term"]].astype(np.str_).tolist(),
            matches["similarity"].tolist(),
            reading.cues(matches["first"], matches["last"]),
        )


@njit(cache=True)
def _fold(
    points: NDArray[np.uint32], folded: NDArray[np.uint16], classes: NDArray[np.uint8]
) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """Fold terms that each end with 0, as spans are. Returns their characters and lengths."""
    chars, lengths = np.empty(len(points), np.uint16), np.empty(len(points), np.int64)
    size = start = count = 0
    spaced = False
    for point in points:
        kind = classes[min(point, ch.LAST)]
        if point == 0:
            size = size if size - start <= LONGEST else start  # too long for any span
            lengths[count], count, start = size - start, count + 1, size
        elif kind > ch.MARK:
            if spaced and size > start:
                chars[size], size = _SPACE, size + 1
            chars[size], size = folded[min(point, ch.LAST)], size + 1
        spaced = kind < ch.MARK
    return chars[:size], lengths[:count].copy()
