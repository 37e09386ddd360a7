"""Finding which of the HR frames around it an LR frame shows."""

import functools
import math
from collections.abc import Callable

import numpy as np

from srdata._cpu.resize import resize

_CLEARLY = 0.7  # another frame's error, as a share of the frame's own
_FARTHEST = 8  # frames


def frame_offset(hr_frame: Callable[[int], np.ndarray | None], lr: np.ndarray) -> int:
    """The frames by which the HR frame that is clearly most like `lr` follows its own; else 0.

    `hr_frame` gives the frame at an offset, or None where there is none.
    """

    def error(offset: int) -> float:
        frame = hr_frame(offset)
        return math.inf if frame is None else unlikeness(frame, lr)

    errors = {offset: error(offset) for offset in (-1, 0, 1)}
    best = step = min((0, -1, 1), key=errors.__getitem__)
    while step and abs(best) < _FARTHEST and errors.setdefault(best + step, error(best + step)) < errors[best]:
        best += step
    return best if errors[best] < _CLEARLY * errors[0] else 0


def depth_shift(hr_slice: Callable[[int], np.ndarray], depth: int, ratio: int, at: int, lr: np.ndarray) -> float:
    """The HR slices by which what LR's slice `at` shows lies later than the `ratio` of them that it covers.

    `hr_slice` gives each of HR's `depth` slices, without gaps.
    """
    hr_slice = functools.cache(hr_slice)
    step = 0.5 if ratio > 1 else 1.0  # between the frames of a clip lies nothing

    def slab(steps: int) -> np.ndarray | None:
        start = at * ratio + steps * step
        if not 0 <= start <= depth - ratio:
            return None
        places = np.arange(math.floor(start), math.ceil(start + ratio))
        weights = np.minimum(places + 1, start + ratio) - np.maximum(places, start)
        return np.average([hr_slice(place) for place in places.tolist()], axis=0, weights=weights)

    return frame_offset(slab, lr) * step


def unlikeness(hr: np.ndarray, lr: np.ndarray) -> float:
    """The mean difference at LR's size, in standard deviations."""
    return float(np.abs(resize(_standardised(hr), lr.shape[:2]) - _standardised(lr)).mean())


def _standardised(image: np.ndarray) -> np.ndarray:
    """Gray, without the depth and tone that the two sides may differ in."""
    plane = np.atleast_3d(image).mean(2, dtype=np.float32)
    return (plane - plane.mean()) / (plane.std() or 1)
