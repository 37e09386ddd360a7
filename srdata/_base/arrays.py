"""What counts as an image in memory."""

import os
import sys
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.limits import MAX_CHANNELS

UINT8, UINT16, FLOAT32, FLOAT64 = (np.dtype(name) for name in ("uint8", "uint16", "float32", "float64"))
# The value of white, for each dtype that an image may have.
WHITE: dict[np.dtype, float] = {UINT8: 255, UINT16: 65535, FLOAT32: 1, FLOAT64: 1}


def as_image(image: Any, name: str = "image") -> np.ndarray:
    """Return an array or PIL image as an (H, W) or (H, W, C) array of a supported dtype, copying only if need be."""
    if type(image) is not np.ndarray:
        image = _to_array(image, name)
    if image.dtype not in WHITE:
        image = image.astype(image_dtype(image.dtype, name))
    check_shape(image.shape, name)
    return image


def image_dtype(dtype: Any, name: str = "image") -> np.dtype:
    """The supported dtype, in this machine's byte order, that `dtype` stands for."""
    native = np.dtype(dtype).newbyteorder("=")
    if native not in WHITE:
        raise ImageError(
            f"{name} has dtype {native}. Convert it to uint8, uint16, or float32 or float64 with values in 0..1."
        )
    return native


def check_shape(shape: tuple[int, ...], name: str = "image") -> None:
    if len(shape) not in (2, 3):
        raise ImageError(f"{name} has shape {shape}. Pass one image at a time, as (H, W) or (H, W, C).")
    if min(shape) < 1:
        raise ImageError(f"{name} has shape {shape}, so it holds no pixels. Pass an image of at least 1x1.")
    if len(shape) == 3 and shape[2] > 4:
        if shape[0] in (1, 3, 4) and shape[1] > 4 and shape[2] > 15:
            raise ImageError(
                f"{name} has shape {shape}, which looks channels-first. Pass (H, W, C): use np.moveaxis(image, 0, -1). "
                "If it really is so thin a strip, swap its first two axes."
            )
        if shape[2] > MAX_CHANNELS:
            raise ImageError(f"{name} has {shape[2]} channels, above the limit of {MAX_CHANNELS}. Pass (H, W, C).")


def _to_array(image: Any, name: str) -> np.ndarray:
    pillow = sys.modules.get("PIL.Image")
    if pillow is not None and isinstance(image, pillow.Image):
        return _from_pillow(image, name)
    if isinstance(image, (str, bytes, os.PathLike)):
        raise TypeError(f"{name} is the path {image!r:.200}, not pixels. Open it with srdata.read_image first.")
    if not hasattr(image, "__array__"):
        raise TypeError(f"{name} is of type {type(image).__name__}. Pass a NumPy array or a PIL image.")
    return np.asarray(image)


def _from_pillow(image: Any, name: str) -> np.ndarray:
    # np.asarray alone would give palette indices as gray, and CMYK in the shape of RGBA.
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    elif image.mode in ("CMYK", "YCbCr", "HSV", "LAB", "RGBX"):
        image = image.convert("RGB")
    elif image.mode in ("1", "La", "RGBa"):
        image = image.convert({"1": "L", "La": "LA", "RGBa": "RGBA"}[image.mode])
    array = np.asarray(image)
    if image.mode == "I":  # how Pillow holds some 16-bit files
        if array.min() < 0 or array.max() > 65535:
            raise ImageError(f"{name} is a 32-bit PIL image with values beyond 0..65535. Scale it to floats in 0..1.")
        return array.astype(np.uint16)
    return array
