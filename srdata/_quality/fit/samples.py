"""The parts of pairs that a recipe is fitted to and tried on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._base.errors import AlignmentError
from srdata._base.levels import Levels
from srdata._base.nodata import missing_in
from srdata._base.pairs import pair_scale
from srdata._pipeline.pipeline import Pipeline
from srdata._pipeline.validity import stretched
from srdata._quality.check.alignment import TOLERANCE, excess
from srdata._quality.fit.kernels import radius_for, shrinking
from srdata._quality.fit.windows import busiest_window, largest_window
from srdata._registration.fitting import SMALLEST
from srdata._registration.gaps import in_any_band
from srdata._registration.measure import measure_shift

ALIGN_FIRST = "Align the pairs first, with `srdata align HR LR OUT` or `srdata.align`."
_SIDE = 384  # LR pixels
_ALLOWANCE = 0.2  # HR pixels beyond the tolerance of `check`. A lens leaves that much, and a kernel absorbs it


class FitSample(NamedTuple):
    """(H, W, C) floats with black at 0 and white at 255."""

    name: str
    hr: np.ndarray
    lr: np.ndarray
    is_measured: bool  # whether LR was found in HR, and in its place

    @property
    def scale(self) -> int:
        return len(self.hr) // len(self.lr)

    def inner(self, image: np.ndarray) -> np.ndarray:
        """An image of LR's size, without the edge where a kernel would reach past HR."""
        margin = math.ceil(radius_for(self.scale) / self.scale)
        return image[margin:-margin, margin:-margin]

    def blurred(self, kernel: np.ndarray) -> np.ndarray:
        """LR as this kernel predicts it, off centre if it is, and in LR's own tone."""
        steps = [T.KernelBlur(kernel, recenter=False), *shrinking(self.scale)]
        return self.toned(Pipeline(steps, white_level=255, allow_shift=True)(self.hr).lr)

    def toned(self, made: np.ndarray) -> np.ndarray:
        """The inner part of a made LR, with the gain and offset in each channel that come nearest to the real one."""
        made = self.inner(made)
        lr = self.inner(self.lr)
        made = made - made.mean(axis=(0, 1), dtype=float)
        level = lr.mean(axis=(0, 1), dtype=float)
        gain = (made * (lr - level)).sum(axis=(0, 1)) / ((made**2).sum(axis=(0, 1)) + 1e-9)
        return (made * gain + level).astype(np.float32)


def samples_of(
    name: str, hr: np.ndarray, lr: np.ndarray, valid: np.ndarray | None, levels: Levels, *, halves: bool
) -> Iterator[FitSample]:
    """The most detailed valid window of a pair, or of each of its halves. A pair that is not aligned is refused."""
    try:
        ratio = pair_scale(hr.shape, lr.shape)
    except AlignmentError as error:
        raise AlignmentError(f"{name}: {error} {ALIGN_FIRST}") from None
    if ratio.denominator > 1:
        raise AlignmentError(f"{name} has the scale {float(ratio):g}, and a kernel needs a whole one. {ALIGN_FIRST}")
    scale = int(ratio)
    hr, lr = _valid_part(hr, lr, valid, scale)
    if min(lr.shape[:2]) < SMALLEST:
        yield FitSample(name, np.zeros((scale, scale, 1)), np.zeros((1, 1, 1)), False)
        return
    shift = measure_shift(hr, lr)
    is_off = any(excess(shift, kind, math.hypot(*hr.shape[:2]) / 2) > _ALLOWANCE for kind in TOLERANCE)
    if is_off and shift.reliable:
        raise AlignmentError(f"{name} is not aligned: {shift}. {ALIGN_FIRST}")
    hr, lr = np.atleast_3d(hr), np.atleast_3d(lr)
    parts = {" (top)": (0, len(lr) // 2), " (bottom)": (len(lr) // 2, len(lr))} if halves else {"": (0, len(lr))}
    for part, (first, end) in parts.items():
        rows, columns = busiest_window(lr[first:end], _SIDE)
        y = first + rows.start
        x = columns.start
        height = min(_SIDE, end - y)
        width = min(_SIDE, lr.shape[1] - x)
        windows = (image[s * y : s * (y + height), s * x : s * (x + width)] for image, s in ((hr, scale), (lr, 1)))
        ours, theirs = (((window - float(levels.black)) * (255 / levels.span)).astype("f") for window in windows)
        yield FitSample(name + part, ours, theirs, not (is_off or math.isnan(shift.dy + shift.dx)))


def _valid_part(hr: np.ndarray, lr: np.ndarray, valid: np.ndarray | None, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """What moved between the two shots would give the kernel a second lobe."""
    marks = [missing_in(hr, None), missing_in(lr, None), *([] if valid is None else [np.asarray(valid) == 0])]
    missing = np.any([stretched(in_any_band(each), lr.shape[:2]) for each in marks if each.any()], axis=0)
    if not missing.any():
        return np.asarray(hr), np.asarray(lr)
    rows, columns = largest_window(~missing)
    on_hr = np.s_[scale * rows.start : scale * rows.stop, scale * columns.start : scale * columns.stop]
    return np.asarray(hr[on_hr]), np.asarray(lr[rows, columns])
