"""The values that stand for black and for white."""

from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import INT16, WHITE
from srdata._base.errors import ImageError
from srdata._base.telling import Notice

_FURTHEST = 1e12


class Levels(NamedTuple):
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black


def check_levels(black_level: Any, white_level: Any) -> tuple[float | None, float | None]:
    """The two options, as far as they can be checked without an image."""
    if black_level is None:
        return None, None if white_level is None else checks.number("white_level", white_level, 1e-6, _FURTHEST)
    black = checks.number("black_level", black_level, -_FURTHEST, _FURTHEST)
    return black, None if white_level is None else checks.number("white_level", white_level, black + 1e-6, _FURTHEST)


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


def check_values(values: np.ndarray, dtype: np.dtype, levels: Levels) -> Notice | None:
    """Refuse values that the levels do not fit: noise, clipping and codecs would silently ruin them.

    Floats may overshoot, as after a resize. The notice is then for a plan that clips LR and not HR.
    """
    black, white = levels
    if dtype.kind != "f":
        if white < WHITE[dtype] and (high := values.max()) > white:
            raise ImageError(f"The image holds the value {high:g}, above white_level={white:g}. Raise that level.")
        if (black or dtype == INT16) and (low := values.min()) < black:
            raise ImageError(f"The image holds the value {low:g}, below black_level={black:g}. Lower that level.")
        return None
    low, high = values.min(), values.max()
    if not np.isfinite(high - low):
        raise ImageError("The image holds NaN or infinite values. Replace them first, as np.nan_to_num does.")
    below, above = (black - low) / levels.span, (high - white) / levels.span
    if above > 1 or below > 0.75:
        raise ImageError(
            f"The image holds floats from {low:g} to {high:g}, where {black:g}..{white:g} is expected. Scale it to "
            "that range, or give the pipeline its own: a white_level, such as white_level=255, and a black_level."
        )
    if max(below, above) <= 1 / 255:
        return None
    return Notice(
        f"Values beyond {black:g}..{white:g} are clipped in LR, and not in HR, of",
        'Give the pipeline a white_level and a black_level that hold them, or begin it with T.Clip(on="both").',
        f"from {low:g} to {high:g}",
    )
