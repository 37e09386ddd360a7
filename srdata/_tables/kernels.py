"""The resampling kernels, as functions of the signed distance from the sample position."""

import numpy as np

# Half of each kernel's support, in source pixels before widening. `nearest` and `area` are rules, not curves.
RADIUS = {
    "nearest": 0.5,
    "point": 1.0,
    "box": 0.5,
    "area": 0.5,
    "bilinear": 1.0,
    "hamming": 1.0,
    "hermite": 1.0,
    "bicubic": 2.0,
    "mitchell": 2.0,
    "bspline": 2.0,
    "spline36": 3.0,
    "gaussian": 1.5,
    "lanczos2": 2.0,
    "lanczos3": 3.0,
    "lanczos4": 4.0,
    "lanczos5": 5.0,
}
FOURIER = "fourier"  # it has no radius, but reads the whole axis
KERNELS = (*RADIUS, FOURIER)

# Single precision, as in Pillow: it decides the last of Pillow's 22 weight bits.
_HAMMING = float(np.float32(0.54)), float(np.float32(0.46))
# Dersch's kernel: the natural cubic spline through six pixels. A row for each whole distance, from the cubic term down.
_SPLINE36 = np.array([[247, -453, -3, 209], [-114, 270, -156, 0], [19, -45, 26, 0]]) / 209


def evaluate(kernel: str, distance: np.ndarray, cubic: float = -0.5) -> np.ndarray:
    """The kernel's unnormalised weights. `cubic` is the parameter of Keys' bicubic."""
    if kernel == "box":
        return ((distance > -0.5) & (distance <= 0.5)).astype(np.float64)
    t = np.abs(distance)
    if kernel == "bilinear":
        curve = 1 - t
    elif kernel == "bicubic":
        curve = np.where(t < 1, ((cubic + 2) * t - (cubic + 3)) * t * t + 1, (((t - 5) * t + 8) * t - 4) * cubic)
    elif kernel == "mitchell":
        curve = np.where(t < 1, (21 * t - 36) * t * t + 16, ((36 - 7 * t) * t - 60) * t + 32) / 18
    elif kernel == "point":  # the nearest pixel, and the mean of two that are equally near, so that nothing moves
        curve = (1 + np.sign(0.5 - t)) / 2
    elif kernel == "hermite":
        curve = (2 * t - 3) * t * t + 1
    elif kernel == "bspline":
        curve = np.where(t < 1, (3 * t - 6) * t * t + 4, (2 - t) ** 3) / 6
    elif kernel == "spline36":
        a, b, c, d = np.moveaxis(_SPLINE36[np.minimum(t, 2).astype(int)], -1, 0)
        curve = ((a * (t % 1) + b) * (t % 1) + c) * (t % 1) + d
    elif kernel == "gaussian":
        curve = np.exp(-2 * t * t)
    elif kernel == "hamming":
        curve = _sinc(t) * (_HAMMING[0] + _HAMMING[1] * np.cos(np.pi * t))
    else:
        curve = _sinc(t) * _sinc(t / RADIUS[kernel])
    return np.where(t < RADIUS[kernel], curve, 0.0)


def _sinc(t: np.ndarray) -> np.ndarray:
    # Exact zeros at whole distances let a resize to the same size change nothing.
    return np.where(t == np.floor(t), t == 0, np.sinc(t))
