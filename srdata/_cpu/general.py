"""The general operations from which steps are built, and error diffusion, on float32 images."""

from typing import Any

import numpy as np
from numpy import ndarray as Image

from srdata._base.arrays import FLOAT32
from srdata._cpu.pointwise import limit
from srdata._cpu.rows import as_rows
from srdata._jit.compiler import kernel, reads, writes
from srdata._jit.language import float32, int32, types
from srdata._jit.simd import row
from srdata._plan import ops
from srdata._plan.graph import Task
from srdata._plan.pixels import PixelFormat
from srdata._tables.dither import DIFFUSIONS


def _run(compiled: Any, image: Image, *parameters: Any) -> Image:
    target = np.empty(image.shape, FLOAT32)
    compiled(as_rows(image), target.reshape(len(target), -1), *parameters)
    return target


def add(op: ops.Add, task: Task, pixels: PixelFormat, first: Image, second: Image) -> Image:
    first = first if op.first == 1 else first * np.float32(op.first)
    return first + (second if op.second == 1 else second * np.float32(op.second))


def mask(op: ops.Mask, task: Task, pixels: PixelFormat, image: Image) -> Image:
    top, bottom, left, right = task.box
    rows = op.pattern.take(np.arange(top, min(top + op.tall, bottom)) % op.tall, 0)
    rows = rows.take(np.arange(pixels.channels) % op.deep, 2).take(np.arange(left, right) % op.wide, 1)
    return _run(_mask(), image, as_rows(rows), op.adds)


@kernel(lambda: (reads(FLOAT32), writes(FLOAT32), reads(FLOAT32), types.boolean))
def _mask(source: Any, target: Any, pattern: Any, adds: bool) -> None:
    for y in range(len(source)):
        before, after, values = row(source, y), row(target, y), row(pattern, y % len(pattern))
        for x in range(len(after)):
            after[x] = before[x] + values[x] if adds else before[x] * values[x]


def matrix(op: ops.Matrix, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return _run(_matrix(), image, op.rows, pixels.channels)


@kernel(lambda: (reads(FLOAT32), writes(FLOAT32), reads(FLOAT32), types.intp))
def _matrix(source: Any, target: Any, rows: Any, channels: int) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for x in range(0, len(after), channels):
            a, b, c = before[x], before[x + 1], before[x + 2]
            for channel in range(3):
                after[x + channel] = rows[channel, 0] * a + rows[channel, 1] * b + rows[channel, 2] * c
            for at in range(x + 3, x + channels):
                after[at] = before[at]


def curve(op: ops.Curve, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return _run(_curve(), image, op.shares[0], op.to_index, pixels.white)


@kernel(lambda: (reads(FLOAT32), writes(FLOAT32), reads(FLOAT32, 1, "C"), float32, float32))
def _curve(source: Any, target: Any, shares: Any, to_index: Any, white: Any) -> None:
    steps = len(shares) - 1
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for x in range(len(after)):
            place = limit(before[x] * to_index, 0, steps)
            at = min(int32(place), steps - 1)
            after[x] = (shares[at] + (place - float32(at)) * (shares[at + 1] - shares[at])) * white


def error_diffusion(op: ops.ErrorDiffusion, task: Task, pixels: PixelFormat, image: Image) -> Image:
    (top, bottom, left, right), (weights, lean) = task.box, DIFFUSIONS[op.method]
    shares = (np.array(weights) / np.sum(weights)).astype(FLOAT32)
    errors = np.zeros((3, (image.shape[1] + 4) * pixels.channels), FLOAT32)  # with two spare pixels at either end
    made = _run(_diffuse(), image[:bottom], errors, shares, lean, pixels.channels, op.levels, pixels.white)
    return made[top:, left:right]


@kernel(lambda: (reads(FLOAT32), *[writes(FLOAT32)] * 2, reads(FLOAT32), float32, types.intp, float32, float32))
def _diffuse(
    source: Any, target: Any, errors: Any, shares: Any, lean: Any, channels: int, steps: Any, white: Any
) -> None:
    length, half = source.shape[1], float32(0.5)
    for y in range(len(source)):
        before, after, owed = row(source, y), row(target, y), row(errors, y % 3)
        way = -channels if y % 2 else channels  # rows are taken to and fro, so that nothing drifts sideways
        for turn in range(length):
            x = length - 1 - turn if y % 2 else turn
            value, at = limit(before[x] * (steps / white), 0, steps), x + 2 * channels
            below = min(np.floor(value), steps - float32(1))
            level = below + float32(value + owed[at] - lean * (value - below - half) >= below + half)
            after[x], error = level * (white / steps), value + owed[at] - level
            for down in range(3):
                later = row(errors, (y + down) % 3)
                for across in range(5):
                    later[at + (across - 2) * way] += error * shares[down, across]
        for x in range(len(owed)):
            owed[x] = 0
