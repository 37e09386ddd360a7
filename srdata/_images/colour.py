"""Colour arithmetic: from what files store to gray or RGB at full range, and between those two."""

from collections.abc import Callable

import imagecodecs
import numpy as np

from srdata._base.arrays import UINT8, UINT16, WHITE
from srdata._tables.colour import LUMA_FIXED_POINT

_LUMA = np.array(LUMA_FIXED_POINT) / 65536
_D50_WHITE = np.array([0.96422, 1.0, 0.82521])
_D50_XYZ_TO_LINEAR_SRGB = np.array(
    [[3.1338561, -1.6168667, -0.4906146], [-0.9787684, 1.9161415, 0.0334540], [0.0719453, -0.2289914, 1.4052427]]
)
_STRIP_VALUES = 2**16


def to_full_range(samples: np.ndarray, bits: int) -> np.ndarray:
    """Unsigned samples of 1 to 16 bits as uint8 or uint16, with their largest value as white."""
    if bits in (8, 16):
        return samples
    dtype = UINT8 if bits < 8 else UINT16
    levels = np.rint(np.linspace(0, WHITE[dtype], 2**bits)).astype(dtype)
    return levels[samples.astype(dtype, copy=False)]


def to_gray(rgb: np.ndarray) -> np.ndarray:
    return _per_pixel(rgb, lambda v: v[..., 0] * _LUMA[0] + v[..., 1] * _LUMA[1] + v[..., 2] * _LUMA[2])


def over_white(image: np.ndarray) -> np.ndarray:
    """Lay an image whose last band is alpha on white, since what lies under transparent pixels is arbitrary."""
    white = WHITE[image.dtype]
    return _per_pixel(image, lambda v: (v[..., :-1] * v[..., -1:] + white * (white - v[..., -1:])) / white)


def unpremultiply(image: np.ndarray, colours: int) -> np.ndarray:
    """Divide the alpha out of the colour bands that precede it."""

    def divide(values: np.ndarray) -> np.ndarray:
        colour, alpha = values[..., :colours], values[..., colours : colours + 1]
        np.divide(colour * WHITE[image.dtype], alpha, out=colour, where=alpha > 0)
        return values

    return _per_pixel(image, divide)


def cmyk_to_rgb(inks: np.ndarray, profile: bytes | None) -> np.ndarray:
    """sRGB through the file's ICC profile, or by the plain formula where it has none for CMYK."""
    if profile and profile[16:20] == b"CMYK":
        srgb = imagecodecs.cms_profile("srgb")
        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks), profile, srgb, colorspace="cmyk", outcolorspace="rgb"
        )
    white = WHITE[inks.dtype]
    return _per_pixel(inks, lambda v: (white - v[..., :3]) * (white - v[..., 3:]) / white)


def to_srgb(image: np.ndarray, profile: bytes) -> np.ndarray:
    """RGB values from their ICC profile's space into sRGB. Further bands, and other images, stay as they are."""
    if profile[16:20] != b"RGB " or image.ndim < 3 or image.shape[2] < 3 or image.dtype not in (UINT8, UINT16):
        return image
    colours = np.ascontiguousarray(image[..., :3])
    srgb = imagecodecs.cms_profile("srgb")
    converted = imagecodecs.cms_transform(colours, profile, srgb, colorspace="rgb", outcolorspace="rgb")
    return np.dstack([converted, image[..., 3:]])


def lab_to_rgb(lab: np.ndarray) -> np.ndarray:
    """sRGB from CIELAB as TIFF stores it: lightness over the whole range, then a and b in two's complement."""
    white = WHITE[lab.dtype]

    def convert(values: np.ndarray) -> np.ndarray:
        ab = (values[..., 1:] * 256 / (white + 1) + 128) % 256 - 128
        y = (values[..., 0] * 100 / white + 16) / 116
        roots = np.stack([y + ab[..., 0] / 500, y, y - ab[..., 1] / 200], axis=-1)
        xyz = _D50_WHITE * np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841)
        linear = (xyz[..., None, :] * _D50_XYZ_TO_LINEAR_SRGB).sum(axis=-1).clip(0, 1)
        return white * np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)

    return _per_pixel(lab, convert)


def _per_pixel(image: np.ndarray, formula: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a formula in float64 and round back to the image's dtype, in strips so that it takes little memory."""
    rows = max(1, _STRIP_VALUES // image[0].size)
    strips = []
    for top in range(0, len(image), rows):
        values = formula(image[top : top + rows].astype(np.float64))
        if image.dtype.kind != "f":
            values = np.floor(values + 0.5).clip(np.iinfo(image.dtype).min, WHITE[image.dtype])
        strips.append(values.astype(image.dtype))
    return np.concatenate(strips)
