"""Recovering the weights of someone else's resize function from what it does to stripes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, UINT8, WHITE
from srdata._tables.conventions import Axis

# Each a dtype and the shape of a pixel, best first.
_FORMS: list[tuple[np.dtype, tuple[int, ...]]] = [(FLOAT32, (3,)), (FLOAT32, ()), (UINT8, (3,)), (UINT8, ())]
_DARK, _LIGHT = 0.2, 0.8  # far enough from black and white that no kernel's overshoot is clipped
_SPARE_PATTERNS = {FLOAT32: 64, UINT8: 800}  # beyond one for each pixel, so that rounding averages out
_MOST_UNEXPLAINED = 0.005  # of white


class Probe:
    """Calls a resize function on square images of the first form that it handles."""

    def __init__(self, resize_fn: Callable[[np.ndarray, tuple[int, int]], Any], sizes: Axis) -> None:
        if not callable(resize_fn):
            raise TypeError(f"resize_fn is of type {type(resize_fn).__name__}. Give fn(image, (height, width)).")
        self._resize = resize_fn
        failures = []
        for form in _FORMS:
            self._dtype, self._channels = form
            try:
                self._check_contrast(sizes)
                return
            except Exception as error:  # the function is a stranger's, and may refuse a form in any way
                failures.append(error)
        reasons = "".join(
            f"\n  {dtype} {(sizes.length_in, sizes.length_in, *channels)}: {type(error).__name__}: {error!s:.200}"
            for (dtype, channels), error in zip(_FORMS, failures, strict=True)
        )
        raise ValueError(
            "resize_fn works on none of these NumPy images. Wrap it so that fn(image, (height, width)) returns an "
            f"image of that size, with channels last.{reasons}"
        ) from failures[0]

    def accepts(self, sizes: Axis) -> bool:
        """Whether the function can do this resize at all. Some know only whole factors."""
        try:
            self._check_contrast(sizes)
        except Exception:
            return False
        return True

    def weights(self, sizes: Axis, axis: int) -> np.ndarray:
        """The matrix that takes a line of the input to that of the output, scaled so that gray stays gray."""
        spare = _SPARE_PATTERNS[self._dtype]
        shape = (sizes.length_in + spare, sizes.length_in)
        rng = np.random.default_rng(0)
        # Strong stripes, of many strengths so that they do not round alike, and all exact in 8 bits.
        patterns = (128 + rng.choice([-1, 1], shape) * rng.integers(45, 77, shape)) / 255
        lines = np.array([self._line(pattern, sizes, axis) for pattern in patterns])
        patterns = patterns - patterns.mean(axis=0)
        lines = lines - lines.mean(axis=0)
        weights = np.linalg.lstsq(patterns, lines, rcond=None)[0].T
        gain = np.median(weights.sum(axis=1))
        unexplained = np.std(lines - patterns @ weights.T) * np.sqrt(len(patterns) / spare)
        if not unexplained < _MOST_UNEXPLAINED * gain:
            raise ValueError(
                "resize_fn is not a weighted sum of pixels: it is random, changes the tone or adapts to the picture. "
                "Measure its results with srdata.measure_shift instead."
            )
        return weights / gain

    def _check_contrast(self, sizes: Axis) -> None:
        dark, light = (np.median(self._line(np.full(sizes.length_in, tone), sizes, 1)) for tone in (_DARK, _LIGHT))
        if not light > 2 * dark > 0:  # as when floats in 0..1 are cast to integers
            raise ValueError(f"flat images of {_DARK} and {_LIGHT} of white came back as {dark:g} and {light:g}")

    def _line(self, line: np.ndarray, sizes: Axis, axis: int) -> np.ndarray:
        """What becomes of stripes that follow `line` along an axis."""
        values = line * WHITE[self._dtype]
        values = (np.rint(values) if self._dtype == UINT8 else values).astype(self._dtype)
        image = np.empty((sizes.length_in, sizes.length_in, *self._channels), self._dtype)
        image[:] = np.multiply.outer(values[None] if axis else values[:, None], np.ones(self._channels, self._dtype))
        size = sizes.length_out, sizes.length_out
        result = np.atleast_3d(np.asarray(self._resize(image, size)))
        if result.ndim != 3 or result.shape[:2] != size:
            raise ValueError(f"asked for the size {size}, it returned the shape {result.shape}")
        return result[..., 0].take(sizes.length_out // 2, axis=1 - axis).astype(np.float64)
