"""Reading an image through an affine map."""

from typing import Any

import numpy as np
from numpy import float32

from srdata._base.arrays import FLOAT32
from srdata._cpu.image import Image, new_image
from srdata._jit import simd
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables.borders import SYMMETRIC, fold_one

_LANES = 4  # a pixel of up to so many channels is one vector


def affine(op: ops.Affine, node: Node, pixels: PixelFormat, image: Image) -> Image:
    top, bottom, left, right = node.box
    result = new_image(bottom - top, right - left, image.channels)
    if op.cubic:
        _read_cubic(image, op, node, result)
    else:
        _read_linear(image, op, node, result)
    return result


@kernel()
def _read_linear(image: Image, op: ops.Affine, node: Node, target: Image) -> None:
    _read(image, op, node, target, 2)


@kernel()
def _read_cubic(image: Image, op: ops.Affine, node: Node, target: Image) -> None:
    _read(image, op, node, target, 4)


def _weights(share: Any, taps: int) -> tuple[Any, ...]:
    """Of the pixels around a place that lies this share of the way between two. The cubic is Keys'."""
    rest = float32(1) - share
    if taps == 2:
        return rest, share
    outer = float32(-0.5) * share * rest
    before, after = outer * rest, outer * share
    return before, rest - before - before + after, share - after - after + before, after


def _find_places(line: tuple[float, float, float], y: float, left: int, firsts: Any, shares: Any) -> None:
    """For a row, along one axis of the input: the pixel before each place, and the share of the way to the next."""
    start = line[1] * y + line[2] - 0.5
    for column in range(len(firsts)):
        place = line[0] * (np.float64(np.int32(left + column)) + 0.5) + start
        firsts[column] = np.int32(np.floor(place))
        shares[column] = float32(place - np.floor(place))


def _read(image: Image, op: ops.Affine, node: Node, target: Image, taps: int) -> None:
    """Both ways to a pixel add in the same order, and each place comes from its own coordinates: a patch is a crop."""
    top, _, left, _ = node.box
    first_row, _, first_column, _ = node.needs
    height, width = node.inputs[0].size
    channels = image.channels
    for_x, for_y = op.rows
    source = image.rows(FLOAT32)
    like = simd.zeros_in_lanes(FLOAT32, _LANES)
    # A vector reaches past its pixel, so the last few of a row go the slow way.
    last_read = image.width - taps - _LANES
    last_written = target.width - _LANES
    count = target.width
    firsts_x, firsts_y = np.empty(count, np.int32), np.empty(count, np.int32)
    shares_x, shares_y = np.empty(count, FLOAT32), np.empty(count, FLOAT32)
    for row in range(target.height):
        after = target.rows(FLOAT32)[row]
        _find_places(for_x, top + row + 0.5, left, firsts_x, shares_x)
        _find_places(for_y, top + row + 0.5, left, firsts_y, shares_y)
        for column in range(count):
            across = _weights(shares_x[column], taps)
            down = _weights(shares_y[column], taps)
            from_x = int(firsts_x[column]) + 1 - taps // 2
            from_y = int(firsts_y[column]) + 1 - taps // 2
            inner_x, inner_y = from_x - first_column, from_y - first_row
            is_inside = (inner_x >= 0) & (inner_x <= last_read) & (inner_y >= 0) & (inner_y <= image.height - taps)
            if is_inside and channels <= _LANES and column <= last_written:
                total = sum(
                    sum(simd.load(source[inner_y + i], (inner_x + j) * channels, like) * across[j] for j in range(taps))
                    * down[i]
                    for i in range(taps)
                )
                simd.store(after, column * channels, total)
                continue
            rows = tuple(fold_one(from_y + i, height, SYMMETRIC) - first_row for i in range(taps))
            columns = tuple((fold_one(from_x + j, width, SYMMETRIC) - first_column) * channels for j in range(taps))
            for channel in range(channels):
                after[column * channels + channel] = sum(
                    sum(source[rows[i], columns[j] + channel] * across[j] for j in range(taps)) * down[i]
                    for i in range(taps)
                )
