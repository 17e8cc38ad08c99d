"""One modality of all visits, with the time at which each token became known."""

from dataclasses import dataclass, field, replace

import numpy as np

from kgtool.ragged import Array, offsets, owners, ranges

FOREVER = 2**39  # seconds; later than any date


@dataclass(frozen=True)
class Events:
    """Visit ``i`` has the tokens from ``ptr[i]`` to ``ptr[i + 1]``, in the order of their times.

    Attributes:
        index: Each token's row among the graph's codes or, for notes, among its nodes.
        ptr: Where each visit's tokens start.
        moments: One number per token that sorts by visit and then by time.
        attributes: Flags and values with an entry per token.
    """

    index: Array
    ptr: Array
    moments: Array
    attributes: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, index: Array, sizes: Array, times: Array, **attributes: Array) -> "Events":
        """From the tokens' ``index``, ``times`` and ``attributes``, and the visits' ``sizes``."""
        moments = _moment(owners(sizes), times)
        unsorted = cls(index, offsets(sizes), moments, attributes)
        return unsorted._take(np.argsort(moments, kind="stable"))

    @property
    def sizes(self) -> Array:
        """How many tokens each visit has."""
        return np.diff(self.ptr)

    @property
    def visit(self) -> Array:
        """Each token's visit."""
        return owners(self.sizes)

    @property
    def time(self) -> Array:
        """When each token became known."""
        return np.asarray(self.moments - _moment(self.visit, np.zeros(1, np.int64)))

    def only(self, keep: Array) -> "Events":
        """The tokens that are marked in ``keep``."""
        return replace(self._take(keep), ptr=offsets(keep)[self.ptr])

    def known_by(self, visit: Array, time: Array) -> Array:
        """How many of each ``visit``'s tokens were known at its ``time``."""
        ends = self.moments.searchsorted(_moment(visit, time), "right")
        return np.asarray(ends - self.ptr[visit])

    def first(self, visit: Array, sizes: Array) -> Array:
        """The places of the first ``sizes`` tokens of each ``visit``, end to end."""
        return ranges(self.ptr[visit], sizes)

    def _take(self, tokens: Array) -> "Events":
        attributes = {name: values[tokens] for name, values in self.attributes.items()}
        return Events(self.index[tokens], self.ptr, self.moments[tokens], attributes)


def _moment(visit: Array, time: Array) -> Array:
    return np.asarray(visit * (4 * FOREVER) + time)
