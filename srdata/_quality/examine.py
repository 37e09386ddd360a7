"""Everything that `srdata check` measures on one pair."""

import dataclasses
from collections.abc import Collection
from fractions import Fraction

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.pairs import pair_scale
from srdata._io.images import Header
from srdata._quality.colours import Colours, compare_colours
from srdata._quality.matching import Matched
from srdata._quality.resizers import Match, identify
from srdata._quality.shift import Shift, measure_shift, whole_scale

_UNKNOWN = Shift()


@dataclasses.dataclass(frozen=True, slots=True)
class Examined:
    """The facts about a pair that could be read. Its content is examined only if its sizes come near a scale."""

    index: int
    name: str
    lr_name: str
    hr: Header
    lr: Header
    scale: Fraction | None
    shift: Shift = _UNKNOWN
    colours: Colours | None = None
    match: Match | None = None

    @property
    def leftover(self) -> tuple[int, int]:
        """The rows and columns by which HR is larger than its scale asks."""
        assert self.scale is not None
        rows, columns = (int(self.hr.shape[axis] - self.scale * self.lr.shape[axis]) for axis in (0, 1))
        return rows, columns

    @property
    def unrelated(self) -> bool:
        return self.colours is not None and self.colours.unrelated and not self.shift.reliable


def examine(matched: Matched, index: int, resizers: Collection[str]) -> Examined | str:
    """The facts about a pair, or why it cannot be read."""
    name, lr_name = matched.names(index)
    try:
        hr, lr = matched.read(index)
    except (ValueError, OSError) as error:
        return str(error)
    if not all(image.dtype.kind == "u" or np.isfinite(image).all() for image in (hr, lr)):
        return f"{name} or its LR image holds NaN or infinity."
    scale = _scale(hr.shape[:2], lr.shape[:2])
    pair = Examined(index, name, lr_name, Header(hr.shape, hr.dtype), Header(lr.shape, lr.dtype), scale)
    if scale is None:
        return pair
    match = None
    if scale > 1 and min(pair.leftover) >= 0 and (hr.dtype, hr.shape[2:]) == (lr.dtype, lr.shape[2:]):
        match = identify(hr[: int(scale * lr.shape[0]), : int(scale * lr.shape[1])], lr, resizers)
    if match and not match.differing:  # no estimate beats knowing, and this works on the smallest tiles too
        return dataclasses.replace(pair, shift=match.shift, colours=Colours(), match=match)
    shift = measure_shift(hr, lr, scale=float(scale))
    return dataclasses.replace(pair, shift=shift, colours=compare_colours(hr, lr, float(scale), shift), match=match)


def _scale(hr_size: tuple[int, ...], lr_size: tuple[int, ...]) -> Fraction | None:
    if hr_size[0] < lr_size[0] or hr_size[1] < lr_size[1]:
        return None
    if whole := whole_scale(hr_size, lr_size):
        return Fraction(whole)
    try:
        return pair_scale(hr_size, lr_size)
    except AlignmentError:
        return None
