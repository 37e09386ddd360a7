"""Slow, plain float64 definitions to hold the fast kernels against. They share no code with srdata."""

import math

import numpy as np


def _cubic(t, a=-0.5):
    return np.select([t < 1, t < 2], [(a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t**3 - 5 * t**2 + 8 * t - 4)])


def _mitchell(t):
    return np.select([t < 1, t < 2], [7 * t**3 - 12 * t**2 + 16 / 3, -7 / 3 * t**3 + 12 * t**2 - 20 * t + 32 / 3]) / 6


CURVES = {
    "bilinear": lambda t: np.maximum(1 - t, 0),
    "hamming": lambda t: np.sinc(t) * (0.54 + 0.46 * np.cos(np.pi * t)) * (t < 1),
    "bicubic": _cubic,
    "mitchell": _mitchell,
    "gaussian": lambda t: np.exp(-2 * t**2) * (t < 1.5),
    **{f"lanczos{r}": lambda t, r=r: np.sinc(t) * np.sinc(t / r) * (t < r) for r in (2, 3, 4, 5)},
}
KERNELS = ("nearest", "box", "area", *CURVES)
PADDING = {"symmetric": "symmetric", "mirror": "reflect", "replicate": "edge", "renormalize": "constant"}


def weights(n, m, kernel="bicubic", antialias=True, border="symmetric"):
    """The m × n matrix of a resize on the centre grid."""
    margin = 6 * math.ceil(max(n / m, 1))
    j, i = np.arange(-margin, n + margin), np.arange(m)[:, None]
    offset = (2 * j + 1) * m - (2 * i + 1) * n  # in 1/(2m) of a pixel
    distance = offset / (2 * (max(n, m) if antialias and kernel != "nearest" else m))
    if kernel == "area":
        matrix = np.maximum(np.minimum((j + 1) * m, (i + 1) * n) - np.maximum(j * m, i * n), 0)
    elif kernel in ("nearest", "box"):
        matrix = (distance > -0.5) & (distance <= 0.5)
    else:
        matrix = CURVES[kernel](np.abs(distance))
    matrix = matrix @ np.pad(np.eye(n), ((margin, margin), (0, 0)), PADDING[border])
    return matrix / matrix.sum(axis=1, keepdims=True)


def resize(image, size, rounding="each", **options):
    """MATLAB's order of passes and rounding."""
    top = np.iinfo(image.dtype).max if image.dtype.kind == "u" else None
    values = image.astype(np.float64)
    for turn, axis in enumerate(sorted((0, 1), key=lambda axis: size[axis] / image.shape[axis])):
        values = np.moveaxis(
            np.tensordot(weights(image.shape[axis], size[axis], **options), values, (1, axis)), 0, axis
        )
        if top and (rounding == "each" or turn == 1):
            values = np.clip(np.floor(values + 0.5 + 1e-9), 0, top)
    return values


def convolve(image, kernel, border="mirror"):
    """True convolution of (H, W, C) with a kernel of odd sides."""
    (tall, wide), (height, width) = kernel.shape, image.shape[:2]
    padded = np.pad(image.astype(np.float64), ((tall // 2,) * 2, (wide // 2,) * 2, (0, 0)), PADDING[border])
    return sum(weight * padded[y : y + height, x : x + width] for (y, x), weight in np.ndenumerate(kernel[::-1, ::-1]))


def noise_image(shape, dtype=np.uint8, seed=0):
    values = np.random.default_rng(seed).random(shape)
    return (values * (np.iinfo(dtype).max + 1) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def textured_image(shape, dtype=np.uint8, seed=0):
    """Waves, edges and some noise, from black to white."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)[:2]
    along, across, phase = rng.uniform(-0.3, 0.3, (3, *shape[2:]))
    values = 0.5 + 0.4 * np.sin(y * along + x * across + 20 * phase) + 0.2 * np.sign(np.sin(x / 5) * np.sin(y / 7))
    values = np.clip(values + rng.normal(0, 0.03, shape), 0, 1)
    return (np.rint(values * np.iinfo(dtype).max) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def ramps(height, width):
    """A float image whose two channels hold each pixel's own y and x, over `RAMP_SCALE`."""
    return ((np.indices((height, width)).transpose(1, 2, 0) + 0.5) / RAMP_SCALE + 0.25).astype(np.float32)


RAMP_SCALE = 2048
