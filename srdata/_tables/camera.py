"""The numbers of a camera, after Brooks et al., "Unprocessing Images for Learned Raw Denoising" (CVPR 2019)."""

import math

import numpy as np

from srdata._base.arrays import Floats2
from srdata._base.rng import derive
from srdata._jit.linking import tabulated

PATTERNS = ("RGGB", "GRBG", "GBRG", "BGGR")
CURVE_STEPS = 4096

_XYZ_TO_CAMERAS = (
    ((1.0234, -0.2969, -0.2266), (-0.5625, 1.6328, -0.0469), (-0.0703, 0.2188, 0.6406)),
    ((0.4913, -0.0541, -0.0202), (-0.6130, 1.3513, 0.2906), (-0.1564, 0.2151, 0.7183)),
    ((0.8380, -0.2630, -0.0639), (-0.2887, 1.0725, 0.2496), (-0.0627, 0.1427, 0.5438)),
    ((0.6596, -0.2079, -0.0562), (-0.4782, 1.3016, 0.1933), (-0.0970, 0.1581, 0.5181)),
)
_SRGB_TO_XYZ = (0.4124564, 0.3575761, 0.1804375), (0.2126729, 0.7151522, 0.0721750), (0.0193339, 0.1191920, 0.9503041)
_SRGB_TO_CAMERAS = (np.array(_XYZ_TO_CAMERAS) @ np.array(_SRGB_TO_XYZ)).tolist()

# The lower right quarter of each filter, in eighths: for green; for a colour that lies beside the pixel; and for one
# that lies on its diagonals. The first set is that of Malvar, He and Cutler (ICASSP 2004).
DEMOSAICS: dict[str, tuple[list[list[float]], ...]] = {
    "malvar": (
        [[4, 2, -1], [2, 0, 0], [-1, 0, 0]],
        [[5, 4, -1], [0, -1, 0], [0.5, 0, 0]],
        [[6, 0, -1.5], [0, 2, 0], [-1.5, 0, 0]],
    ),
    "bilinear": ([[0, 2], [2, 0]], [[0, 4]], [[0, 0], [0, 2]]),
}


def to_camera(weights: tuple[float, ...]) -> tuple[tuple[float, ...], ...]:
    """From linear sRGB to a blend of the four cameras, with white kept, to five places."""
    rows = tuple(
        tuple(sum(weights[n] * _SRGB_TO_CAMERAS[n][y][x] for n in range(4)) for x in range(3)) for y in range(3)
    )
    return tuple(tuple(round(value / sum(row) * 1e5) / 1e5 for value in row) for row in rows)


@tabulated
def curves() -> tuple[Floats2, Floats2]:
    """To linear light, and back through sRGB's gamma and the tone curve 3x² − 2x³."""
    x = np.linspace(0, 1, CURVE_STEPS + 1)[None]
    flat = (0.5 - np.sin(np.arcsin(1 - 2 * x) / 3)).round(12)
    linear = np.where(flat <= 0.04045, flat / 12.92, ((flat + 0.055) / 1.055) ** 2.4)
    coded = np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055)
    return linear.astype(np.float32), (coded * coded * (3 - 2 * coded)).astype(np.float32)


@tabulated
def highlights() -> Floats2:
    """How much of a sensor's gain is left undone, for the mean of a pixel's linear colours."""
    return ((np.linspace(0, 1, CURVE_STEPS + 1)[None] - 0.9).clip(0) ** 2 * 100).astype(np.float32)


@tabulated
def channels_of(pattern: str) -> int:
    """The channel of each place in a 2 × 2 block, in two bits each."""
    return sum("RGB".index(colour) << 2 * place for place, colour in enumerate(pattern))


@tabulated
def demosaicing(pattern: str, method: str, channels: int) -> tuple[Floats2, list[tuple[Floats2, Floats2]]]:
    """Where each channel is measured, in two rows of two pixels; and each filter, with where it fills in."""
    here = np.array([[colour == each for each in "RGB"] for colour in pattern]).reshape(2, 2, 3)
    beside, above, diagonal = here[:, ::-1], here[::-1], here[::-1, ::-1]
    places = beside & above, beside & ~above, above & ~beside, diagonal & ~here
    green, across, corners = (
        np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect") / 8
        for quarter in DEMOSAICS[method]
    )
    kernels = (np.array(kernel, np.float32, order="C") for kernel in (green, across, across.T, corners))
    others = (0, 0), (0, 0), (0, channels - 3)  # these are measured everywhere
    masks = [np.pad(place, others) for place in places] + [np.pad(here, others, constant_values=True)]
    *filled, measured = (mask.reshape(2, -1).astype(np.float32) for mask in masks)
    return measured, list(zip(kernels, filled, strict=True))


def row_noise(key: int, row: int) -> float:
    """A nearly normal value of deviation 1. It is the sum of a hash's eight bytes, and so the same on every machine."""
    bits = derive(key, row)
    return (sum((bits >> shift) & 255 for shift in range(0, 64, 8)) - 1020.0) / math.sqrt(8 * (256**2 - 1) / 12)
