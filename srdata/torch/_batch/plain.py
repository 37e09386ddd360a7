"""Each kind of job in plain torch operations, for any device. These define what the Triton kernels must compute.

They only gather, multiply and add, so neither TF32 nor autocast changes them.
"""

from collections.abc import Callable

import numpy as np
import torch

from srdata._filters.borders import EXTENSIONS
from srdata._filters.colour import luma_weights
from srdata._filters.taps import HALF_UP
from srdata.torch._batch import plain_jpeg, plain_noise
from srdata.torch._batch.grid import Grid
from srdata.torch._batch.jobs import EXTRA, HEIGHT, IN, NUMBERS, WIDTH, Kind, Launch


def run(launch: Launch) -> None:
    grid = Grid(launch)
    grid.write(_OPERATIONS[launch.kind](grid), planar=launch.kind is Kind.JPEG_BLOCKS)


def _fold(index: torch.Tensor, length: torch.Tensor, border: torch.Tensor) -> torch.Tensor:
    mirror = (border == EXTENSIONS.index("mirror")).long()
    period = (2 * (length - mirror)).clamp(min=1)
    turn = index % period
    reflected = turn.minimum(period - 1 + mirror - turn)
    return torch.where(border == EXTENSIONS.index("replicate"), index.clamp(min=0).minimum(length - 1), reflected)


def _extend(grid: Grid) -> torch.Tensor:
    top, left, height, width, view_top, view_left, border = grid.extras(7)
    return grid.read(
        IN, _fold(grid.y + top, height, border) - view_top, _fold(grid.x + left, width, border) - view_left
    )


def _sum(grid: Grid) -> torch.Tensor:
    axis, count, starts, origin, rounds = grid.extras(5)
    tables, exact = grid.launch.tables, grid.launch.kind is Kind.EXACT_SUM
    pool = tables.doubles if exact else tables.floats
    output = torch.where(axis == 1, grid.x, grid.y)
    first = tables.integers[starts + output] - origin
    y, x = torch.where(axis == 1, grid.y, first), torch.where(axis == 1, first, grid.x)
    total = pool.new_zeros(())
    for tap in range(grid.launch.rows[:, EXTRA + 1].max()):
        held = (count - 1).clamp(max=tap)  # a job with fewer taps reads its last one again, with weight zero
        weight = pool[grid.field(NUMBERS) + output * count + held] * (tap < count)
        total = total + grid.read(IN, y + held * (1 - axis), x + held * axis) * weight
    return torch.where(rounds == 1, (total + HALF_UP).floor().clamp(0, grid.white), total) if exact else total


def _correlate(grid: Grid) -> torch.Tensor:
    tall, wide = grid.extras(2)
    sides = grid.launch.rows[:, EXTRA : EXTRA + 2]
    tallest, widest = sides.max(axis=0).tolist()
    y = grid.count(grid.height + tallest - 1, 1).minimum(grid.field(HEIGHT) + tall - 2)
    x = grid.count(grid.width + widest - 1, 2).minimum(grid.field(WIDTH) + wide - 2)
    image = grid.read(IN, y, x)
    y, x = grid.count(tallest, 1), grid.count(widest, 2)
    inside = (y < tall) & (x < wide)
    weights = grid.launch.tables.floats[grid.field(NUMBERS) + (y * wide + x) * inside] * inside
    total = image.new_zeros(len(image), grid.height, grid.width, grid.channels)
    for row in range(tallest):
        for column in range(np.max(sides[:, 1] * (row < sides[:, 0]))):
            window = image[:, row : row + grid.height, column : column + grid.width]
            total.addcmul_(window, weights[:, row, column, None, None])
    return total


def _quantize(grid: Grid) -> torch.Tensor:
    (whole,), (to_levels, levels) = grid.extras(1), grid.numbers(2)
    level = ((grid.read() * to_levels).clamp(min=0).minimum(levels) + 0.5).floor()
    value = level / levels * grid.white
    return torch.where(whole == 1, (value + 0.5).floor(), value)


def _tone(grid: Grid) -> torch.Tensor:
    saturation, gain, offset, gamma = grid.numbers(4)
    image = grid.read()
    gray = grid.luma(image)
    saturates = (saturation != 1) & (grid.channel < len(luma_weights(grid.channels)))
    image = (torch.where(saturates, gray + saturation * (image - gray), image) * gain + offset).clamp(0, grid.white)
    return torch.where(gamma == 1, image, (image / grid.white) ** gamma * grid.white)


def _mark_edges(grid: Grid) -> torch.Tensor:
    return (grid.read() - grid.read(EXTRA)).abs() > grid.numbers(1)[0]


def _boost_edges(grid: Grid) -> torch.Tensor:
    image = grid.read()
    boosted = (image + grid.numbers(1)[0] * (image - grid.read(EXTRA))).clamp(0, grid.white)
    return image + grid.read(EXTRA + 3) * (boosted - image)


def _swap_chroma(grid: Grid) -> torch.Tensor:
    image, smooth = grid.read(), grid.read(EXTRA)
    return torch.where(grid.channel < 3, (smooth + grid.luma(image - smooth)).clamp(0, grid.white), image)


def _offset(grid: Grid) -> torch.Tensor:
    return grid.read() + grid.numbers(1)[0]


def _premultiply(grid: Grid) -> torch.Tensor:
    image = grid.read()
    colours = image * _opacity(grid, image)
    colours = torch.where(grid.extras(1)[0] == 1, (colours + 0.5).floor(), colours)
    return torch.where(grid.channel < grid.channels - 1, colours, image)


def _unpremultiply(grid: Grid) -> torch.Tensor:
    image, (bias,) = grid.read(), grid.numbers(1)
    share = _opacity(grid, image)
    image = torch.where((share > 0) & (grid.channel < grid.channels - 1), image / share, image).clamp(0, grid.white)
    return torch.where(bias > 0, (image + bias).floor(), image)


def _opacity(grid: Grid, image: torch.Tensor) -> torch.Tensor:
    return image[..., -1:] / image.new_full((), grid.white)  # by a plain number, torch multiplies with its reciprocal


def _keep_alpha(grid: Grid) -> torch.Tensor:
    alpha = grid.read(EXTRA)[..., -1:]
    return torch.where(grid.channel < grid.channels - 1, torch.where(alpha > 0, grid.read(), 0), alpha)


_OPERATIONS: dict[Kind, Callable[[Grid], torch.Tensor]] = {
    Kind.EXTEND: _extend,
    Kind.SUM: _sum,
    Kind.EXACT_SUM: _sum,
    Kind.CORRELATE: _correlate,
    Kind.NORMAL: plain_noise.normal,
    Kind.POISSON: plain_noise.poisson,
    Kind.IMPULSE: plain_noise.impulse,
    Kind.QUANTIZE: _quantize,
    Kind.TONE: _tone,
    Kind.MARK_EDGES: _mark_edges,
    Kind.BOOST_EDGES: _boost_edges,
    Kind.SWAP_CHROMA: _swap_chroma,
    Kind.OFFSET: _offset,
    Kind.PREMULTIPLY: _premultiply,
    Kind.UNPREMULTIPLY: _unpremultiply,
    Kind.KEEP_ALPHA: _keep_alpha,
    Kind.JPEG_BLOCKS: plain_jpeg.blocks,
    Kind.JPEG_PIXELS: plain_jpeg.pixels,
}
