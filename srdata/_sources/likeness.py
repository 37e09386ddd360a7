"""How alike two pictures are, whatever their sizes, depths and exposures."""

import math
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.nodata import is_masked
from srdata._base.windowed import Windowed, middle_of
from srdata._cpu.resize import resize
from srdata._registration.gaps import marked_by_nan

_SIDE = 32  # of a thumbnail, in which blur, noise and a small shift hardly show
_WINDOW = 1024
_FLAT, _ROUGHEST = 0.01, 1.25
_DETAIL_SIDE, _LEAST_CORRELATION = 64, 0.2


def facing_frames(hr: Any, lr: Any, nodata: float | None = None) -> tuple[Any, Any]:
    """Of clips or volumes, the middle frame of LR and what HR shows in its place. Stills stay as they are."""
    if lr.ndim < 4:
        return (hr[len(hr) // 2] if hr.ndim == 4 else hr), lr
    middle = len(lr) // 2
    if hr.ndim < 4:  # a target belongs to the middle frame of a clip, or to the first of a burst
        return hr, min(lr[middle], lr[0], key=lambda frame: _misfit(*comparable(hr, frame)))
    ratio = max(len(hr) // len(lr), 1)
    covered = [hr[number] for number in range(len(hr))[middle * ratio :][:ratio] or [-1]]
    if ratio == 1:
        return covered[0], lr[middle]
    dtype = hr.dtype if nodata is None and not is_masked(hr) else FLOAT32

    def mean(rows: slice, columns: slice) -> np.ndarray:
        values = np.mean([marked_by_nan(frame[rows, columns], nodata) for frame in covered], 0)
        return values if dtype.kind == "f" else np.rint(values)

    return Windowed(hr.shape[1:], dtype, mean), lr[middle]


def _misfit(hr: np.ndarray, lr: np.ndarray) -> float:
    """At LR's own size, where a small shift shows."""
    high, low = (_thumbnail(np.atleast_3d(image), (lr.shape[0], lr.shape[1]), False) for image in (hr, lr))
    return float(np.abs(high - low).mean())


def comparable(hr: Any, lr: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two pictures as arrays: of volumes one slice, and of what is read by the window the same middle part."""
    hr, lr = facing_frames(hr, lr)
    if isinstance(hr, np.ndarray) and isinstance(lr, np.ndarray):
        return hr, lr
    share = min(_WINDOW / max(hr.shape[:2]), 1)
    return middle_of(hr, math.ceil(share * max(hr.shape[:2]))), middle_of(lr, math.ceil(share * max(lr.shape[:2])))


def difference(hr: np.ndarray, lr: np.ndarray, *, in_colour: bool = True) -> float:
    """The mean difference between their thumbnails, in standard deviations."""
    hr, lr = np.atleast_3d(hr), np.atleast_3d(lr)
    in_colour = in_colour and min(hr.shape[2], lr.shape[2]) >= 3
    size = min(_SIDE, lr.shape[0]), min(_SIDE, lr.shape[1])
    high, low = (_thumbnail(image, size, in_colour) for image in (hr, lr))
    return float(np.abs(high - low).mean())


def share_detail(hr: np.ndarray, lr: np.ndarray) -> bool:
    """Whether their edges lie in the same places, which neither haze nor darkness changes."""
    size = min(_DETAIL_SIDE, lr.shape[0]), min(_DETAIL_SIDE, lr.shape[1])
    high, low = (np.diff(np.diff(_thumbnail(np.atleast_3d(image), size, False), axis=0), axis=1) for image in (hr, lr))
    return bool((high * low).mean() > _LEAST_CORRELATION * high.std() * low.std())


def shows_scene(image: np.ndarray, white: float) -> bool:
    """Whether it has broad shapes, unlike a blank picture or plain noise."""
    size = min(_SIDE // 2, image.shape[0]), min(_SIDE // 2, image.shape[1])
    cells = _cells(np.atleast_3d(image), size).mean(2)
    roughness = min(np.diff(cells, axis=axis).std() for axis in (0, 1))  # of noise, 1.41 times its deviation
    return bool(cells.std() > _FLAT * white and roughness < _ROUGHEST * cells.std())


def _cells(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    colours = image[..., : 3 if image.shape[2] >= 3 else 1].astype(np.float32)
    return np.nan_to_num(resize(colours, size, kernel="area"))


def _thumbnail(image: np.ndarray, size: tuple[int, int], in_colour: bool) -> np.ndarray:
    cells = _cells(image, size)
    cells = cells if in_colour else cells.mean(2)
    return (cells - cells.mean()) / (cells.std() or 1)
