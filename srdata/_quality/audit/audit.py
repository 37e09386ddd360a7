"""`srdata.audit`."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from srdata._quality.audit.probing import Probe
from srdata._quality.resizers import grid_shift, resize_call
from srdata._registration.measure import signed
from srdata._registration.planes import positions
from srdata._tables import conventions
from srdata._tables.borders import BORDERS
from srdata._tables.kernels import RADIUS
from srdata._tables.periodic import table_of
from srdata._tables.resample import axis_taps

_SCALE = 4
_MAIN = conventions.Axis(256, 256 // _SCALE)
# At a whole scale many resizers give the same weights. These sizes, which have no ties, tell them apart.
_OTHERS = conventions.Axis(61, 23), conventions.Axis(17, 41)
_EDGE = 6  # output pixels of the main probe that a border rule can reach
_SAME_WEIGHT = 2e-3  # above float32 coordinates and tabulated kernels, below any two kernels' difference
_NO_SHIFT, _NO_DRIFT = 0.05, 0.15  # what 8-bit rounding can feign

Weights = dict[conventions.Axis, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Audit:
    """This says how a resizer shrinks 256 pixels to 64. Shift and drift are as for `measure_shift`."""

    grid: str  # center, origin, corners or other
    dy: float
    dx: float
    drift_y: float
    drift_x: float
    flip_symmetric: bool  # whether resizing a mirrored image gives the mirrored result
    antialias: bool  # whether every input pixel counts about equally
    border: str | None  # one of resize's, or zero; None if no sample reaches past the edge
    kernel: str  # the nearest that `srdata.resize` has
    options: dict[str, Any]  # the arguments of `srdata.resize` that come nearest
    error: float  # the largest difference between their weights and the resizer's

    @property
    def aligned(self) -> bool:
        """Whether the picture stays in place."""
        return _is_at(self.dy, self.drift_y, 0, 0) and _is_at(self.dx, self.drift_x, 0, 0)

    def __str__(self) -> str:
        likeness = "Same as" if self.error <= _SAME_WEIGHT else f"Nearest, with weights off by {self.error:.2g}, is"
        return (
            f"{'Aligned' if self.aligned else 'NOT ALIGNED'} at scale {_SCALE}: shift y {signed(self.dy)}, "
            f"x {signed(self.dx)}; drift y {signed(self.drift_y)}, x {signed(self.drift_x)} HR px\n"
            f"Grid: {self.grid}. Flip symmetry: {'yes' if self.flip_symmetric else 'no'}. "
            f"Antialiasing: {'yes' if self.antialias else 'no'}. Border: {self.border or 'not reached'}.\n"
            f"{likeness} {resize_call('image', 'size', **self.options)}"
        )


def audit(resize_fn: Callable[[np.ndarray, tuple[int, int]], Any]) -> Audit:
    """Find out what `resize_fn(image, (height, width))` does, by calling it on some hundreds of small images.

    It is given float32 in 0..1, or uint8 if it does not take that, as (H, W, 3) or else (H, W).

    >>> audit(lambda image, size: image[::4, ::4]).dx
    -1.5
    """
    probe = Probe(resize_fn, _MAIN)
    vertical, horizontal = (probe.weights(_MAIN, axis) for axis in (0, 1))
    weights = {_MAIN: horizontal} | {sizes: probe.weights(sizes, 1) for sizes in _OTHERS if probe.accepts(sizes)}
    options, border = _nearest(weights)
    method = conventions.resolve(**options)
    error = max(float(np.abs(found - _matrix(sizes, method)).max()) for sizes, found in weights.items())
    (dy, drift_y), (dx, drift_x) = (_displacement(found, method) for found in (vertical, horizontal))
    use = horizontal[:, _EDGE * _SCALE : -_EDGE * _SCALE].sum(axis=0)
    return Audit(
        grid=method.grid if error <= _SAME_WEIGHT else _grid(dx, drift_x),
        dy=dy,
        dx=dx,
        drift_y=drift_y,
        drift_x=drift_x,
        flip_symmetric=all(_same(found, found[::-1, ::-1]) for found in (vertical, *weights.values())),
        antialias=bool(np.quantile(use, 0.1) > use.mean() / 2),
        border=border,
        kernel=method.kernel,
        options=options,
        error=error,
    )


def _nearest(weights: Weights) -> tuple[dict[str, Any], str | None]:
    """The fewest options of `resize` that come nearest to these weights, and the border rule."""

    def misfit(options: dict[str, Any], trim: float) -> float:
        method = conventions.resolve(**options)
        total = 0.0
        for sizes, found in weights.items():
            skip = int(len(found) * trim)
            difference = np.abs(found - _matrix(sizes, method))[skip : len(found) - skip]
            total += float((difference[difference > _SAME_WEIGHT] ** 2).sum())
        return total

    # The middle rows give the kernel, and the outer ones then the border. A library's own border breaks a tie.
    inner = min(_candidates(), key=lambda options: (misfit(options, 1 / 3), misfit(options, 0) > 0, len(options)))
    bordered = [inner, *(inner | {"border": border} for border in BORDERS)]
    misfits = [misfit(options, 0) for options in bordered]
    best = bordered[int(np.argmin(misfits))]
    if any(found[0].sum() < 0.97 * found[len(found) // 2].sum() for found in weights.values()):
        return best, "zero"
    return best, conventions.resolve(**best).border if max(misfits) > min(misfits) else None


def _candidates() -> Iterator[dict[str, Any]]:
    """Each method with its library's border, by the fewest options that name it."""
    methods: dict[conventions.Method, dict[str, Any]] = {}
    for grid, antialias, like, kernel in itertools.product(
        (None, *conventions.GRIDS), (None, True, False), conventions.LIBRARIES, RADIUS
    ):
        options: dict[str, Any] = {"kernel": kernel, "like": like, "antialias": antialias, "grid": grid}
        given = {name: value for name, value in options.items() if value is not None}
        methods.setdefault(conventions.resolve(**given), given)
    return iter(methods.values())


def _matrix(sizes: conventions.Axis, method: conventions.Method) -> np.ndarray:
    indices, weights = table_of(axis_taps(sizes, method))
    matrix = np.zeros((sizes.length_out, sizes.length_in))
    np.add.at(matrix, (np.arange(sizes.length_out)[:, None], indices), weights)
    return matrix


def _displacement(weights: np.ndarray, nearest: conventions.Method) -> tuple[float, float]:
    """Shift and drift: exact for a known method, and otherwise from a line through the rows' centroids."""
    if _same(weights[_EDGE:-_EDGE], _matrix(_MAIN, nearest)[_EDGE:-_EDGE]):
        exact = grid_shift((_MAIN.length_in,) * 2, (_MAIN.length_out,) * 2, nearest)
        return exact.dx, exact.drift_x
    ideal = positions(_MAIN.length_out, _SCALE)[_EDGE:-_EDGE]
    # Most weights are only rounding noise, which far from the kernel would move the centroid.
    inner = np.where(np.abs(weights) > 7 * np.median(np.abs(weights)), weights, 0)[_EDGE:-_EDGE]
    centroids = inner @ np.arange(_MAIN.length_in) / inner.sum(axis=1)
    drift, shift = np.polyfit((ideal + 0.5) / _MAIN.length_in - 0.5, centroids - ideal, 1)
    return float(shift), float(drift)


def _grid(shift: float, drift: float) -> str:
    grids = {"center": (0, 0), "origin": (-(_SCALE - 1) / 2, 0), "corners": (0, _SCALE - 1)}
    return next((grid for grid, expected in grids.items() if _is_at(shift, drift, *expected)), "other")


def _is_at(shift: float, drift: float, expected_shift: float, expected_drift: float) -> bool:
    return abs(shift - expected_shift) <= _NO_SHIFT and abs(drift - expected_drift) <= _NO_DRIFT


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() <= _SAME_WEIGHT)
