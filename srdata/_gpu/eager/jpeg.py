"""JPEG's loss in eager torch. `_tables.jpeg` defines the numbers."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import FIRST, IN_HEIGHT, IN_LEFT, IN_TOP, IN_WIDTH, JPEG_GRID, LEFT, SECOND, TABLE, TOP
from srdata._tables.colour import has_colour
from srdata._tables.jpeg import DCT_SHIFTS, TO_RGB, TO_YCBCR


def jpeg_blocks(lanes: Lanes) -> torch.Tensor:
    height, width, tables = lanes.fields(IN_HEIGHT, IN_WIDTH, TABLE)
    subsampled = lanes["subsampled"]

    def planes_at(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        planes = _to_bytes(lanes, lanes.read(FIRST, y.minimum(height - 1), x.minimum(width - 1)))
        if has_colour(lanes.channels):
            red, green, blue = planes[..., :3].unbind(3)
            planes[..., :3] = torch.stack([(r * red + g * green + b * blue + o) >> 16 for r, g, b, o in TO_YCBCR], 3)
        return planes

    planes = planes_at(lanes.y, lanes.x)
    if has_colour(lanes.channels):
        tall = lanes["halves_height"]
        y = lanes.y.minimum((height - 1) >> tall) << tall
        bias = torch.where(lanes.x & 1 == 1, 2, tall).int()
        total = sum(planes_at(y + dy * tall, 2 * lanes.x + dx) for dy in (0, 1) for dx in (0, 1)) + bias
        planes = torch.where(_is_chroma(lanes) & (subsampled == 1), total >> 2, planes)

    integers = lanes.tables.integers
    matrix = integers[:64].view(8, 8).int()
    divisors = integers[tables + 64 * _is_chroma(lanes) + (lanes.y & 7) * 8 + (lanes.x & 7)].int()
    spectrum = _transform(_transform(planes - 128, 2, matrix, DCT_SHIFTS[0]), 1, matrix, DCT_SHIFTS[1])
    spectrum = spectrum.sign() * ((spectrum.abs() + 4 * divisors) // (8 * divisors)) * divisors
    planes = _transform(_transform(spectrum, 1, matrix.T, DCT_SHIFTS[2]), 2, matrix.T, DCT_SHIFTS[3])
    return (planes + 128).clamp(0, 255)


def jpeg(lanes: Lanes) -> torch.Tensor:
    height, width, first = lanes.fields(IN_HEIGHT, IN_WIDTH, SECOND)
    subsampled = lanes["subsampled"]
    y = lanes.y + lanes.field(TOP) - lanes.field(IN_TOP)
    x = lanes.x + lanes.field(LEFT) - lanes.field(IN_LEFT)
    down = width + -width % JPEG_GRID
    first = first + lanes.channel * (height + -height % JPEG_GRID) * down

    def planes_at(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return lanes.arena[first + y * down + x].int()

    planes = planes_at(y, x)
    if has_colour(lanes.channels):
        tall = lanes["halves_height"]
        near_y = y >> tall
        near_x = x >> 1
        bias = torch.where(x & 1 == 1, 8 - tall, 4 + 4 * tall).int()
        far_y = (near_y + tall * (2 * (y & 1) - 1)).clamp(min=0).minimum((height - 1) >> tall)
        far_x = (near_x + 2 * (x & 1) - 1).clamp(min=0).minimum((width - 1) >> 1)
        nearest = planes_at(near_y, near_x)
        smooth = 9 * nearest + 3 * (planes_at(far_y, near_x) + planes_at(near_y, far_x)) + planes_at(far_y, far_x)
        enlarged = torch.where(width > 4, (smooth + bias) >> 4, nearest)
        luma, blue, red = torch.where(_is_chroma(lanes) & (subsampled == 1), enlarged, planes)[..., :3].unbind(3)
        colours = [luma + ((b * (blue - 128) + r * (red - 128) + 32768) >> 16) for b, r in TO_RGB]
        planes[..., :3] = torch.stack(colours, 3).clamp(0, 255)

    image = lanes.read(FIRST, y, x)
    level = lanes["from_byte"]
    deep = (image.clamp(0, lanes.white) + (planes - _to_bytes(lanes, image)) * level).clamp(0, lanes.white)
    return torch.where(lanes["keep_depth"] == 1, deep, planes * level)


def _is_chroma(lanes: Lanes) -> torch.Tensor:
    return ((lanes.channel == 1) | (lanes.channel == 2)) & has_colour(lanes.channels)


def _to_bytes(lanes: Lanes, image: torch.Tensor) -> torch.Tensor:
    return ((image * lanes["to_byte"]).clamp(0, 255) + 0.5).int()


def _transform(planes: torch.Tensor, dim: int, matrix: torch.Tensor, shift: int) -> torch.Tensor:
    """Multiply each run of 8 along `dim` by the matrix. Not every device has an integer matmul."""
    runs = planes.unflatten(dim, (-1, 8))
    columns = matrix.T.reshape(8, 8, *[1] * (3 - dim))
    total = torch.full_like(runs, 1 << (shift - 1))
    for index in range(8):
        total += runs.narrow(dim + 1, index, 1) * columns[index]
    return (total >> shift).flatten(dim, dim + 1)
