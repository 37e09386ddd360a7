"""Finding a warp roughly, so that the fit starts near the right optimum."""

import itertools
import math

import numpy as np

from srdata._registration.planes import Kernel, positions
from srdata._registration.warps import DRIFT, SHIFT, SKEW, read, rotation_warp, skewed

_SAMPLES = 40  # along each axis
_FURTHEST = 8  # HR pixels
_WIDEST_ANGLE = math.radians(20)
_CORNER_STEP = 2  # pixels that the corners move from one angle to the next


def shifted_warp(reference: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """The shift, in whole pixels, at which the detail of two planes of one size agrees best."""
    return np.column_stack([_correlation_peak(reference, moved)[1], np.zeros((2, 2))])


def rotated_warp(reference: np.ndarray, moved: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """As `shifted_warp`, with the rotation that agrees best. `extent` is the true shape of what the planes show."""
    pixel, spacing = extent / moved.shape, np.ones(2)
    count = math.ceil(_WIDEST_ANGLE * math.hypot(*moved.shape) / 2 / _CORNER_STEP)
    tried = []
    for angle in sorted(np.linspace(-_WIDEST_ANGLE, _WIDEST_ANGLE, 2 * count + 1), key=abs):
        warp = rotation_warp(extent, angle) / pixel[:, None]
        source = skewed(reference, moved.shape, spacing, warp)
        height, offset = _correlation_peak(read(source, [Kernel("bicubic", 1)] * 2, moved.shape, spacing, warp), moved)
        share = offset / moved.shape  # the offset was found after turning, so it is turned too
        warp[:, SHIFT] = offset + warp[:, DRIFT] * share + warp[:, SKEW] * share[::-1]
        tried.append((height, warp))
    return max(tried, key=lambda each: each[0])[1]


def _correlation_peak(reference: np.ndarray, moved: np.ndarray) -> tuple[float, np.ndarray]:
    """Its height and its offset."""
    offsets = [np.fft.fftfreq(side, 1 / side) for side in moved.shape]
    # Fading the edges keeps them from matching each other at no offset.
    window = np.outer(*(np.sqrt(np.hanning(side + 2)[1:-1]) for side in moved.shape)).astype(np.float32)
    first, second = (np.fft.rfft2((plane - plane.mean()) * window) for plane in (reference, moved))
    cross = first * second.conj()
    # Whitening only halfway sharpens the peak, yet leaves little say to frequencies that hold only noise.
    agreement = np.fft.irfft2(cross / (np.sqrt(np.abs(cross)) + 1e-12), moved.shape)
    # Of the equal peaks of a repeating pattern, the nearest wins.
    agreement *= np.outer(*(1 - np.abs(offset) / len(offset) for offset in offsets))
    peak = np.unravel_index(agreement.argmax(), agreement.shape)
    return float(agreement[peak]), np.array([offsets[0][peak[0]], offsets[1][peak[1]]])


def aliased_warp(
    hr: np.ndarray, lr: np.ndarray, smooth: np.ndarray, spacing: np.ndarray, near: np.ndarray
) -> np.ndarray | None:
    """The warp at which single pixels of HR give LR, if they give it far better than the antialiased `smooth` does.

    In small print, aliasing can outweigh all that is left of the picture at LR's size. `hr` has the skews of `near`
    applied already, and they are kept.
    """
    points = [np.unique(np.linspace(0, side - 1, _SAMPLES).astype(int)) for side in lr.shape]
    wanted = lr[np.ix_(*points)]
    best, least = None, _misfit(smooth[np.ix_(*points)], wanted) / 2
    for drifts in (near[:, DRIFT], spacing - 1):  # the second is that of aligned corners
        choices = []
        for axis, step in enumerate(spacing):
            reach, origin = min(math.ceil(step), _FURTHEST), -(step - 1) / 2
            shifts = origin + round(near[axis, SHIFT] - origin) + np.arange(-reach, reach + 1)
            lines = sorted(((shift, drifts[axis]) for shift in shifts), key=lambda line: abs(line[0]))
            sources = (np.rint(positions(lr.shape[axis], step, *line)[points[axis]]) for line in lines)
            indices = (source.clip(0, hr.shape[axis] - 1).astype(int) for source in sources)
            choices.append(list(zip(lines, indices, strict=True)))
        for (down, rows), (across, columns) in itertools.product(*choices):
            if (misfit := _misfit(hr[rows[:, None], columns], wanted)) < least:
                best, least = np.column_stack([[down, across], near[:, SKEW]]), misfit
    return best


def _misfit(made: np.ndarray, wanted: np.ndarray) -> float:
    """One minus the correlation."""
    made, wanted = (made - made.mean()).ravel(), (wanted - wanted.mean()).ravel()
    return 1 - float(made @ wanted) / (math.sqrt(float(made @ made) * float(wanted @ wanted)) + 1e-12)
