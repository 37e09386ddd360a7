"""Each operation in eager torch, under its name.

They only gather, multiply and add, so neither TF32 nor autocast changes them.
"""

import itertools

import numpy as np
import torch

from srdata._gpu import jobs
from srdata._gpu.eager.burst import affine  # noqa: F401
from srdata._gpu.eager.frames import accumulate  # noqa: F401
from srdata._gpu.eager.general import add, curve, magnitude, mask, matrix  # noqa: F401
from srdata._gpu.eager.jpeg import jpeg, jpeg_blocks  # noqa: F401  (`run` finds these by name)
from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.eager.nodata import divide, mark_missing, replace, where  # noqa: F401
from srdata._gpu.eager.noise import gaussian_noise, impulse_noise, poisson_noise  # noqa: F401
from srdata._gpu.eager.raw import pack_mosaic, unpack_mosaic  # noqa: F401
from srdata._gpu.eager.tone import (  # noqa: F401
    clip,
    confine,
    keep_alpha,
    offset,
    premultiply,
    quantize,
    swap_chroma,
    tone,
    unpremultiply,
)
from srdata._gpu.jobs import FIRST, HEIGHT, SECOND, THIRD, WEIGHTS, WIDTH, Launch, place_of
from srdata._plan import ops
from srdata._tables.borders import EXTENSIONS
from srdata._tables.taps import HALF_UP


def run(launch: Launch) -> None:
    lanes = Lanes(launch)
    values = globals()[launch.op.name](lanes).float()
    for op in jobs.TAILS:
        if op.kind in lanes.rows[:, jobs.TAIL]:
            is_used = lanes.field(jobs.TAIL) == op.kind
            values = torch.where(is_used, globals()[op.name](lanes.tail(op, values, is_used)), values)
    lanes.write(values, planar=launch.op is ops.JpegBlocks)


def _fold(index: torch.Tensor, length: torch.Tensor, border: torch.Tensor) -> torch.Tensor:
    mirror = (border == EXTENSIONS.index("mirror")).long()
    period = (2 * (length - mirror)).clamp(min=1)
    turn = index % period
    reflected = turn.minimum(period - 1 + mirror - turn)
    periodic = torch.where(border == EXTENSIONS.index("wrap"), index % length, reflected)
    return torch.where(border == EXTENSIONS.index("replicate"), index.clamp(min=0).minimum(length - 1), periodic)


def extend(lanes: Lanes) -> torch.Tensor:
    return _continued(lanes, lanes.y, lanes.x)


def _continued(lanes: Lanes, y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    y = _fold(y + lanes.field(jobs.TOP), lanes.field(jobs.FULL_HEIGHT), lanes["border"])
    x = _fold(x + lanes.field(jobs.LEFT), lanes.field(jobs.FULL_WIDTH), lanes["border"])
    return lanes.read(FIRST, y - lanes.field(jobs.IN_TOP), x - lanes.field(jobs.IN_LEFT))


def resample_pass(lanes: Lanes) -> torch.Tensor:
    axis = lanes["axis"]
    count = lanes.field(jobs.TAPS)
    tables = lanes.tables
    pool = tables.doubles if lanes.op is ops.ExactPass else tables.floats
    output = torch.where(axis == 1, lanes.x, lanes.y)
    origin = torch.where(axis == 1, lanes.field(jobs.IN_LEFT), lanes.field(jobs.IN_TOP))
    first = tables.integers[lanes.field(jobs.TABLE) + output] - origin
    y = torch.where(axis == 1, lanes.y, first)
    x = torch.where(axis == 1, first, lanes.x)
    total = pool.new_zeros(())
    for tap in range(lanes.rows[:, jobs.TAPS].max()):
        held = (count - 1).clamp(max=tap)  # a job with fewer taps reads its last one again, with weight zero
        weight = pool[lanes.field(WEIGHTS) + output * count + held] * (tap < count)
        total = total + lanes.read(FIRST, y + held * (1 - axis), x + held * axis) * weight
    return total


def exact_pass(lanes: Lanes) -> torch.Tensor:
    total = resample_pass(lanes)
    return torch.where(lanes["rounds"] == 1, (total + HALF_UP).floor().clamp(min=0).minimum(lanes["top"]), total)


def correlate(lanes: Lanes) -> torch.Tensor:
    tall, wide = lanes["tall"], lanes["wide"]
    sides = lanes.rows[:, [place_of(ops.Correlate, "tall"), place_of(ops.Correlate, "wide")]]
    tallest, widest = sides.max(axis=0).tolist()
    y = lanes.count(lanes.height + tallest - 1, 1).minimum(lanes.field(HEIGHT) + tall - 2)
    x = lanes.count(lanes.width + widest - 1, 2).minimum(lanes.field(WIDTH) + wide - 2)
    image = _continued(lanes, y - tall // 2, x - wide // 2)
    y, x = lanes.count(tallest, 1), lanes.count(widest, 2)
    inside = (y < tall) & (x < wide)
    first = lanes.field(WEIGHTS) + (lanes.channel * tall * wide if lanes.op is ops.CorrelateChannels else 0)
    weights = lanes.tables.floats[first + (y * wide + x) * inside] * inside
    total = image.new_zeros(len(image), lanes.height, lanes.width, lanes.channels)
    for row in range(tallest):
        for column in range(np.max(sides[:, 1] * (row < sides[:, 0]))):
            window = image[:, row : row + lanes.height, column : column + lanes.width]
            total.addcmul_(window, weights[:, row, column, None, None])
    return total


correlate_channels = correlate


def erode(lanes: Lanes) -> torch.Tensor:
    radius = lanes["side"] // 2
    least = _continued(lanes, lanes.y, lanes.x)
    largest = lanes.rows[:, place_of(ops.Erode, "side")].max() // 2
    for down, across in itertools.product(range(-largest, largest + 1), repeat=2):
        # A job with a smaller window reads its edge again.
        y, x = (radius.clamp(max=abs(distance)) * np.sign(distance) for distance in (down, across))
        least = least.minimum(_continued(lanes, lanes.y + y, lanes.x + x))
    return least


def mark_edges(lanes: Lanes) -> torch.Tensor:
    return (lanes.read() - lanes.read(SECOND)).abs() > lanes["threshold"]


def boost_edges(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    boosted = (image + lanes["amount"] * (image - lanes.read(SECOND))).clamp(0, lanes.white)
    return image + lanes.read(THIRD) * (boosted - image)
