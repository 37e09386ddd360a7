"""Reading an image through an affine map."""

import math
from typing import Any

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


def _read(image: Image, op: ops.Affine, node: Node, target: Image, taps: int) -> None:
    """Both ways to a pixel add in the same order, and each place comes from its own coordinates: a patch is a crop."""
    (top, _, left, _), (first_row, _, first_column, _) = node.box, node.needs
    (height, width), channels, (for_x, for_y) = node.inputs[0].size, image.channels, op.rows
    source, like = image.rows(FLOAT32), simd.zeros_in_lanes(FLOAT32, _LANES)
    # A vector reaches past its pixel, so the last few of a row go the slow way.
    last_read, last_written = image.width - taps - _LANES, target.width - _LANES
    for row in range(target.height):
        y, after = top + row + 0.5, target.rows(FLOAT32)[row]
        start_x, start_y = for_x[1] * y + for_x[2] - 0.5, for_y[1] * y + for_y[2] - 0.5
        for column in range(target.width):
            x = left + column + 0.5
            at_x, at_y = for_x[0] * x + start_x, for_y[0] * x + start_y
            whole_x, whole_y = math.floor(at_x), math.floor(at_y)
            across, down = _weights(float32(at_x - whole_x), taps), _weights(float32(at_y - whole_y), taps)
            from_x, from_y = whole_x + 1 - taps // 2, whole_y + 1 - taps // 2
            inner_x, inner_y = from_x - first_column, from_y - first_row
            is_inside = 0 <= inner_x <= last_read and 0 <= inner_y <= image.height - taps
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
