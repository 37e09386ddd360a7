"""Packing and unpacking a Bayer mosaic, in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import FIRST, IN_LEFT, IN_TOP, LEFT, TOP


def pack_mosaic(lanes: Lanes) -> torch.Tensor:
    place = lanes.channel
    return lanes.read(FIRST, 2 * lanes.y + place // 2, 2 * lanes.x + place % 2, lanes["colours"] >> 2 * place & 3)


def unpack_mosaic(lanes: Lanes) -> torch.Tensor:
    y, x = lanes.y + lanes.field(TOP), lanes.x + lanes.field(LEFT)
    return lanes.read(FIRST, y // 2 - lanes.field(IN_TOP), x // 2 - lanes.field(IN_LEFT), y % 2 * 2 + x % 2)
