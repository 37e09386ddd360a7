"""Finding blur and sharpening without pairs: made edges must be as wide as the real ones, and overshoot as far."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srdata import transforms as T
from srdata._quality.fit.ranges import FittedRange, fit_span, typical
from srdata._quality.fit.readings import STRIDES, MeasuredPicture
from srdata._quality.fit.simulation import Simulator
from srdata._quality.measures.edges import Edges

_WIDEST = 2.1  # pixels. A wider edge does not fit the window in which it is measured
_LEAST_BLUR, _MOST_BLUR = 0.4, 40  # HR pixels. Clean photographs differ by the least among themselves
_SCATTER = 0.04, 0.04  # of the width between scenes: in LR pixels, and as a share of it
_CAUTION = 0.4  # against a range. That scatter is ample, and a network suffers more from a range that is too narrow
_CLEAR_HALO = 0.1  # the overshoot beyond the made pictures' that other scenes would hardly give
_SAME_HALO, _MOST_ROUNDS = 0.008, 5
_MOST_AMOUNT = 4.0


class Optics(NamedTuple):
    blur: FittedRange  # HR pixels
    amount: float = 0.0  # of sharpening, whose sigma is in LR pixels
    radius: float = 0.0

    def transforms(self, scale: float) -> list[T.Transform]:
        blur = [T.GaussianBlur(self.blur.argument())] if self.blur.high >= _LEAST_BLUR else []
        sharpening = [T.UnsharpMask(round(self.amount, 2), round(self.radius, 1))] if self.amount else []
        return [*blur, T.Downscale(scale), *sharpening]


def stride_for(readings: Sequence[MeasuredPicture]) -> int:
    """The least at which most of these pictures' edges can be measured."""
    widths = {stride: [edges.width for each in readings if (edges := each.edges(stride))] for stride in STRIDES}
    usable = [stride for stride in STRIDES if 2 * len(widths[stride]) >= len(readings)]
    if not usable:
        return max(STRIDES, key=lambda stride: len(widths[stride]))
    # Strong noise on a wide edge passes for a narrow one, so the next stride judges.
    fitting = (fine for fine, coarse in itertools.pairwise(usable) if np.median(widths[coarse]) < _WIDEST * fine)
    return next(fitting, usable[-1])


def fit_optics(readings: Sequence[MeasuredPicture], simulator: Simulator, rest: Sequence[T.Transform]) -> Optics:
    """`rest` is the noise and the JPEG, which change how edges look too."""
    stride = stride_for(readings)
    scale = simulator.scale
    real = np.array([edges for reading in readings if (edges := reading.edges(stride))])
    widths = real[:, 0]
    wanted = _typical_edges(real)

    def made(optics: Optics, blur: float) -> Edges:
        found = simulator.edges([*optics._replace(blur=FittedRange(blur, blur)).transforms(scale), *rest], stride)
        return _typical_edges(np.array(found)) if found else Edges(np.inf, 0, 0)

    def with_blur(optics: Optics) -> tuple[Optics, float]:
        """And by how much the real edges then overshoot more than the made ones."""
        blurs = _blurs_to_try(widths / stride, scale * stride)
        tried = np.array([made(optics, blur) for blur in blurs])
        is_measured = np.isfinite(tried[:, 0])
        blurs = blurs[is_measured]
        tried = tried[is_measured]
        if len(blurs) < 2:  # the clean photographs have no edges left, so the width stands for the blur
            return optics._replace(blur=FittedRange(*[min(wanted.width * scale, _MOST_BLUR)] * 2)), 0.0
        blur = _blur_span(widths, blurs, tried[:, 0], scale)
        return optics._replace(blur=blur), wanted.overshoot - float(np.interp(blur.middle, blurs, tried[:, 1]))

    optics, excess = with_blur(Optics(FittedRange(0, 0), 0.0, max(1.3, 1.6 * wanted.width)))
    if excess < _CLEAR_HALO + np.std(real[:, 1]) / np.sqrt(len(real)):
        return optics
    tried = [(0.0, excess)]
    amount = 3.5 * excess
    for _ in range(_MOST_ROUNDS):  # the secant method
        optics, excess = with_blur(optics._replace(amount=amount))
        if abs(excess) < _SAME_HALO:
            break
        tried.append((amount, excess))
        (before, excess_before) = tried[-2]
        slope = (excess_before - excess) / (amount - before) if amount != before else 0.2
        amount = float(np.clip(amount + excess / max(slope, 0.05), 0.1, _MOST_AMOUNT))
    return optics


def _typical_edges(rows: np.ndarray) -> Edges:
    return Edges._make(map(typical, rows.T))


def _blurs_to_try(widths: np.ndarray, unit: float) -> np.ndarray:
    """From below to above the blur of edges with these widths, in pixels that span `unit` HR pixels."""
    low, high = np.quantile(widths, (0.05, 0.95))
    least = 0.7 * np.sqrt(max(low**2 - 0.6**2, 0))
    return np.linspace(least, 1.25 * high + 0.05, 6) * min(unit, _MOST_BLUR / (1.25 * high + 0.05))


def _blur_span(real: np.ndarray, blurs: np.ndarray, widths: np.ndarray, scale: float) -> FittedRange:
    """`widths` are those of the edges under each of `blurs`. Between them, the squares rise together."""
    grid = np.linspace(blurs[0], blurs[-1], 160)
    rising = np.maximum.accumulate(widths) + 1e-4 * blurs
    expected = np.sqrt(np.interp(grid**2, blurs**2, np.square(rising)))
    scatter = np.hypot(_SCATTER[0] + 0.05 / scale, _SCATTER[1] * real[:, None])
    span = fit_span(grid, (1 + ((real[:, None] - expected) / scatter) ** 2 / 4) ** -2.5 + 1e-3, _CAUTION)
    if span.low < span.high:
        return span
    # The made pictures were summed up by `typical`, so the real ones must be too, or their skew would count as blur.
    blur = float(np.interp(typical(real), expected, grid))
    return FittedRange(blur, blur)
