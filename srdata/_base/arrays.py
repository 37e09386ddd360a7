"""What counts as an image in memory."""

import contextlib
import io
import os
import struct
import sys
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike

from srdata._base.errors import ImageError
from srdata._base.limits import MAX_CHANNELS
from srdata._base.notices import Notice

UINT8, UINT16, INT16, FLOAT32, FLOAT64 = map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64"))
# The value of white, for each dtype that an image may have.
WHITE: dict[np.dtype, float] = {UINT8: 255, UINT16: 65535, INT16: 32767, FLOAT32: 1, FLOAT64: 1}
WIDENED: dict[np.dtype, np.dtype] = {np.dtype("float16"): FLOAT32, np.dtype("int8"): INT16}  # values stay as they are

# Arrays as compiled code takes them, by dtype and number of axes.
Ints1 = Annotated[np.ndarray, np.int64, 1]
Ints2 = Annotated[np.ndarray, np.int64, 2]
Bytes1 = Annotated[np.ndarray, np.uint8, 1]
Bytes2 = Annotated[np.ndarray, np.uint8, 2]
Floats1 = Annotated[np.ndarray, np.float32, 1]
Floats2 = Annotated[np.ndarray, np.float32, 2]
Doubles1 = Annotated[np.ndarray, np.float64, 1]
Doubles2 = Annotated[np.ndarray, np.float64, 2]


def as_image(image: object, name: str = "image") -> np.ndarray:
    """Return an array or PIL image as an (H, W) or (H, W, C) array of a supported dtype, copying only if need be."""
    if type(image) is not np.ndarray:
        image = _to_array(image, name)
    if image.dtype not in WHITE:
        image = image.astype(image_dtype(image.dtype, name))
    check_shape(image.shape, name)
    return image


def as_image_with_mask(image: object, name: str = "image") -> np.ndarray:
    """As `as_image`, but a masked array stays one."""
    plain = as_image(image, name)
    return image.astype(plain.dtype, copy=False) if isinstance(image, np.ma.MaskedArray) else plain


def pil_declares_alpha(image: object) -> bool:
    """A PIL image says whether its last channel is alpha. An array cannot."""
    return type(image) is not np.ndarray and bool(getattr(image, "has_transparency_data", False))


def image_dtype(dtype: DTypeLike, name: str = "image") -> np.dtype:
    """The supported dtype, in this machine's byte order, that `dtype` stands for."""
    native = np.dtype(dtype).newbyteorder("=")
    if native in WIDENED:
        return WIDENED[native]
    if native not in WHITE:
        raise ImageError(f"{name} has dtype {native}. Convert it to uint8, uint16, int16, float32 or float64.")
    return native


def check_shape(shape: tuple[int, ...], name: str = "image") -> None:
    if len(shape) not in (2, 3):
        raise ImageError(f"{name} has shape {shape}. Pass one image at a time, as (H, W) or (H, W, C).")
    if min(shape) < 1:
        raise ImageError(f"{name} has shape {shape}, so it holds no pixels. Pass an image of at least 1x1.")
    if len(shape) == 3 and shape[2] > 4:
        if is_channels_first(shape):
            raise ImageError(
                f"{name} has shape {shape}, which looks channels-first. Pass (H, W, C): use np.moveaxis(image, 0, -1). "
                "If it really is so thin a strip, swap its first two axes."
            )
        if shape[2] > MAX_CHANNELS:
            raise ImageError(f"{name} has {shape[2]} channels, above the limit of {MAX_CHANNELS}. Pass (H, W, C).")


def is_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether a shape of three axes is plainly a (C, H, W) picture."""
    return shape[0] in (1, 3, 4) and shape[1] > 4 and shape[2] > 15


def looks_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether a shape is likelier (C, H, W) than (H, W, C). Some sensors have hundreds of bands, so it is no error."""
    if len(shape) != 3 or shape[2] <= 4:
        return False
    first, second, last = shape
    return last >= 16 and (second == last != first or 2 * first <= min(second, last))


def may_be_stack(shape: tuple[int, ...]) -> bool:
    """A cube is too often a patch of many bands to refuse it, and too often a volume to say nothing."""
    return looks_channels_first(shape) or (len(shape) == 3 and shape[0] == shape[1] == shape[2] >= 16)


def channels_first_notice(shape: tuple[int, ...]) -> Notice:
    return Notice(
        "The first axis looks like bands or slices, but is taken for the rows of",
        "For bands, give np.moveaxis(image, 0, -1). For slices, give image[..., None], which is a volume.",
        f"shape {shape}",
    )


def as_unsigned(image: np.ndarray) -> np.ndarray:
    """int16 as uint16 in the same order, and any other image as it is."""
    return image.view(UINT16) ^ np.uint16(0x8000) if image.dtype == INT16 else image


def as_signed(image: np.ndarray) -> np.ndarray:
    """The int16 that `as_unsigned` made this of."""
    return (image ^ np.uint16(0x8000)).view(INT16)


def _to_array(image: object, name: str) -> np.ndarray:
    pillow = sys.modules.get("PIL.Image")
    if pillow is not None and isinstance(image, pillow.Image):
        return stored_pixels(_as_its_file(image), name)
    if isinstance(image, (str, bytes, os.PathLike)):
        raise TypeError(f"{name} is the path {image!r:.200}, not pixels. Open it with srdata.read_image first.")
    if not hasattr(image, "__array__"):
        raise TypeError(f"{name} is of type {type(image).__name__}. Pass a NumPy array or a PIL image.")
    if type(image).__name__ == "SymbolicTensor":
        raise TypeError(f"{name} is a tensor in a TensorFlow graph, and has no pixels yet. Use srdata.tf.map_fn.")
    return np.asarray(image)


def _as_its_file(image: Any) -> Any:
    """A PIL image upright, and with inks turned into sRGB through their profile."""
    from PIL import ExifTags, ImageCms, ImageOps

    with contextlib.suppress(SyntaxError, struct.error):  # viewers ignore a garbled EXIF block
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile") or b""
    if image.mode == "CMYK" and profile[16:20] == b"CMYK":
        return ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    return image


def stored_pixels(image: Any, name: str = "image") -> np.ndarray:
    """Those of a PIL image, as gray or RGB with or without alpha."""
    # np.asarray alone would give palette indices as gray, and CMYK in the shape of RGBA.
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    elif image.mode in ("CMYK", "YCbCr", "HSV", "LAB", "RGBX"):
        image = image.convert("RGB")
    elif image.mode in ("1", "La", "RGBa"):
        image = image.convert({"1": "L", "La": "LA", "RGBa": "RGBA"}[image.mode])
    array = np.asarray(image)
    if image.mode == "I":  # how Pillow holds some 16-bit files
        dtype = UINT16 if array.min() >= 0 else INT16
        if array.min() < -32768 or array.max() > WHITE[dtype]:
            raise ImageError(f"{name} is a 32-bit PIL image with values beyond 0..65535. Scale it to floats in 0..1.")
        return array.astype(dtype)
    return array


def detail(image: np.ndarray, white: float, nodata: float | None = None) -> float:
    """What `skip_flat` measures: the mean absolute difference between neighbouring values, in 1/255 of white.

    The edge of no-data is no detail, so that empty ground counts as flat.
    """
    if nodata is not None:
        image = np.where(image == nodata, np.float32(np.nan), image)
    values = image if image.dtype.kind == "f" else image.astype(np.int32)
    steps = [np.abs(np.diff(values, axis=axis)) for axis in (0, 1)]
    steps = [each[each == each] for each in steps] if image.dtype.kind == "f" else steps  # NaN is no data
    total = sum(float(each.sum(dtype=np.float64)) for each in steps)
    return total / max(1, sum(each.size for each in steps)) * 255 / white
