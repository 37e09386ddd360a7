"""Telling whether an LR image is only its HR image, saved again."""

from typing import Any

import numpy as np

from srdata._base.arrays import WHITE

_GLANCE = 16  # the step between the pixels that are compared first
_ROWS = 256  # are then compared at a time, which bounds the memory


def is_copy(hr: np.ndarray, lr: np.ndarray) -> bool:
    """Whether both hold the same pixels, at any depth, as gray or RGB, and with or without an opaque alpha.

    A blank picture is no copy, since blur and codecs leave it as it is.
    """
    if hr.shape[:2] != lr.shape[:2]:
        return False
    hr = _without_opaque_alpha(np.atleast_3d(hr))
    lr = _without_opaque_alpha(np.atleast_3d(lr))
    if hr.shape[2] != lr.shape[2] and {hr.shape[2], lr.shape[2]} != {1, 3}:
        return False
    parts: list[Any] = [np.s_[::_GLANCE, ::_GLANCE], *(np.s_[top : top + _ROWS] for top in range(0, len(hr), _ROWS))]
    same = all((hr[part] == lr[part]).all() for part in parts) or (
        hr.dtype != lr.dtype and all(_converted(hr[part], lr[part]) for part in parts)
    )
    return same and bool((hr != hr[0, 0]).any())


def _without_opaque_alpha(image: np.ndarray) -> np.ndarray:
    opaque = image.shape[2] in (2, 4) and (image[..., -1] == WHITE[image.dtype]).all()
    return image[..., :-1] if opaque else image


def _converted(hr: np.ndarray, lr: np.ndarray) -> bool:
    """Whether they differ by less than a level of the coarser depth, as after rounding, truncating or shifting bits."""
    level = max(1 / WHITE[side.dtype] if side.dtype.kind in "iu" else np.finfo(side.dtype).eps for side in (hr, lr))
    first, second = (side.astype(np.float64) / WHITE[side.dtype] for side in (hr, lr))
    return bool((np.abs(first - second) <= level * np.maximum(np.abs(first), 1)).all())
