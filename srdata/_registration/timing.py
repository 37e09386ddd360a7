"""Finding which of the HR frames around it an LR frame shows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from srdata._base.windowed import Windowed
from srdata._cpu.resize import resize
from srdata._registration.gaps import marked_by_nan

_CLEARLY = 0.7  # another frame's error, as a share of the frame's own
_FARTHEST = 8  # frames
_MOST_SLICES, _WINDOW, _THUMBNAIL = 16, 256, 48  # of LR, and the pixels of HR and of a thumbnail along a side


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


def depth_shift(hr: Any, lr: Any, nodata: Sequence[float | None]) -> float:
    """The HR slices by which what a volume's or clip's LR shows lies later than those that it covers.

    A run of slices is compared as a whole, since a sparse specimen may show nothing in one.
    """
    ratio = len(hr) // len(lr)
    step = 0.5 if ratio > 1 else 1.0  # between the frames of a clip lies nothing
    first = max((len(lr) - _MOST_SLICES) // 2, 0)
    end = min(first + _MOST_SLICES, len(lr))
    share = min(_WINDOW / max(hr.shape[1:3]), 1)
    low = _thumbnails(lr, first, end, share, nodata[1], None)
    high = _thumbnails(hr, first * ratio, end * ratio, share, nodata[0], low.shape[1:])
    sums = np.concatenate([np.zeros_like(high[:1]), high.cumsum(axis=0)])
    # The outer slices of LR are left out, so that each shift is judged on the same ones.
    margin = min((len(low) - 1) // 2, math.ceil(_FARTHEST * step / ratio), max(len(low) // 4, 1))
    centres = (np.arange(margin, len(low) - margin) + 0.5) * ratio
    wanted = np.concatenate(low[margin : len(low) - margin])
    widths = (1, ratio, 1.5 * ratio, 2 * ratio, 3 * ratio) if ratio > 1 else (1,)

    def sum_before(places: np.ndarray) -> np.ndarray:
        places = places.clip(0, len(high) - 1e-9)
        return sums[places.astype(int)] + high[places.astype(int)] * (places % 1)[:, None, None]

    def predicted(steps: int) -> np.ndarray | None:
        """LR as the best mix of boxes about these places gives it. Each is symmetric, so no mix can feign a shift."""
        if abs(steps * step) > margin * ratio:
            return None
        places = centres + steps * step
        boxes = np.array([sum_before(places + width / 2) - sum_before(places - width / 2) for width in widths])
        design = np.column_stack([*boxes.reshape(len(widths), -1), np.ones(wanted.size)])
        return (design @ np.linalg.lstsq(design, wanted.ravel(), rcond=None)[0]).reshape(wanted.shape)

    return frame_offset(predicted, wanted) * step


def _thumbnails(
    volume: Any, first: int, end: int, share: float, nodata: float | None, size: Sequence[int] | None
) -> np.ndarray:
    """Gray and small, of this share of the width and height about the middle. No-data takes the rest's mean."""
    window = [slice(round(side * (1 - share) / 2), math.ceil(side * (1 + share) / 2)) for side in volume.shape[1:3]]
    if isinstance(volume, Windowed):
        frames = list(volume.read(slice(first, end), *window))
    else:
        frames = [volume[at][window[0], window[1]] for at in range(first, end)]
    planes = np.array([np.atleast_3d(marked_by_nan(frame, nodata)).mean(axis=2, dtype=np.float32) for frame in frames])
    holes = ~np.isfinite(planes)
    planes[holes] = 0 if holes.all() else planes[~holes].mean()
    size = size or [min(side, _THUMBNAIL) for side in planes.shape[1:]]
    return resize(planes[..., None], size, kernel="area")[..., 0].astype(np.float64)


def unlikeness(hr: np.ndarray, lr: np.ndarray) -> float:
    """The mean difference at LR's size, in standard deviations."""
    return float(np.abs(resize(_standardised(hr), lr.shape[:2]) - _standardised(lr)).mean())


def _standardised(image: np.ndarray) -> np.ndarray:
    """Gray, without the depth and tone that the two sides may differ in."""
    plane = np.atleast_3d(image).mean(2, dtype=np.float32)
    return (plane - plane.mean()) / (plane.std() or 1)
