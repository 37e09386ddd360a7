"""Limits that keep a wrong number or a malformed file from taking all memory or time."""

import os

from srdata._base.errors import ImageError

DEFAULT_MAX_PIXELS = 10**9
MAX_SIDE = 2**24  # positions stay exact in float32, and table arithmetic within int64
MAX_CHANNELS = 4096
MAX_KERNEL_SIDE = 255
MAX_FRAMES = 10_000  # of one clip
STAND_IN_SIDE = 720720  # of the image that pipelines are tried on: above any crop, and divisible by every scale to 16
MAX_STEPS = 1000
MAX_NESTING = 32
MAX_PAIRS_OF_A_SOURCE = 10**6  # copies times tiles, whose records are all in memory at once
_LONGEST_ENLARGED = 2**20


def max_pixels() -> int:
    """The pixel limit. It lives in the environment, so that worker processes inherit it."""
    text = os.environ.get("SRDATA_MAX_PIXELS")
    if text is None:
        return DEFAULT_MAX_PIXELS
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        raise ValueError(f"SRDATA_MAX_PIXELS is {text!r}. Set it to a number of pixels, such as 4e9.") from None


def check_pixels(what: str, height: int, width: int, channels: int = 1) -> None:
    """Refuse an image that is too large, before memory is taken. Beyond four, channels count as more pixels."""
    if height * width * max(channels, 4) > 4 * max_pixels():
        bands = f" with {channels} channels" if channels > 4 else ""
        raise ImageError(
            f"{what} is {height}x{width}{bands}, above the limit of {max_pixels():,} pixels. "
            "If that size is intended, raise the limit with the environment variable SRDATA_MAX_PIXELS."
        )
    if height > MAX_SIDE or width > MAX_SIDE:
        raise ImageError(f"{what} is {height}x{width}, and no side may exceed {MAX_SIDE:,}. Cut it into tiles.")


def check_block(what: str, shape: tuple[int, ...]) -> None:
    """As `check_pixels`, for the shape of an image, or of a clip or volume."""
    if len(shape) == 4:
        check_pixels(f"{what}, with its {shape[0]:,} frames one below the other,", shape[0] * shape[1], *shape[2:])
    else:
        check_pixels(what, *shape)


def check_enlargement(length_in: int, length_out: int) -> None:
    """A resize's tables take hundreds of bytes for each row or column, however thin the image is."""
    if length_out > max(length_in, _LONGEST_ENLARGED) and length_out > (limit := max_pixels() // 1000):
        raise ImageError(
            f"A side of {length_in:,} would be enlarged to {length_out:,}, above the limit of "
            f"{max(limit, _LONGEST_ENLARGED):,}. If that size is intended, set the environment variable "
            f"SRDATA_MAX_PIXELS to {1000 * length_out}."
        )
