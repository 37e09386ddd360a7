"""The values that stand for black and for white."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import INT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.nodata import valid_values

SHALLOW_TOP = 2**14  # uint16 that stays below this may well have fewer than 16 bits
_FURTHEST = 1e12
_MOST_EXCESS = 0.05  # the mean of how far values lie beyond the levels, in spans, with one span at most for each
_JUDGED_SIDE = 256
_OVERSHOOT = 1.25  # a resizer that knows only the dtype rings past a 12-bit white
_SPANS = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_WIDEST_UNIT_RANGE = 4  # floats that span more were not meant for 0..1


class Levels(NamedTuple):
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black


def check_levels(black_level: object, white_level: object) -> tuple[float | None, float | None]:
    """The two options, as far as they can be checked without an image."""
    if black_level is None:
        return None, None if white_level is None else checks.number("white_level", white_level, 1e-6, _FURTHEST)
    black = checks.number("black_level", black_level, -_FURTHEST, _FURTHEST)
    return black, None if white_level is None else checks.number("white_level", white_level, black + 1e-6, _FURTHEST)


def full_range(dtype: np.dtype) -> Levels:
    return Levels(0, WHITE[dtype])


def levels_holding(dtype: np.dtype, low: float, high: float) -> Levels:
    """The fewest usual bits that hold these values, or 0..1 for floats that come near it."""
    if dtype.kind == "f":
        if high - low <= _WIDEST_UNIT_RANGE:
            return full_range(dtype)
        low = low if -low > (_OVERSHOOT - 1) * high else 0
    span = next((span for span in _SPANS if high - low <= _OVERSHOOT * span), high - low)
    return Levels(low, low + span)


def levels_of(dtype: np.dtype, black_level: float | None, white_level: float | None) -> Levels:
    """The levels of an image, given the checked options."""
    if dtype == INT16 and black_level is None:
        raise ImageError(
            "The image is int16, in which no value is black by itself. Give black_level and white_level, such as "
            "-1024 and 3071 for CT; on the command line, --black-level and --white-level."
        )
    levels = Levels(black_level or 0, WHITE[dtype] if white_level is None else white_level)
    if dtype.kind != "f":
        lowest = np.iinfo(dtype).min
        for name, level in zip(("black_level", "white_level"), levels, strict=True):
            if level % 1 or not lowest <= level <= WHITE[dtype]:
                raise ValueError(
                    f"{name} is {checks.brief(level)}, which a {dtype} image cannot hold. Give a whole number "
                    f"from {lowest} up to {WHITE[dtype]}, or pass images of a deeper dtype."
                )
    if levels.span <= 0:
        raise ValueError(
            f"black_level is {levels.black:g}, and white is {levels.white:g}. Give a white_level above it."
        )
    return levels


def check_values(values: np.ndarray, levels: Levels, *, may_be_darker: bool = False) -> None:
    """Refuse a picture that was not meant for these levels. A few highlights, or some overshoot, do not show that."""
    values = valid_values(values, None)
    if not values.size:
        return
    check_finite(values)
    shares = (values.astype(np.float64) - levels.black) / levels.span
    excess = (shares - 1).clip(0, 1).mean() + (0 if may_be_darker else (-shares).clip(0, 1).mean())
    if excess > _MOST_EXCESS:
        raise ImageError(
            f"The image holds values from {values.min():g} to {values.max():g}, where {levels.black:g}.."
            f"{levels.white:g} is expected. Scale it to that range, or give its own: a white_level, such as "
            'white_level=255, and a black_level. To cut off what lies beyond, begin with T.Clip(on="both").'
        )


def check_finite(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ImageError("The image holds NaN or infinite values. Replace them first, as np.nan_to_num does.")


def thinned(image: Any) -> np.ndarray:
    """Enough of an image, or of a clip's middle frame, to judge its values by. One on a disk gives its middle."""
    image = image[len(image) // 2] if image.ndim == 4 else image
    if isinstance(image, np.ndarray):
        rows, columns = (slice(None, None, side // _JUDGED_SIDE + 1) for side in image.shape[:2])
    else:
        rows, columns = (slice(max(side // 2 - _JUDGED_SIDE, 0), side // 2 + _JUDGED_SIDE) for side in image.shape[:2])
    return image[rows, columns]
