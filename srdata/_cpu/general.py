"""The general operations from which steps are built."""

import numpy as np
from numpy import float32, int32

from srdata._base.arrays import FLOAT32
from srdata._cpu.image import Image, new_like
from srdata._cpu.tone import limit
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat


def add(op: ops.Add, node: Node, pixels: PixelFormat, first: Image, second: Image) -> Image:
    result = new_like(first)
    weights = (float32(op.first), float32(op.second))
    for y in range(first.height):
        one = first.rows()[y]
        other = second.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = one[x] * weights[0] + other[x] * weights[1]
    return result


def magnitude(op: ops.Magnitude, node: Node, pixels: PixelFormat, first: Image, second: Image) -> Image:
    result = new_like(first)
    for y in range(first.height):
        real = first.rows()[y]
        imaginary = second.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = np.sqrt(real[x] * real[x] + imaginary[x] * imaginary[x])
    return result


def mask(op: ops.Mask, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    top, _, left, _ = node.box
    adds = op.adds
    places = np.empty(image.length, np.int64)
    values = np.empty(image.length, FLOAT32)
    for x in range(image.width):
        for channel in range(image.channels):
            places[x * image.channels + channel] = (left + x) % op.wide * op.deep + channel % op.deep
    for phase in range(min(op.tall, image.height)):
        pattern = op.pattern[(top + phase) % op.tall]
        for x, place in enumerate(places):
            values[x] = pattern[place]
        for y in range(phase, image.height, op.tall):
            before = image.rows()[y]
            after = result.rows()[y]
            for x in range(len(after)):
                after[x] = before[x] + values[x] if adds else before[x] * values[x]
    return result


def matrix(op: ops.Matrix, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    rows = tuple(tuple(op.rows[y, x] for x in range(3)) for y in range(3))
    for y in range(image.height):
        before = image.rows()[y]
        after = result.rows()[y]
        for x in range(0, len(after), channels):
            a, b, c = before[x], before[x + 1], before[x + 2]
            for channel, row in enumerate(rows):
                after[x + channel] = row[0] * a + row[1] * b + row[2] * c
            for at in range(x + 3, x + channels):
                after[at] = before[at]
    return result


def curve(op: ops.Curve, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    shares = op.shares[0]
    to_index = float32(op.to_index)
    white = float32(pixels.white)
    steps = int32(len(shares) - 1)
    for y in range(image.height):
        before = image.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            place = limit(before[x] * to_index, 0, steps)
            at = min(int32(place), steps - 1)
            after[x] = (shares[at] + (place - float32(at)) * (shares[at + 1] - shares[at])) * white
    return result
