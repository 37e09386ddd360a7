"""From what each picture says of a parameter to the range that a recipe draws it from."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from srdata import transforms as T
from srdata._quality.measures.jpeg import JpegTraces

Value = TypeVar("Value")

_PRICE = 2.5  # a logarithm of odds: how much better a range must explain the pictures than one value does
_PRICE_FOR_EACH = 0.12  # and so much more for each picture, since their errors are only roughly known
_FEW_QUALITIES = 3
_WIDE_GAP = 15  # between qualities, which a range does not span
_RARE = 0.1  # a share of the pictures


class FittedRange(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def times(self, factor: float) -> "FittedRange":
        return FittedRange(self.low * factor, self.high * factor)

    def argument(self, digits: int = 2) -> float | tuple[float, float]:
        """As a transform takes it, with no more digits than a reader wants."""
        low, high = (round(float(end), digits) for end in self)
        return low if low == high else (low, high)


def fit_span(values: np.ndarray, likelihoods: np.ndarray, caution: float = 1.0) -> FittedRange:
    """The even distribution that explains the pictures best. `likelihoods` has a row for each, over rising `values`."""
    widths = np.gradient(values)
    sums = np.pad(np.cumsum(likelihoods * widths, axis=1), [(0, 0), (1, 0)])
    lengths = np.pad(np.cumsum(widths), (1, 0))
    first, last = np.triu_indices(len(values))
    scores = np.zeros(len(first))
    for row in sums:
        scores += np.log((row[last + 1] - row[first]) / (lengths[last + 1] - lengths[first]) + 1e-12)
    scores -= (first != last) * caution * (_PRICE + _PRICE_FOR_EACH * len(likelihoods))
    best = np.argmax(scores > scores.max() - 0.02)  # of equal ones, the lowest
    return FittedRange(float(values[first[best]]), float(values[last[best]]))


def typical(values: Sequence[float] | np.ndarray) -> float:
    """The mean of the middle half, which is as robust as a median, and steadier."""
    return float(np.quantile(values, np.linspace(0.25, 0.75, 11)).mean())


def shares_of(values: Sequence[Value]) -> Value | T.Choice:
    """The one value, or a Choice among them by how often each comes."""
    counts = Counter(values).most_common()
    if len(counts) == 1:
        return values[0]
    return T.Choice([value for value, _ in counts], weights=[count for _, count in counts])


def jpeg_steps(found: Sequence[JpegTraces | None]) -> list[T.Transform]:
    """The JPEG of these pictures, for the share of them that has any."""
    coded = [each for each in found if each]
    if not coded:
        return []
    qualities = np.sort([each.quality for each in coded])
    runs = np.split(qualities, 1 + np.flatnonzero(np.diff(qualities) > _WIDE_GAP))
    drawn: list[int | tuple[int, int]] = []
    for run in runs:
        is_few = len(set(run)) <= min(_FEW_QUALITIES, max(len(run) // 3, 1))
        drawn += run.tolist() if is_few else [(int(run[0]), int(run[-1]))] * len(run)
    # A picture with little colour leaves its subsampling open, so a rare one is likelier an error.
    counts = Counter(each.subsampling for each in coded)
    subsamplings = [each.subsampling for each in coded if counts[each.subsampling] > _RARE * len(coded)]
    return [T.JPEG(shares_of(drawn), subsampling=shares_of(subsamplings), p=round(len(coded) / len(found), 2))]
