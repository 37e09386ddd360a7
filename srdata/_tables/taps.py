"""The table of weights for one axis, which every backend executes."""

from functools import cached_property
from typing import Any

import numpy as np

from srdata._tables.borders import fold

# Added before a float64 sum is rounded down. The excess over a half makes a true tie round up, whatever error the
# sum has gathered.
HALF_UP = 0.5 + 2.0**-30


class Taps:
    """Output pixel i is the sum over k of weights[i, k] · source[start[i] + k].

    The border is already folded into the weights, so every index lies inside the source. Only `wrap` cannot be
    folded into neighbouring taps. Its source is the image with `margins`, which are copied from the far sides.
    """

    def __init__(
        self, length_in: int, start: np.ndarray, weights: np.ndarray, margins: tuple[int, int] = (0, 0)
    ) -> None:
        self.length_in = length_in
        self.margins = margins
        self.length_out, self.count = weights.shape
        self.start = np.ascontiguousarray(start, np.int64)
        self.weights = np.ascontiguousarray(weights, np.float64)
        # Compiled kernels trust this instead of checking each read.
        assert self.start.min() >= 0 and self.start.max() + self.count <= length_in
        self.start.flags.writeable = self.weights.flags.writeable = False
        # Tables that a backend derives from this one, which should live exactly as long as it does.
        self.derived: dict[object, Any] = {}

    @classmethod
    def bordered(cls, length_in: int, first: np.ndarray, weights: np.ndarray, border: str) -> "Taps":
        """Normalise weights whose rows begin at `first`, and resolve those that reach past an edge."""
        weights = weights.T  # NumPy is several times faster with the long axis last
        used = np.flatnonzero(weights.any(axis=1)).tolist()
        weights = weights[used[0] : used[-1] + 1]
        index = first + np.arange(used[0], used[-1] + 1)[:, None]
        if border == "wrap":
            before = max(0, -int(index.min()))
            after = max(0, int(index.max()) + 1 - length_in)
            return cls(
                before + length_in + after, index[0] + before, (weights / weights.sum(axis=0)).T, (before, after)
            )
        folded = fold(index, length_in, border)
        if border == "renormalize":
            inside = weights * (index == folded)
            # A sample wholly outside the image keeps its weights, which then fall on the edge pixel.
            weights = np.where(inside.sum(axis=0) > 0, inside, weights)
        count = min(len(weights), length_in)
        start = np.minimum(folded.min(axis=0), length_in - count)
        slots = folded + (np.arange(0, len(first) * count, count) - start)
        table = np.bincount(slots.ravel(), (weights / weights.sum(axis=0)).ravel(), len(first) * count)
        return cls(length_in, start, table.reshape(-1, count))

    @property
    def wrapped_indices(self) -> np.ndarray:
        """The pixel of the image that each pixel of the source is."""
        return (np.arange(self.length_in) - self.margins[0]) % (self.length_in - sum(self.margins))

    def span(self, low: int, high: int) -> tuple[int, int]:
        """The range of source pixels that output pixels low..high-1 read."""
        lowest, highest = self._bounds
        return lowest.item(low), highest.item(high - 1) + self.count

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        # Starts nearly always rise, but a reflected sample can turn back.
        return np.minimum.accumulate(self.start[::-1])[::-1], np.maximum.accumulate(self.start)

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """A straight line that the starts follow, as the walk takes it. At the edges, the table's own width holds."""
        p, q = self.length_in, self.length_out
        above = self.start - np.arange(q) * p // q
        low = int(above.min(initial=above.max(), where=self.start < p - self.count))
        high = int(above.max(initial=low - self.count + 1, where=self.start > 0)) + self.count
        return p, low * q, q, high - low, self.count

    @cached_property
    def single(self) -> np.ndarray:
        return self.weights.astype(np.float32)

    @property
    def is_identity(self) -> bool:
        if self.count > 1 or self.length_in != self.length_out or any(self.margins):
            return False
        return bool((self.start == np.arange(self.length_out)).all())

    def rounded(self, bits: int) -> "Taps":
        """The table with each weight rounded to `bits` binary places, halves away from zero."""
        weights = np.trunc(self.weights * 2**bits + np.copysign(0.5, self.weights)) / 2**bits
        return Taps(self.length_in, self.start, weights, self.margins)

    @cached_property
    def transposed(self) -> "Taps":
        """The table that carries gradients from the output back to the source."""
        output, tap = np.nonzero(self.weights)
        source = self.start[output] + tap
        first = np.full(self.length_in, self.length_out - 1)
        np.minimum.at(first, source, output)
        first = np.minimum.accumulate(first[::-1])[::-1]  # pixels that nothing reads follow their neighbours
        count = int((output - first[source]).max()) + 1
        first = np.minimum(first, self.length_out - count)
        weights = np.zeros((self.length_in, count))
        weights[source, output - first[source]] = self.weights[output, tap]
        return Taps(self.length_out, first, weights)
