"""The default engine: QuickUMLS's rules on an exact index, with no language model."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgtool.notes import characters as ch
from kgtool.notes.kernels import kernel
from kgtool.notes.mentions import Found
from kgtool.notes.negation import Reading
from kgtool.notes.search import Index, Scratch, build
from kgtool.notes.settings import Matching
from kgtool.notes.spans import MATCH, best_matches, match_spans
from kgtool.notes.trigrams import LONGEST

_SPACE = ord(" ")


class Matcher:
    """Finds mentions by these ``settings``, with the index in a ``folder``.

    Processes that open one share its memory.
    """

    def __init__(self, folder: Path, settings: Matching) -> None:
        arrays = {p.stem: np.asarray(np.load(p, mmap_mode="r")) for p in folder.glob("*.npy")}
        self._cuis = arrays.pop("cuis")
        self._bonus = arrays.pop("bonus")
        self.index = Index(**arrays)
        self._scratch = Scratch.of(self.index)  # Threads may share it: the search holds the GIL.
        self._settings = settings

    @staticmethod
    def install(folder: Path, dictionary: pa.Table, settings: Matching) -> None:
        """Index a ``dictionary`` (term, cui, bonus) for these ``settings``, in ``folder``.

        Earlier rows win ties.
        """
        pieces = [_fold(rows["term"].to_pylist()) for rows in dictionary.to_batches(100_000)]
        chars, lengths = (np.concatenate(column) for column in zip(*pieces, strict=True))
        del pieces
        offsets = np.append(0, lengths.cumsum())
        index = Index(chars, offsets, *build(chars, offsets, settings.threshold))
        cuis = dictionary["cui"].to_numpy().astype(np.bytes_)
        bonus = dictionary["bonus"].to_numpy().astype(np.float32)
        for name, array in {**index._asdict(), "cuis": cuis, "bonus": bonus}.items():
            with (folder / f"{name}.npy").open("wb") as file:
                # Given the file itself, NumPy would not say why a write failed.
                np.save(SimpleNamespace(write=file.write), array)

    def __call__(self, text: str) -> Found:
        reading = Reading(text)
        settings = self._settings
        tokens = reading.tokens
        matches = np.empty(len(tokens.start) * settings.window, MATCH)
        count = match_spans(
            tokens,
            reading.begins,
            self.index,
            self._bonus,
            self._scratch,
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


def _fold(terms: list[str]) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """The characters and the lengths of terms, folded as spans are."""
    lengths = np.array([len(term) for term in terms], np.int64)
    return _fold_points(ch.code_points("".join(terms)), lengths, *ch.character_tables()), lengths


@kernel
def _fold_points(
    points: NDArray[np.uint32],
    lengths: NDArray[np.int64],
    folded: NDArray[np.uint16],
    classes: NDArray[np.uint8],
) -> NDArray[np.uint16]:
    chars = np.empty(len(points), np.uint16)
    size = 0
    end = 0
    for term in range(len(lengths)):
        start = size
        end = end + lengths[term]
        spaced = False
        for i in range(end - lengths[term], end):
            point = min(points[i], ch.LAST)
            if classes[point] > ch.MARK:
                if spaced and size > start:
                    chars[size] = _SPACE
                    size = size + 1
                chars[size] = folded[point]
                size = size + 1
            spaced = classes[point] < ch.MARK
        if size - start > LONGEST:  # No span could match it.
            size = start
        lengths[term] = size - start
    return chars[:size]
