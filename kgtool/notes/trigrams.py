"""Sets of character trigrams, and signatures that similar sets are bound to share.

If Jaccard(x, y) >= t, the sets differ in at most |y| (1 - t) / t trigrams. Split all trigrams by
hash into one part more than that, and some part holds no difference. So the hash of that part is
the same for x and y, and looking up the hash of each part misses no match.
"""

import numpy as np
from numpy.typing import NDArray

from kgtool.notes.kernels import kernel, lean_kernel
from kgtool.notes.tokens import chain

LONGEST = 1_000  # characters of a term or a span
EPSILON = 1e-9


@lean_kernel
def push(members: NDArray[np.int64], size: int, window: int, char: int) -> tuple[int, int]:
    """Read one more ``char`` into the set ``members[:size]``. Returns the new size and window.

    The window holds the last three characters, and starts as 0. A member is a one-to-one hash of
    a window, so equal members are equal trigrams.
    """
    window = (window << 16 | char) & 0xFFFF_FFFF_FFFF
    if window >> 32 == 0:
        return size, window
    member = chain(0, window)
    known = False
    for k in range(size):
        known |= members[k] == member
    members[size] = member
    return size + (not known), window


@lean_kernel
def read(members: NDArray[np.int64], chars: NDArray[np.uint16], start: int, end: int) -> int:
    """Fill ``members`` with the trigrams of ``chars[start:end]``, and return their number."""
    size = window = 0
    for i in range(start, end):
        size, window = push(members, size, window, chars[i])
    return size


@kernel
def part_count(size: float, threshold: float) -> int:
    """Into how many parts a term of ``size`` trigrams is split, for this ``threshold``."""
    return int(size * (1 - threshold) / threshold + EPSILON) + 1


@lean_kernel
def sign(signatures: NDArray[np.int64], members: NDArray[np.int64], size: int, parts: int) -> int:
    """Fill ``signatures[:parts]`` for the set ``members[:size]``, and return its sketch.

    Each member flips one of the sketch's 64 bits, so two sketches differ in no more bits than
    their sets do in members.
    """
    for part in range(parts):
        signatures[part] = chain(parts << 16, part)
    sketch = 0
    for k in range(size):
        member = members[k]
        signatures[((member >> 40) & 0xFFFF) * parts >> 16] += member
        sketch ^= 1 << (member >> 58 & 63)
    return sketch
