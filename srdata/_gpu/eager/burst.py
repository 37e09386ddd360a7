"""Reading an image through an affine map, in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import FIRST, FULL_HEIGHT, FULL_WIDTH, IN_LEFT, IN_TOP, WEIGHTS


def affine(lanes: Lanes) -> torch.Tensor:
    columns, across = _taps(lanes, 0, lanes.field(IN_LEFT), lanes.field(FULL_WIDTH))
    rows, down = _taps(lanes, 3, lanes.field(IN_TOP), lanes.field(FULL_HEIGHT))
    total = lanes.arena.new_zeros(())
    for y, weight in zip(rows, down, strict=True):
        line = sum(lanes.read(FIRST, y, x) * share for x, share in zip(columns, across, strict=True))
        total = total + line * weight
    return total


def _taps(
    lanes: Lanes, row: int, origin: torch.Tensor, length: torch.Tensor
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Along one axis: the four places around each pixel's, within the input's window, and their weights."""
    by_x, by_y, offset = (lanes.tables.floats[lanes.field(WEIGHTS) + row + at] for at in range(3))
    place = by_x * lanes.x + by_y * lanes.y + offset
    share = place - place.floor()
    rest = 1 - share
    outer = -0.5 * share * rest * lanes["cubic"]
    before, after = outer * rest, outer * share
    turns = [(place.floor().long() + origin + tap) % (2 * length) for tap in range(-1, 3)]
    places = [turn.minimum(2 * length - 1 - turn) - origin for turn in turns]
    return places, [before, rest - 2 * before + after, share - 2 * after + before, after]
