"""The operations that keep no-data out of valid pixels."""

import numpy as np
from numpy import float32

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._cpu.image import Image, as_floats, new_like
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat


def mark_missing(op: ops.MarkMissing, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    _mark(image, op.nodata, op.above, result)
    return result


@kernel("source.dtype")
def _mark(source: Image, nodata: float, above: float, target: Image) -> None:
    for y in range(source.height):
        before = source.rows()[y]
        after = target.rows(FLOAT32)[y]
        for x in range(len(after)):
            value = np.float64(before[x])
            after[x] = float32((value != value) | (value == nodata) | (value > above))


def replace(op: ops.Replace, node: Node, pixels: PixelFormat, image: Image, marks: Image) -> Image:
    is_double = pixels.dtype == FLOAT64 and (image.dtype == FLOAT64 or op.nudge != 0)
    result = new_like(image, FLOAT64 if is_double else FLOAT32)
    _replace(image, as_floats(marks), op.value, op.nudge, result)
    return result


@kernel("source.dtype", "target.dtype")
def _replace(source: Image, marks: Image, value: float, nudge: float, target: Image) -> None:
    number = target.dtype.type
    fill = number(value)
    nudged = number(value + nudge)
    for y in range(source.height):
        before = source.rows()[y]
        marked = marks.rows(FLOAT32)[y]
        after = target.rows()[y]
        for x in range(len(after)):
            own = number(before[x])
            after[x] = fill if marked[x] != 0 else nudged if own == fill else own


def where(op: ops.Where, node: Node, pixels: PixelFormat, test: Image, chosen: Image, other: Image) -> Image:
    result = new_like(test)
    low = float32(op.low)
    high = float32(op.high)
    for y in range(test.height):
        tests = test.rows()[y]
        first = chosen.rows()[y]
        second = other.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = first[x] if low <= tests[x] <= high else second[x]
    return result


def divide(op: ops.Divide, node: Node, pixels: PixelFormat, sums: Image, weights: Image) -> Image:
    result = new_like(sums)
    offset = float32(op.offset)
    gain = float32(op.gain)
    least = float32(op.least)
    for y in range(sums.height):
        above = sums.rows()[y]
        below = weights.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            weight = offset + gain * below[x]
            after[x] = above[x] / weight if weight > least else float32(0)
    return result
