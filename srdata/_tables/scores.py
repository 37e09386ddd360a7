"""The definition of the scores, which NumPy and torch share. Images are floats of either, as (..., C, H, W)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from srdata._base import checks
from srdata._base.arrays import UINT8, UINT16
from srdata._base.errors import ImageError
from srdata._base.levels import SHALLOW_TOP, Levels, check_levels, levels_of
from srdata._tables.colour import luma_of_planes

_BELL = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
WINDOW = _BELL / _BELL.sum()
_C1, _C2 = 0.01**2, 0.03**2

# A network's output overshoots black and white. These say, in spans between the two, how far is too far.
_BRIGHTEST_FLOAT, _DARKEST_FLOAT = 2, -0.25
_CLEARLY_NEGATIVE, _MOST_NEGATIVE = -0.02, 0.05  # and the share of values that ringing takes below that
# A ratio of two means that no poor result explains. It is 255 for floats on two scales, and 16 for 12 bits against 16.
_RESCALED_FLOATS, _RESCALED_INTEGERS = 50, 12


class Comparison(NamedTuple):
    """The checked options of a score."""

    y: bool
    shave: int
    round_y: bool
    black_level: float | None
    white_level: float | None
    alpha: str | None

    @property
    def has_levels(self) -> bool:
        return self.black_level is not None and self.white_level is not None


def check_comparison(
    y: bool,
    shave: int,
    round_y: bool,
    value_range: Sequence[float] | None,
    black_level: float | None,
    white_level: float | None,
    alpha: str | None,
) -> Comparison:
    if value_range is not None:
        if black_level is not None or white_level is not None:
            raise ValueError("value_range is given beside black_level or white_level. Give only one or the other.")
        black_level, white_level = check_value_range(value_range)
    return Comparison(
        checks.flag("y", y),
        checks.integer("shave", shave, 0),
        checks.flag("round_y", round_y),
        *check_levels(black_level, white_level),
        None if alpha is None else checks.one_of("alpha", alpha, ("premultiply", "band")),
    )


def check_value_range(value_range: Sequence[float]) -> Levels:
    if not isinstance(value_range, (tuple, list)) or len(value_range) != 2:
        raise TypeError(f"value_range is {checks.brief(value_range)}. Give black and white, such as (-1, 1).")
    black = checks.number("value_range[0]", value_range[0])
    return Levels(black, checks.number("value_range[1]", value_range[1], black, above=True))


def similarity(a: Any, b: Any, local_mean: Callable[[Any], Any]) -> Any:
    """SSIM at each place where the window fits wholly."""
    mean_a, mean_b = local_mean(a), local_mean(b)
    product = mean_a * mean_b
    squares = mean_a**2 + mean_b**2
    covariance = local_mean(a * b) - product
    variances = local_mean(a * a + b * b) - squares
    return (2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))


def compared_values(a: Any, b: Any, dtype: np.dtype, options: Comparison, smallest: int) -> list[Any]:
    """What is compared of each image, from black at 0 to white at 1. `dtype` is the one that they were stored in."""
    height, width = a.shape[-2:]
    shave = options.shave
    if min(height, width) - 2 * shave < smallest:
        raise ImageError(
            f"The images are {height}x{width} and shave is {shave}, which leaves less than the {smallest}x{smallest} "
            "that this score needs. Use larger images or shave less."
        )
    levels = levels_of(dtype, options.black_level, options.white_level)
    both = [images[..., shave : height - shave, shave : width - shave] for images in (a, b)]
    if options.alpha == "premultiply":
        both = [_premultiplied(images, levels) for images in both]
    if options.y:
        both = [luma_of_planes(_planes(images), levels) for images in both]
        if options.round_y and dtype.kind != "f":
            both = [(luma + 0.5) // 1 for luma in both]
    return [(images - levels.black) / levels.span for images in both]


def _planes(images: Any) -> list[Any]:
    return [images[..., channel : channel + 1, :, :] for channel in range(images.shape[-3])]


def _premultiplied(images: Any, levels: Levels) -> Any:
    if images.shape[-3] < 2:
        raise ImageError('alpha is "premultiply", but the images have only one channel. Leave alpha out.')
    opacity = (images[..., -1:, :, :] - levels.black) / levels.span
    return levels.black + (images[..., :-1, :, :] - levels.black) * opacity.clip(0, 1)


def settle_by_values(a: Any, b: Any, dtype: np.dtype, options: Comparison) -> Comparison:
    """Refuse values that the levels do not fit, and take a last channel that is wholly opaque for alpha."""
    levels = levels_of(dtype, options.black_level, options.white_level)
    if a.shape[-3] in (2, 4) and options.alpha != "band":
        is_opaque = any(bool((images[..., -1, :, :] == levels.white).all()) for images in (a, b))
        if is_opaque or options.alpha:
            options = options._replace(alpha="premultiply")
            a = a[..., :-1, :, :]
            b = b[..., :-1, :, :]
    if dtype != UINT8 or options.white_level is not None:
        _check_white(a, b, dtype, levels, is_given=options.white_level is not None)
    if dtype.kind == "f":
        _check_black(a, b, levels, is_given=options.black_level is not None)
    return options


def _check_white(a: Any, b: Any, dtype: np.dtype, levels: Levels, *, is_given: bool) -> None:
    dim, bright = sorted((a, b), key=lambda images: float(images.max()))
    dim_top = float(dim.max())
    bright_top = float(bright.max())
    is_float = dtype.kind == "f"
    limit = levels.black + levels.span * (_BRIGHTEST_FLOAT if is_float else 1)
    if dim_top > limit:
        raise ImageError(
            f"Both images reach {dim_top:g}, with white at {levels.white:g}. Give their white_level, or divide by it."
        )
    if dtype == UINT16 and not is_given and 0 < bright_top < SHALLOW_TOP:
        raise ImageError(shallow_message("The images are", bright_top))
    if bright_top > (min(limit, SHALLOW_TOP) if dtype == UINT16 else limit):
        dim_mean, bright_mean = (abs(float(images.mean()) - levels.black) for images in (dim, bright))
        if bright_mean > (_RESCALED_FLOATS if is_float else _RESCALED_INTEGERS) * dim_mean > 0:
            raise ImageError(
                f"One image reaches {bright_top:g} and the other only {dim_top:g}, so they are on two scales. "
                "Bring both to one range."
            )


def shallow_message(subject: str, top: float) -> str:
    return (
        f"{subject} uint16, but no value is above {top:g}, so a peak of 65535 would flatter the scores. Give "
        "white_level, or on the command line --white-level: 4095 for 12 bits, or 65535 if they are only dark."
    )


def _check_black(a: Any, b: Any, levels: Levels, *, is_given: bool) -> None:
    darkest = levels.black + levels.span * _DARKEST_FLOAT

    def is_signed(images: Any) -> bool:
        negative_share = float(((images < levels.black + levels.span * _CLEARLY_NEGATIVE) * 1.0).mean())
        return negative_share > _MOST_NEGATIVE or float(images.min()) < darkest

    if min(float(a.min()), float(b.min())) >= levels.black:
        return
    signed = [is_signed(a), is_signed(b)]
    if all(signed) and not is_given:
        raise ImageError(
            f"Both images go down to {max(float(a.min()), float(b.min())):.3g}, with black at 0. Give their "
            "value_range: (-1, 1) if the loader has that, or (0, 1) if they only overshoot."
        )
    wide, narrow = (a, b) if signed[0] else (b, a)
    if any(signed) and not all(signed) and _is_signed_form(wide, narrow):
        raise ImageError("One image runs from -1 to 1, and the other from 0 to 1. Bring both to one range.")


def _is_signed_form(wide: Any, narrow: Any) -> bool:
    """Whether one has the mean and the contrast of the other, moved to -1..1. An untrained network's output has not."""
    has_mean = abs(float(wide.mean()) - (2 * float(narrow.mean()) - 1)) < 0.1
    return has_mean and 1.5 * float(narrow.std()) < float(wide.std()) < 2.7 * float(narrow.std())
