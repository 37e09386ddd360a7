"""The numbers of a camera, after Brooks et al., "Unprocessing Images for Learned Raw Denoising" (CVPR 2019)."""

import functools
from collections.abc import Sequence

import numpy as np

PATTERNS = ("RGGB", "GRBG", "GBRG", "BGGR")
CURVE_STEPS = 4096

_XYZ_TO_CAMERAS = (
    ((1.0234, -0.2969, -0.2266), (-0.5625, 1.6328, -0.0469), (-0.0703, 0.2188, 0.6406)),
    ((0.4913, -0.0541, -0.0202), (-0.6130, 1.3513, 0.2906), (-0.1564, 0.2151, 0.7183)),
    ((0.8380, -0.2630, -0.0639), (-0.2887, 1.0725, 0.2496), (-0.0627, 0.1427, 0.5438)),
    ((0.6596, -0.2079, -0.0562), (-0.4782, 1.3016, 0.1933), (-0.0970, 0.1581, 0.5181)),
)
_SRGB_TO_XYZ = (0.4124564, 0.3575761, 0.1804375), (0.2126729, 0.7151522, 0.0721750), (0.0193339, 0.1191920, 0.9503041)
_SRGB_TO_CAMERAS = np.array(_XYZ_TO_CAMERAS) @ np.array(_SRGB_TO_XYZ)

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


def to_camera(weights: Sequence[float]) -> tuple[tuple[float, ...], ...]:
    """From linear sRGB to a blend of the four cameras, with white kept. Rounding hides the last bits of BLAS."""
    rows = np.tensordot(weights, _SRGB_TO_CAMERAS, 1)
    return tuple(map(tuple, (rows / rows.sum(1, keepdims=True)).round(5).tolist()))


@functools.cache
def curves() -> tuple[np.ndarray, np.ndarray]:
    """To linear light, and back through sRGB's gamma and the tone curve 3x² − 2x³."""
    x = np.linspace(0, 1, CURVE_STEPS + 1)[None]
    flat = (0.5 - np.sin(np.arcsin(1 - 2 * x) / 3)).round(12)
    linear = np.where(flat <= 0.04045, flat / 12.92, ((flat + 0.055) / 1.055) ** 2.4)
    coded = np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055)
    return linear.astype(np.float32), (coded * coded * (3 - 2 * coded)).astype(np.float32)


@functools.lru_cache(maxsize=64)
def demosaicing(pattern: str, method: str, channels: int) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Where each channel is measured, as (2, 2, channels); and each filter of the mosaic, with where it fills in."""
    here = np.array([[colour == each for each in "RGB"] for colour in pattern]).reshape(2, 2, 3)
    beside, above, diagonal = here[:, ::-1], here[::-1], here[::-1, ::-1]
    places = beside & above, beside & ~above, above & ~beside, diagonal & ~here
    green, across, corners = (
        np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect") / 8
        for quarter in DEMOSAICS[method]
    )
    kernels = (np.array(kernel, np.float32, order="C") for kernel in (green, across, across.T, corners))
    others = (0, 0), (0, 0), (0, channels - 3)  # these are measured everywhere
    filters = [(kernel, np.pad(place, others)) for kernel, place in zip(kernels, places, strict=True)]
    return np.pad(here, others, constant_values=True), filters


def row_noise(key: int, rows: int) -> np.ndarray:
    """Nearly normal values of deviation 1, each the sum of a hash's eight bytes, and so the same on every machine."""
    bits = np.arange(1, rows + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # as in `derive`
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits.view(np.uint8).reshape(rows, 8).sum(1) - 1020.0) / np.sqrt(8 * (256**2 - 1) / 12)
