"""The index of a dictionary's terms, and the exact search in it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgtool.notes.kernels import kernel, lean_kernel
from kgtool.notes.trigrams import EPSILON, LONGEST, part_count, read, sign


class Index(NamedTuple):
    """Flat arrays, so that they can be mapped from files.

    Term k is ``chars[offsets[k]:offsets[k + 1]]``. The terms with a signature in bucket b are
    ``terms[buckets[b]:buckets[b + 1]]``, and ``sketches`` runs beside ``terms``.
    """

    chars: NDArray[np.uint16]
    offsets: NDArray[np.int64]
    buckets: NDArray[np.uint32]
    terms: NDArray[np.int32]
    sketches: NDArray[np.int64]


class Scratch(NamedTuple):
    """Room for a search. It leaves its results in ``found`` and ``similarity``."""

    query: NDArray[np.int64]
    other: NDArray[np.int64]
    signatures: NDArray[np.int64]
    found: NDArray[np.int32]
    similarity: NDArray[np.float64]

    @classmethod
    def of(cls, index: Index) -> "Scratch":
        """Room for searching this ``index``."""
        sets = np.empty((3, 3 * LONGEST), np.int64)
        terms = len(index.offsets)
        return cls(sets[0], sets[1], sets[2], np.empty(terms, np.int32), np.empty(terms))


@kernel
def build(
    chars: NDArray[np.uint16], offsets: NDArray[np.int64], threshold: float
) -> tuple[NDArray[np.uint32], NDArray[np.int32], NDArray[np.int64]]:
    """The buckets, terms and sketches of an :class:`Index`, by a counting sort.

    Args:
        chars: All terms, end to end.
        offsets: Where each term starts, and then their total length.
        threshold: The least similarity that will be searched for.
    """
    members = np.empty(LONGEST, np.int64)
    signatures = np.empty(2 * LONGEST, np.int64)
    count = len(offsets) - 1
    most = count + part_count(len(chars), threshold)
    mask = (2 << int(math.log2(most))) - 1
    buckets = np.zeros(mask + 2, np.uint32)
    terms = np.empty(most, np.int32)
    sketches = np.empty(most, np.int64)
    for placing in (False, True):
        for term in range(count):
            size = read(members, chars, offsets[term], offsets[term + 1])
            parts = part_count(size, threshold) if size else 0
            sketch = sign(signatures, members, size, parts)
            for part in range(parts):
                bucket = signatures[part] & mask
                if placing:
                    buckets[bucket] -= 1
                    terms[buckets[bucket]] = term
                    sketches[buckets[bucket]] = sketch
                else:
                    buckets[bucket] += 1
        for bucket in range(0 if placing else mask + 1):
            buckets[bucket + 1] += buckets[bucket]
    return buckets, terms[: buckets[-1]], sketches[: buckets[-1]]


@lean_kernel
def search(index: Index, scratch: Scratch, size: int, threshold: float) -> int:
    """Find and count the ``index``'s terms at least ``threshold`` like ``scratch.query[:size]``."""
    buckets = index.buckets
    signatures = scratch.signatures
    mask = len(buckets) - 2
    slack = part_count(size, threshold) - 1
    count = 0
    fewest = part_count(math.ceil(size * threshold - EPSILON), threshold)
    for parts in range(fewest, part_count(int(size / threshold + EPSILON), threshold) + 1):
        sketch = sign(signatures, scratch.query, size, parts)
        for part in range(parts):
            bucket = signatures[part] & mask
            for posting in range(buckets[bucket], buckets[bucket + 1]):
                if _bit_count(index.sketches[posting] ^ sketch) <= min(slack, parts - 1):
                    count = _verify(index, scratch, size, threshold, index.terms[posting], count)
    return count


@lean_kernel
def _verify(
    index: Index, scratch: Scratch, size: int, threshold: float, term: int, count: int
) -> int:
    for k in range(count):
        if scratch.found[k] == term:
            return count
    other = read(scratch.other, index.chars, index.offsets[term], index.offsets[term + 1])
    shared = 0
    for k in range(other):
        for member in range(size):
            shared += scratch.query[member] == scratch.other[k]
    scratch.found[count] = term
    scratch.similarity[count] = shared / (size + other - shared)
    return count + int(scratch.similarity[count] >= threshold - EPSILON)


@kernel
def _bit_count(bits: int) -> int:
    count = 0
    while bits:  # The compiler turns this loop into one instruction.
        bits &= bits - 1
        count += 1
    return count
