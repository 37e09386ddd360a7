"""JPEG's loss in plain torch operations. `_filters.jpeg` defines the numbers."""

import torch

from srdata._filters import jpeg
from srdata._filters.colour import has_colour
from srdata.torch._batch.grid import Grid
from srdata.torch._batch.jobs import IN, JPEG_GRID


def blocks(grid: Grid) -> torch.Tensor:
    height, width, subsampled, tables = grid.extras(4)

    def planes_at(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        planes = _to_bytes(grid, grid.read(IN, y.minimum(height - 1), x.minimum(width - 1)))
        if has_colour(grid.channels):
            red, green, blue = planes[..., :3].unbind(3)
            planes[..., :3] = torch.stack(
                [(r * red + g * green + b * blue + o) >> 16 for r, g, b, o in jpeg.TO_YCBCR], 3
            )
        return planes

    planes = planes_at(grid.y, grid.x)
    if has_colour(grid.channels):
        y = 2 * grid.y.minimum((height - 1) >> 1)
        total = sum(planes_at(y + dy, 2 * grid.x + dx) for dy in (0, 1) for dx in (0, 1)) + 1 + (grid.x.int() & 1)
        planes = torch.where(_is_chroma(grid) & (subsampled == 1), total >> 2, planes)

    integers = grid.launch.tables.integers
    matrix = integers[:64].view(8, 8).int()
    divisors = integers[tables + 64 * _is_chroma(grid) + (grid.y & 7) * 8 + (grid.x & 7)].int()
    spectrum = _transform(_transform(planes - 128, 2, matrix, jpeg.DCT_SHIFTS[0]), 1, matrix, jpeg.DCT_SHIFTS[1])
    spectrum = spectrum.sign() * ((spectrum.abs() + 4 * divisors) // (8 * divisors)) * divisors
    planes = _transform(_transform(spectrum, 1, matrix.T, jpeg.DCT_SHIFTS[2]), 2, matrix.T, jpeg.DCT_SHIFTS[3])
    return (planes + 128).clamp(0, 255)


def pixels(grid: Grid) -> torch.Tensor:
    height, width, subsampled, first, top, left, keep_depth = grid.extras(7)
    y, x = grid.y + top, grid.x + left
    down = width + -width % JPEG_GRID
    first = first + grid.channel * (height + -height % JPEG_GRID) * down

    def planes_at(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return grid.arena[first + y * down + x].int()

    planes = planes_at(y, x)
    if has_colour(grid.channels):
        near_y, near_x = y >> 1, x >> 1
        far_y = (near_y + 2 * (y & 1) - 1).clamp(min=0).minimum((height - 1) >> 1)
        far_x = (near_x + 2 * (x & 1) - 1).clamp(min=0).minimum((width - 1) >> 1)
        nearest = planes_at(near_y, near_x)
        smooth = 9 * nearest + 3 * (planes_at(far_y, near_x) + planes_at(near_y, far_x)) + planes_at(far_y, far_x)
        enlarged = torch.where(width > 4, (smooth + 8 - (x.int() & 1)) >> 4, nearest)
        luma, blue, red = torch.where(_is_chroma(grid) & (subsampled == 1), enlarged, planes)[..., :3].unbind(3)
        colours = [luma + ((b * (blue - 128) + r * (red - 128) + 32768) >> 16) for b, r in jpeg.TO_RGB]
        planes[..., :3] = torch.stack(colours, 3).clamp(0, 255)

    image, level = grid.read(IN, y, x), grid.numbers(2)[1]
    deep = (image.clamp(0, grid.white) + (planes - _to_bytes(grid, image)) * level).clamp(0, grid.white)
    return torch.where(keep_depth == 1, deep, planes * level)


def _is_chroma(grid: Grid) -> torch.Tensor:
    return ((grid.channel == 1) | (grid.channel == 2)) & has_colour(grid.channels)


def _to_bytes(grid: Grid, image: torch.Tensor) -> torch.Tensor:
    return ((image * grid.numbers(1)[0]).clamp(0, 255) + 0.5).int()


def _transform(planes: torch.Tensor, dim: int, matrix: torch.Tensor, shift: int) -> torch.Tensor:
    """Multiply each run of 8 along `dim` by the matrix. Not every device has an integer matmul."""
    runs = planes.unflatten(dim, (-1, 8))
    columns = matrix.T.reshape(8, 8, *[1] * (3 - dim))
    total = torch.full_like(runs, 1 << (shift - 1))
    for index in range(8):
        total += runs.narrow(dim + 1, index, 1) * columns[index]
    return (total >> shift).flatten(dim, dim + 1)
