"""Round trips through codecs, and through users' functions."""

import numpy as np

from srdata._base.arrays import FLOAT32, UINT8
from srdata._base.errors import ImageError
from srdata._cpu import bc1, jpeg, video
from srdata._cpu.image import Image, array_of, as_floats, new_image, new_like
from srdata._cpu.tone import limit, round_to_levels
from srdata._jit.linking import in_python, linked
from srdata._jit.workspace import kernel
from srdata._plan.ops import Bc1, Call, Codec, Jpeg, VideoCodec
from srdata._plan.pixels import PixelFormat
from srdata._tables.colour import has_colour

_MAX_WEBP_SIDE = 16383


@linked("op")
def round_trip(image: Image, op: Codec, pixels: PixelFormat) -> Image:
    coarse = image
    if image.dtype != UINT8 or pixels.white != 255:
        image, coarse = as_floats(image), new_like(image, UINT8)
        round_to_levels(image, pixels.white, 255, 255, coarse)
    coded = _code(coarse, op) if pixels.channels in (1, 3) else _code_apart(coarse, op)
    if pixels.white == 255 and not op.keep_depth:
        return coded if pixels.is_integer else as_floats(coded)
    return _restored(as_floats(image), coarse, coded, op.keep_depth, pixels.white)


def _code_apart(image: Image, op: Codec) -> Image:
    """The colours together, if there are any, and each other channel by itself."""
    result = new_like(image, UINT8)
    first = 0
    while first < image.channels:
        count = 3 if first == 0 and has_colour(image.channels) else 1
        part = new_image(image.height, image.width, count, UINT8)
        _copy_channels(image, first, part, 0, count)
        _copy_channels(_code(part, op), 0, result, first, count)
        first += count
    return result


@kernel()
def _copy_channels(source: Image, first: int, target: Image, place: int, count: int) -> None:
    for y in range(source.height):
        before = source.rows(UINT8)[y]
        after = target.rows(UINT8)[y]
        for channel in range(count):
            for x in range(source.width):
                after[x * target.channels + place + channel] = before[x * source.channels + first + channel]


@kernel()
def _restored(image: Image, coarse: Image, coded: Image, keep_depth: bool, white: float) -> Image:
    """In the image's own units."""
    result = new_like(image)
    level = np.float32(white / 255)
    for y in range(image.height):
        fine = image.rows(FLOAT32)[y]
        given = coarse.rows(UINT8)[y]
        got = coded.rows(UINT8)[y]
        after = result.rows()[y]
        for x in range(len(after)):
            deep = limit(limit(fine[x], 0, white) + (np.float32(got[x]) - given[x]) * level, 0, white)
            after[x] = deep if keep_depth else got[x] * level
    return result


@linked("op")
def _code(image: Image, op: Codec) -> Image:
    if isinstance(op, Jpeg):
        return jpeg.round_trip(image, op.quality, op.subsampled, op.halves_height)
    if isinstance(op, Bc1):
        return bc1.round_trip(image, op.quality)
    result = new_like(image, UINT8)
    _code_by_library(image, op, result)
    return result


@in_python
def _code_by_library(source: Image, op: Codec, target: Image) -> None:
    image = array_of(source)
    if isinstance(op, VideoCodec):
        array_of(target)[:] = video.round_trip(image.reshape(op.frames, -1, *image.shape[1:]), op).reshape(image.shape)
        return
    import imagecodecs

    height, width, channels = image.shape
    if max(height, width) > _MAX_WEBP_SIDE:
        raise ImageError(
            f"WebP got {height}x{width} pixels, and takes at most {_MAX_WEBP_SIDE} a side. Crop before it."
        )
    decoded = imagecodecs.webp_decode(
        imagecodecs.webp_encode(image.repeat(3 // channels, 2), op.quality, lossless=False)
    )
    array_of(target)[:] = decoded if channels == 3 else decoded[..., 1:2]


@in_python
def call_function(source: Image, op: Call, target: Image) -> None:
    """Give the function a copy, in the shape and dtype that the user passed in."""
    if op.function is None:
        raise ValueError(
            f"The plan calls a function named {op.label!r}, and JSON holds no code. "
            f"Supply it: Plan.from_json(text, functions={{{op.label!r}: ...}})."
        )
    image = array_of(source)
    given = np.array(image if op.ndim == 3 else image[..., 0], target.dtype, order="C")
    expected = given.shape, given.dtype
    result = np.asarray(op.function(given) if op.seed is None else op.function(given, op.seed))
    both_float = result.dtype.kind == given.dtype.kind == "f"
    if result.shape != expected[0] or not (both_float or result.dtype == expected[1]):
        raise ValueError(
            f"The function {op.label} got a {expected[1]} image of shape {expected[0]}, and returned "
            f"{result.dtype} of shape {result.shape}. Make it keep both; resize with Rescale or Downscale."
        )
    array_of(target)[:] = result.reshape(image.shape)
