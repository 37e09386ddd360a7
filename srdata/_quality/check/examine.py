"""Everything that `srdata check` measures on one pair."""

import dataclasses
import math
from collections.abc import Collection
from fractions import Fraction

import numpy as np

from srdata._base.errors import AlignmentError
from srdata._base.levels import Levels
from srdata._base.pairs import pair_scale
from srdata._images.decoding import Header
from srdata._quality.check.ranges import Ranges
from srdata._quality.check.stills import read_stills
from srdata._quality.matching import Matched
from srdata._quality.resizers import Match, identify
from srdata._registration.bands import have_other_bands
from srdata._registration.colours import Colours, compare_colours
from srdata._registration.copies import is_copy
from srdata._registration.measure import Shift, exact_shift, is_located, measure, whole_scale
from srdata._sources.pairs import orientation_fault

_UNKNOWN = Shift()
_PRECISION = 0.003  # HR pixels


@dataclasses.dataclass(frozen=True, slots=True)
class Examined:
    """The facts about a pair that could be read. Its content is examined only if its sizes come near a scale."""

    index: int
    name: str
    lr_name: str
    hr: Header
    lr: Header
    scale: Fraction | None
    levels: Levels  # of HR
    orientations: tuple[int, int]  # EXIF's, of HR and LR
    turned: str | None  # how those explain sizes that do not fit
    same_file: bool
    both_gray: bool  # although one side is stored as RGB
    other_bands: bool  # as packed raw has against RGB
    has_gaps: bool  # pixels without data
    smeared: bool  # whether HR's marker for those was mixed into LR
    depths: tuple[int, int] | None  # of two volumes or clips, of which one slice was examined
    depth_shift: float  # in HR slices
    shift: Shift = _UNKNOWN  # with only the drift that its rotation does not explain
    colours: Colours | None = None
    match: Match | None = None
    copied: bool = False

    @property
    def radius(self) -> float:
        """The HR pixels from the middle to a corner."""
        return math.hypot(*self.hr.shape[:2]) / 2

    @property
    def leftover(self) -> tuple[int, int]:
        """The rows and columns by which HR is larger than its scale asks."""
        assert self.scale is not None
        rows, columns = (int(self.hr.shape[axis] - self.scale * self.lr.shape[axis]) for axis in (0, 1))
        return rows, columns

    @property
    def unrelated(self) -> bool:
        return self.colours is not None and self.colours.unrelated and not is_located(self.shift)


def examine(matched: Matched, index: int, ranges: Ranges, resizers: Collection[str]) -> Examined | str:
    """The facts about a pair, or why it cannot be read."""
    name, lr_name = matched.names(index)
    try:
        hr, lr, gaps, ignored, depths, depth_shift = read_stills(matched, index)
        facts, lr_facts = matched.facts(index)
    except (ValueError, OSError) as error:
        return str(error)
    if gaps.hr is None and gaps.lr is not None and gaps.lr.all():
        return f"The LR image of {name} holds no data at all."
    scale = _scale(hr.shape[:2], lr.shape[:2])
    pair = Examined(
        index,
        name,
        lr_name,
        Header(hr.shape, hr.dtype),
        Header(lr.shape, lr.dtype),
        scale,
        levels=ranges[hr.dtype],
        orientations=(facts.orientation, lr_facts.orientation),
        turned=orientation_fault(facts, lr_facts),
        same_file=facts.identity is not None and facts.identity == lr_facts.identity,
        both_gray=hr.shape[2:] != lr.shape[2:] and _is_gray(hr) and _is_gray(lr),
        other_bands=have_other_bands(hr, lr),
        has_gaps=gaps.any,
        smeared=gaps.smeared,
        depths=depths,
        depth_shift=depth_shift,
    )
    if scale is None:
        return pair
    if is_copy(hr, lr) and not (depths and depths[0] != depths[1]):
        return dataclasses.replace(pair, shift=exact_shift(), colours=Colours(), copied=True)
    match = None
    if scale > 1 and not gaps.any and min(pair.leftover) >= 0 and (hr.dtype, hr.shape[2:]) == (lr.dtype, lr.shape[2:]):
        match = identify(hr[: int(scale * lr.shape[0]), : int(scale * lr.shape[1])], lr, resizers, pair.levels)
    if match and not match.differing:  # no estimate beats knowing, and this works on the smallest tiles too
        return dataclasses.replace(pair, shift=match.shift, colours=Colours(), match=match)
    shift = measure(hr, lr, float(scale), gaps=ignored, precision=_PRECISION)
    colours = compare_colours(hr, lr, float(scale), shift, ranges, ignored)
    return dataclasses.replace(pair, shift=_unshortened(shift, lr.shape, float(scale)), colours=colours, match=match)


def _is_gray(image: np.ndarray) -> bool:
    return image.ndim == 2 or (image.shape[2] == 3 and bool((image == image[..., :1]).all()))


def _unshortened(shift: Shift, lr_size: tuple[int, ...], scale: float) -> Shift:
    """A turned picture spans less of each axis, which is no stretch. A shear along one axis shortens neither."""
    if not abs(shift.rotation) > abs(shift.shear):
        return shift
    y, x = ((1 - math.cos(math.radians(shift.rotation))) * scale * side for side in lr_size[:2])
    return dataclasses.replace(shift, drift_y=shift.drift_y + y, drift_x=shift.drift_x + x)


def _scale(hr_size: tuple[int, ...], lr_size: tuple[int, ...]) -> Fraction | None:
    if hr_size[0] < lr_size[0] or hr_size[1] < lr_size[1]:
        return None
    if whole := whole_scale(hr_size, lr_size):
        return Fraction(whole)
    try:
        return pair_scale(hr_size, lr_size)
    except AlignmentError:
        return None
