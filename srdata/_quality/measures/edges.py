"""How wide a picture's sharpest edges are, and how far they overshoot. Both depend little on what the picture shows."""

from typing import NamedTuple

import numpy as np

_CELL = 6  # pixels. Each cell offers its steepest point, and the steepest third of the cells is looked at
_MOST_EDGES = 900
_LEAST_EDGES = 12
_LEAST_CONTRAST = 8  # levels of 255
_RADIUS = 3.2
_DOWN, _ACROSS = (np.argwhere(np.hypot(*np.mgrid[-3:4, -3:4]) <= _RADIUS) - 3).T
_STEEPNESS = 0.85  # with which tanh stands for the profile of a step under a Gaussian blur
_ROUNDS = 5
_LEAST_MISFIT = 0.03  # as a share of the contrast. No edge counts for more by being cleaner still
_SHARPEST = np.linspace(0.08, 0.35, 10)  # quantiles. Softer edges are shadows or out of focus, and sharper ones chance
_MIDDLE = np.linspace(0.3, 0.6, 10)
_NARROWING = 0.2  # pixels of width that a unit of overshoot hides


class Edges(NamedTuple):
    width: float  # about the sigma of a Gaussian, in pixels
    overshoot: float  # how far the values turn back on both sides, as a share of the step
    stretch: float  # by what share edges are wider in the softest direction than on average


class _Steps(NamedTuple):
    """A row for each edge."""

    widths: np.ndarray
    contrasts: np.ndarray
    misfits: np.ndarray
    overshoots: np.ndarray
    offsets: np.ndarray
    angles: np.ndarray


def measure_edges(luma: np.ndarray) -> Edges | None:
    """Of float luma with white at 255. None if it has too few edges that stand out from its noise."""
    if min(luma.shape) < 4 * _CELL:
        return None
    steps = _fit_steps(*_steepest_windows(luma))
    is_edge = (np.abs(steps.offsets) < 1.2) & (steps.contrasts > np.maximum(_LEAST_CONTRAST, 2 * steps.misfits))
    if np.sum(is_edge & (steps.contrasts > 4 * steps.misfits)) < _LEAST_EDGES:
        return None
    widths, contrasts, misfits, overshoots, _, angles = (column[is_edge] for column in steps)
    cleanness = 1 / np.hypot(misfits / contrasts, _LEAST_MISFIT)
    widths = widths + _NARROWING * overshoots
    width = _mean_of_quantiles(widths, contrasts * cleanness, _SHARPEST)
    overshoot = _mean_of_quantiles(overshoots, contrasts * cleanness**2, _MIDDLE)
    return Edges(width, overshoot, _stretch(widths, angles, cleanness))


def _stretch(widths: np.ndarray, angles: np.ndarray, weights: np.ndarray) -> float:
    """From the sharpest edges near each of four directions."""
    nearness = np.cos(angles - np.pi / 4 * np.arange(4)[:, None]) ** 8 + 1e-3
    by_direction = np.array([_mean_of_quantiles(widths, weights * near, _SHARPEST) for near in nearness])
    return float(np.hypot(*(by_direction[:2] - by_direction[2:])) / (2 * by_direction.mean()))


def _mean_of_quantiles(values: np.ndarray, weights: np.ndarray, quantiles: np.ndarray) -> float:
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    return float(np.interp(quantiles * ends[-1], ends - weights[order] / 2, values[order]).mean())


def _steepest_windows(luma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels around some steep points, and the angle of the slope at each."""
    smooth = luma[:-2] + 2 * luma[1:-1] + luma[2:]
    smooth = smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]
    down = smooth[3:-1, 2:-2] - smooth[1:-3, 2:-2]  # both begin three pixels into the picture
    across = smooth[2:-2, 3:-1] - smooth[2:-2, 1:-3]
    rows, columns = (side // _CELL for side in down.shape)
    slopes = (down**2 + across**2)[: rows * _CELL, : columns * _CELL]
    cells = slopes.reshape(rows, _CELL, columns, _CELL).swapaxes(1, 2).reshape(rows * columns, -1)
    steepest = np.argsort(-cells.max(axis=1))[: len(cells) // 3]
    chosen = steepest[np.linspace(0, len(steepest) - 1, min(len(steepest), _MOST_EDGES)).astype(int)]
    y, x = _CELL * np.array(np.divmod(chosen, columns)) + np.divmod(cells[chosen].argmax(axis=1), _CELL)
    return luma[y[:, None] + 3 + _DOWN, x[:, None] + 3 + _ACROSS], np.arctan2(down[y, x], across[y, x])


def _fit_steps(windows: np.ndarray, angles: np.ndarray) -> _Steps:
    """Fit a straight, blurred step to each window, by Gauss-Newton in its angle, offset and width."""
    down = _DOWN.astype(np.float32)
    across = _ACROSS.astype(np.float32)
    windows = windows - windows.mean(axis=1, keepdims=True)
    angles = angles[:, None]
    offsets = np.zeros_like(angles)
    widths = np.full_like(angles, 0.8)
    for turn in range(_ROUNDS + 1):
        cos = np.cos(angles)
        sin = np.sin(angles)
        distances = cos * across + sin * down - offsets
        profiles = np.tanh(_STEEPNESS * distances / widths)
        slopes = _STEEPNESS * (1 - profiles**2) / widths
        profiles -= profiles.mean(axis=1, keepdims=True)
        heights = np.sum(profiles * windows, 1, keepdims=True) / (np.sum(profiles**2, 1, keepdims=True) + 1e-6)
        residuals = windows - heights * profiles
        divisors = np.maximum(heights, 1)
        if turn < _ROUNDS:
            derivatives = [profiles, slopes * (cos * down - sin * across), -slopes, -slopes * distances]
            changes = (_regress(derivatives, residuals) / divisors).clip(-0.5, 0.5)
            angles = angles + changes[:, 1:2]
            offsets = (offsets + changes[:, 2:3]).clip(-2, 2)
            widths = (widths * np.exp(changes[:, 3:])).clip(0.16, 4.5)
    ramps = _regress([profiles, slopes * distances, distances / _RADIUS], windows) / divisors
    return _Steps(widths[:, 0], 2 * heights[:, 0], residuals.std(axis=1), -ramps[:, 2], offsets[:, 0], angles[:, 0])


def _regress(shapes: list[np.ndarray], windows: np.ndarray) -> np.ndarray:
    """How much of each shape is in each window, beside a constant."""
    design = np.stack(shapes, axis=1)
    design -= design.mean(axis=2, keepdims=True)
    products = design @ design.swapaxes(1, 2) + 3e-3 * np.eye(len(shapes), dtype=np.float32)
    return np.linalg.solve(products, design @ windows[..., None])[..., 0]
