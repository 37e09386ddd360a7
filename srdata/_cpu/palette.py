"""Choosing a palette for an image, and giving each pixel its nearest entry.

The pixels begin as one group. The group with the largest squared error is cut at its mean, along the channel in which
it varies most, until there are enough groups. Their means are the palette.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int32

from srdata._base.arrays import FLOAT32, Doubles2, Floats2
from srdata._cpu.image import Image, new_like
from srdata._cpu.tone import limit
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables.colour import luma_weights
from srdata._tables.palette import bayer, diffusion

_PATTERN_SIDE = 8
_LANES = 16  # sums that are kept apart, so that they are added as vectors in a fixed order


class _Group(NamedTuple):
    first: int  # its pixels lie together in the planes
    end: int
    error: float
    widest: int  # the channel


def palette(op: ops.Palette, node: Node, pixels: PixelFormat, image: Image) -> Image:
    depth = len(luma_weights(image.channels))
    white = pixels.white
    planes = np.empty((depth, image.height * image.width), FLOAT32)
    for y in range(image.height):
        _to_planes(image, y, white, planes[:, y * image.width :])
    entries = np.empty((op.colours, depth), FLOAT32)
    count, error = _choose(planes, entries)
    # An even palette with this error would have entries so far apart.
    spacing = math.sqrt(12 * error / (depth * planes.shape[1]))
    return _mapped(image.cut(node.needs, node.box), node.box[::2], entries[:count], op.dither * spacing, white)


def _to_planes(image: Image, y: int, white: float, planes: Floats2) -> None:
    row = image.rows(FLOAT32)[y]
    for channel in range(len(planes)):
        plane = planes[channel]
        for x in range(image.width):
            plane[x] = limit(row[x * image.channels + channel], 0, white)


@kernel()
def _choose(planes: Floats2, entries: Floats2) -> tuple[int, float]:
    """Fill the entries, of which an image with fewer colours needs fewer. Returns how many, and their squared error."""
    sums = np.empty((2, _LANES))
    groups = [_measured(planes, 0, planes.shape[1], entries, sums)]
    spare = np.empty(planes.shape[1], FLOAT32)
    places = np.empty(planes.shape[1], np.int64)
    while len(groups) < len(entries):
        worst = 0
        for number, group in enumerate(groups):
            worst = number if group.error > groups[worst].error else worst
        first, end, error, widest = groups[worst]
        if not error > 0:
            break
        deciding = planes[widest]
        low = first
        high = end
        for at in range(first, end):
            is_low = deciding[at] < entries[worst, widest]
            places[at] = low if is_low else high - 1
            low = low + is_low
            high = high - 1 + is_low
        if low in (first, end):  # its values differ by less than float32 resolves
            groups[worst] = _Group(first, end, 0.0, 0)
            continue
        for channel in range(len(planes)):
            plane = planes[channel]
            for at in range(first, end):
                spare[places[at]] = plane[at]
            for at in range(first, end):
                plane[at] = spare[at]
        groups[worst] = _measured(planes, first, low, entries[worst:], sums)
        groups.append(_measured(planes, low, end, entries[len(groups) :], sums))
    total = 0.0
    for group in groups:
        total += group.error
    return len(groups), total


@kernel()
def _measured(planes: Floats2, first: int, end: int, entries: Floats2, sums: Doubles2) -> _Group:
    """Its mean becomes the first of `entries`. Values are counted from the first, so one colour has no error at all."""
    error = 0.0
    most = 0.0
    widest = 0
    count = end - first
    totals, squares = sums[0], sums[1]
    for channel in range(len(planes)):
        values = planes[channel][first:end]
        total = 0.0
        square = 0.0
        origin = float(values[0])
        for lane in range(_LANES):
            totals[lane] = squares[lane] = 0
        for block in range(0, count - _LANES + 1, _LANES):
            for lane in range(_LANES):
                value = values[block + lane] - origin
                totals[lane] += value
                squares[lane] += value * value
        for at in range(count - count % _LANES, count):
            total = total + (values[at] - origin)
            square = square + (values[at] - origin) ** 2
        for lane in range(_LANES):
            total = total + totals[lane]
            square = square + squares[lane]
        entries[0, channel] = origin + total / count
        spread = max(square - total * total / count, 0.0)
        error += spread
        if spread > most:
            most, widest = spread, channel
    return _Group(first, end, error, widest)


@kernel()
def _mapped(image: Image, corner: tuple[int, int], entries: Floats2, dither: float, white: float) -> Image:
    """Each entry is tried on a whole row at once, which vectorises."""
    result = new_like(image)
    count, depth = entries.shape
    width = image.width
    channels = image.channels
    planes = np.empty((depth, width), FLOAT32)
    pattern = bayer(_PATTERN_SIDE)
    distances = np.empty(width, FLOAT32)
    least = np.empty(width, FLOAT32)
    nearest = np.empty(width, np.int32)
    for y in range(image.height):
        _to_planes(image, y, white, planes)
        thresholds = pattern[(corner[0] + y) % _PATTERN_SIDE]
        for channel in range(depth if dither else 0):
            for x in range(width):
                planes[channel, x] += float32(dither) * thresholds[(corner[1] + x) % _PATTERN_SIDE]
        for x in range(width):
            distances[x] = 0
            least[x] = math.inf
            nearest[x] = 0
        for entry in range(count):
            for channel in range(depth):
                plane = planes[channel]
                level = entries[entry, channel]
                for x in range(width):
                    distances[x] += (plane[x] - level) * (plane[x] - level)
            for x in range(width):
                distance = distances[x]
                before = least[x]
                chosen = nearest[x]
                nearest[x] = int32(entry) if distance < before else chosen
                least[x] = min(before, distance)
                distances[x] = 0
        given = image.rows(FLOAT32)[y]
        made = result.rows(FLOAT32)[y]
        for x in range(width):
            for channel in range(channels):
                at = x * channels + channel
                made[at] = entries[nearest[x], channel] if channel < depth else limit(given[at], 0, white)
    return result


def error_diffusion(op: ops.ErrorDiffusion, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    length = image.length
    shares, lean = diffusion(op.method)
    steps = float32(op.levels)
    white = float32(pixels.white)
    errors = np.zeros((3, length + 4 * channels), FLOAT32)  # with two spare pixels at either end
    for y in range(node.box[1]):
        before = image.rows()[y]
        after = result.rows()[y]
        owed = errors[y % 3]
        way = -channels if y % 2 else channels  # rows are taken to and fro, so that nothing drifts sideways
        for turn in range(length):
            x = length - 1 - turn if y % 2 else turn
            value = limit(before[x] * (steps / white), 0, steps)
            at = x + 2 * channels
            below = min(np.floor(value), steps - 1)
            level = below + float32(value + owed[at] - float32(lean) * (value - below - 0.5) >= below + 0.5)
            after[x] = level * (white / steps)
            error = value + owed[at] - level
            for down in range(3):
                later = errors[(y + down) % 3]
                for across in range(5):
                    later[at + (across - 2) * way] += error * shares[down, across]
        for place in range(len(owed)):
            owed[place] = 0
    return result.cut(node.needs, node.box)
