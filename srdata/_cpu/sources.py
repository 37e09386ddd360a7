"""Reading the windows that a graph needs of its sources, and judging their values."""

import math
from typing import Any, NamedTuple

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._base.errors import ImageError
from srdata._base.frames import Frames
from srdata._base.nodata import is_masked, with_nans
from srdata._cpu.image import CACHE_LINE, Image, array_of, has_rows, new_image
from srdata._jit import simd
from srdata._jit.layouts import Held
from srdata._jit.linking import in_python, linked
from srdata._jit.memory import array_at
from srdata._jit.symbols import symbol
from srdata._jit.transfer import data_address
from srdata._jit.workspace import kernel
from srdata._plan.geometry import Box, full_box
from srdata._plan.graph import Graph, Port
from srdata._plan.script import Script
from srdata._plan.walk import SourceWindow

_FETCHED_VALUES = 2**18  # a window so small fits the second cache


class SourcePixels(NamedTuple):
    """A still, a volume, or one of the frames of a clip, whose others follow it in the list."""

    image: Image  # a volume's first frame. Its address is 0 if compiled code cannot read it where it lies
    array: Held  # or anything that gives one for slices
    is_volume: bool
    frame_stride: int  # in bytes


def source_words(array: Any) -> tuple[int, ...]:
    """A `SourcePixels`, spelt out. The caller keeps the array alive."""
    is_volume = array.ndim == 4
    is_array = type(array) is np.ndarray
    height, width, channels = (*array.shape, 1)[is_volume : is_volume + 3]
    if is_array and has_rows(array[0] if is_volume else array):
        address = data_address(array)
        stride = array.strides[is_volume]
        frame_stride = array.strides[0]
    else:
        address = stride = frame_stride = 0
    dtype = FLOAT32 if not is_array and is_masked(array) and array.dtype != FLOAT64 else array.dtype
    return address, symbol(dtype), height, width, channels, stride, id(array), is_volume, frame_stride


def words_of(image: Any) -> list[tuple[int, ...]]:
    """Of a still or a clip."""
    return list(map(source_words, image)) if type(image) is Frames else [source_words(image)]


@linked()
def in_memory(volume: SourcePixels, block: SourceWindow) -> SourcePixels:
    """A volume of which the block can be read where it lies. A chunk is then decoded once, and not for each frame."""
    first, end = block.frames
    top, bottom, left, right = block.box
    whole = volume.image
    frames = new_image((end - first) * (bottom - top), right - left, whole.channels, whole.dtype)
    _read_block(volume.array, block, frames)
    frame_stride = (bottom - top) * frames.stride
    address = frames.window(-top, -left, 0, 0).address - first * frame_stride
    return SourcePixels(whole._replace(address=address, stride=frames.stride), volume.array, True, frame_stride)


def window_of(source: SourcePixels, port: Port) -> Image:
    node = port.node
    whole = source.image
    assert (whole.height, whole.width, whole.channels) == (*node.size, node.pixels.channels)
    top, bottom, left, right = node.box
    if source.is_volume:
        whole = whole._replace(address=whole.address + port.frame * source.frame_stride)
    window = whole.cut(full_box(node.size), node.box)
    if node.is_needed and not source.image.address:
        window = new_image(bottom - top, right - left, whole.channels, whole.dtype)
        _read(source.array, node.box, window)
    elif window.height * window.length <= _FETCHED_VALUES:
        _fetch(window)
    return window


@kernel()
def _fetch(window: Image) -> None:
    """Ask for all of a patch at once. Each row lies in another page, and in turn each would be waited for."""
    memory = array_at(window.address, np.uint8, 1)
    for x in range(0, window.width * window.pixel_bytes + CACHE_LINE - 1, 8 * CACHE_LINE):
        for y in range(window.height):
            simd.prefetch(memory, y * window.stride + x)


@in_python
def _read(array: Held, box: Box, target: Image) -> None:
    window = array[box[0] : box[1], box[2] : box[3]]
    array_of(target)[:] = np.atleast_3d(with_nans(window) if is_masked(window) else window)


@in_python
def _read_block(array: Held, block: SourceWindow, target: Image) -> None:
    frames = array[block.slices]
    array_of(target)[:] = (with_nans(frames) if is_masked(frames) else frames).reshape(-1, *frames.shape[2:])


def lacks_data(window: Image, source: SourcePixels, graph: Graph, script: Script, checks_values: bool) -> bool:
    """Whether the window holds no-data. With `checks_values`, it also refuses values that the script would ruin."""
    pixels = script.origin.pixels
    is_float = window.dtype in (FLOAT32, FLOAT64)
    nodata = pixels.nodata
    if not (is_float or nodata is not None or (checks_values and graph.needs_levels)):
        return False
    low, high, is_lacking = _extremes(window, math.nan if nodata is None else nodata)
    black, white = pixels.levels
    is_beyond = graph.needs_levels and (low < black or high > white)
    if low == -math.inf or high == math.inf or (is_lacking and pixels.has_alpha):
        _refuse(is_lacking and pixels.has_alpha)
    if checks_values and is_beyond:
        _judge(script, source.array)
    return is_lacking


@kernel("image.dtype")
def _extremes(image: Image, nodata: float) -> tuple[float, float, bool]:
    """Of the valid values; and whether there are others."""
    work = FLOAT64 if image.dtype == FLOAT64 else FLOAT32
    lows = np.full(image.length, math.inf, work)
    highs = np.full(image.length, -math.inf, work)
    number = work.type
    no_value = number(nodata)
    is_lacking = False
    for y in range(image.height):
        for x, stored in enumerate(image.rows()[y]):
            value = number(stored)
            is_missing = (value != value) | (value == no_value)
            lows[x] = lows[x] if is_missing else min(lows[x], value)
            highs[x] = highs[x] if is_missing else max(highs[x], value)
            is_lacking |= is_missing
    low = lows[0]
    high = highs[0]
    for x in range(image.length):
        low = min(low, lows[x])
        high = max(high, highs[x])
    return float(low), float(high), is_lacking


@in_python
def _judge(script: Script, array: Held) -> None:
    script.check_values(array)


@in_python
def _refuse(has_alpha: bool) -> None:
    refuse_values(has_alpha=has_alpha)


def refuse_values(*, has_alpha: bool) -> None:
    """Of an image with infinite values, or of one that has both alpha and no-data."""
    if has_alpha:
        raise ImageError("The image has alpha, and NaN or masked values too. Replace those, or give alpha='band'.")
    raise ImageError("The image holds infinite values. Replace them first: by NaN, if they stand for no data.")
