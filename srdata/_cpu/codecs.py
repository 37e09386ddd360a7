"""Round trips through codecs, and through users' functions."""

import numpy as np

from srdata._base.arrays import FLOAT32, UINT8
from srdata._base.errors import ImageError
from srdata._cpu import jpeg, video
from srdata._cpu.pointwise import quantize
from srdata._plan.ops import Call, Codec, Jpeg, VideoCodec
from srdata._plan.pixels import PixelFormat
from srdata._tables.colour import has_colour

_MAX_WEBP_SIDE = 16383


def round_trip(image: np.ndarray, op: Codec, pixels: PixelFormat) -> np.ndarray:
    if image.dtype == UINT8 and pixels.white == 255:
        coarse = image
    else:
        image = image.astype(FLOAT32, copy=False)
        coarse = quantize(image, pixels.white, 255, 255, UINT8)
    colour = [coarse[..., :3]] if has_colour(pixels.channels) else []
    planes = colour + [coarse[..., channel, None] for channel in range(3 * len(colour), pixels.channels)]
    coded = [_code(plane, op) for plane in planes]
    result = coded[0] if len(coded) == 1 else np.dstack(coded)
    if pixels.white == 255 and not op.keep_depth:
        return result if pixels.is_integer else result.astype(pixels.dtype)
    level = np.float32(pixels.white / 255)
    if not op.keep_depth:
        return result * level
    return np.clip(np.clip(image, 0, pixels.white) + (result.astype(FLOAT32) - coarse) * level, 0, pixels.white)


def _code(image: np.ndarray, op: Codec) -> np.ndarray:
    if isinstance(op, Jpeg):
        return jpeg.round_trip(image, op.quality, op.subsampled)
    if isinstance(op, VideoCodec):
        return video.round_trip(image.reshape(op.frames, -1, *image.shape[1:]), op).reshape(image.shape)
    import imagecodecs

    height, width, channels = image.shape
    if max(height, width) > _MAX_WEBP_SIDE:
        raise ImageError(
            f"WebP got {height}x{width} pixels, and takes at most {_MAX_WEBP_SIDE} a side. Crop before it."
        )
    decoded = imagecodecs.webp_decode(
        imagecodecs.webp_encode(image.repeat(3 // channels, 2), op.quality, lossless=False)
    )
    return decoded if channels == 3 else decoded[..., 1:2]


def call_function(image: np.ndarray, op: Call, pixels: PixelFormat) -> np.ndarray:
    """Give the function a copy, in the shape and dtype that the user passed in."""
    given = np.array(image if op.ndim == 3 else image[..., 0], pixels.dtype, order="C")
    expected = given.shape, given.dtype
    result = np.asarray(op.function(given) if op.seed is None else op.function(given, op.seed))
    both_float = result.dtype.kind == given.dtype.kind == "f"
    if result.shape != expected[0] or not (both_float or result.dtype == expected[1]):
        raise ValueError(
            f"The function {op.label} got a {expected[1]} image of shape {expected[0]}, and returned "
            f"{result.dtype} of shape {result.shape}. Make it keep both; resize with Rescale or Downscale."
        )
    return np.array(result, pixels.dtype).reshape(image.shape)
