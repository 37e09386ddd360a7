"""When two images make a pair."""

from fractions import Fraction

import numpy as np

from srdata._base.arrays import INT16
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import size_of
from srdata._base.limits import MAX_FRAMES

# Any two squares have one ratio, but 403 over 101 is a mistake and not a scale.
MAX_SCALE_DENOMINATOR = 10


def pair_scale(hr_shape: tuple[int, ...], lr_shape: tuple[int, ...]) -> Fraction:
    """HR size over LR size, for ready-made images of these shapes."""
    height, width = hr_shape[:2]
    lr_height, lr_width = lr_shape[:2]
    scale = Fraction(height, lr_height)
    if height * lr_width != width * lr_height or scale.denominator > MAX_SCALE_DENOMINATOR or scale < 1:
        nearest = max(1, round(scale))
        remedy = f"At scale {nearest}, this LR needs an HR of {nearest * lr_height}x{nearest * lr_width}."
        if scale < 1:
            remedy = "HR comes first, and is the larger."
        elif (height // nearest, width // nearest) == (lr_height, lr_width):
            remedy += " If LR was made from a trimmed HR, trim HR's bottom and right too."
        raise AlignmentError(f"HR is {height}x{width} and LR is {lr_height}x{lr_width}, which fit no scale. {remedy}")
    if hr_shape[2:] != lr_shape[2:]:
        raise AlignmentError(f"HR has shape {hr_shape} and LR {lr_shape}. Give both the same channels.")
    return scale


def check_pair_shapes(hr: tuple[int, ...], lr: tuple[int, ...] | None, *, any_size: bool = False) -> None:
    """Of an image or a clip, and of its ready-made LR. That may have other channels, and fewer frames.

    One HR image may be the target of a whole clip.
    """
    for shape in (hr, lr or ()):
        if len(shape) == 4 and not 0 < shape[0] <= MAX_FRAMES:
            raise ImageError(f"The clip has shape {shape}. Pass (T, H, W, C), with 1 to {MAX_FRAMES:,} frames.")
    if lr is None:
        return
    if not any_size:
        pair_scale(size_of(hr), size_of(lr))
    if len(hr) == 4 and (len(lr) != 4 or hr[0] % lr[0]):
        raise AlignmentError(
            f"HR has shape {hr} and LR {lr}. Give both as (T, H, W, C), with the same frames, or with a whole number "
            "of HR's frames for each of LR's."
        )


def pair_dtype(hr: np.dtype, lr: np.dtype) -> np.dtype:
    """The deeper of the two. Each image is scaled by its own white."""
    if hr != lr and INT16 in (hr, lr):
        raise ImageError(f"HR is {hr} and LR is {lr}, and int16 has no white of its own. Give both the same dtype.")
    return hr if hr.itemsize >= lr.itemsize else lr
