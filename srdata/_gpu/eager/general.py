"""The general operations from which steps are built, in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import LEFT, SECOND, TAPS, TOP, WEIGHTS


def _weights(lanes: Lanes, place: torch.Tensor) -> torch.Tensor:
    return lanes.tables.floats[lanes.field(WEIGHTS) + place]


def add(lanes: Lanes) -> torch.Tensor:
    return lanes.read() * lanes["first"] + lanes.read(SECOND) * lanes["second"]


def magnitude(lanes: Lanes) -> torch.Tensor:
    return (lanes.read().square() + lanes.read(SECOND).square()).sqrt()


def mask(lanes: Lanes) -> torch.Tensor:
    y = (lanes.y + lanes.field(TOP)) % lanes["tall"]
    x = (lanes.x + lanes.field(LEFT)) % lanes["wide"]
    image = lanes.read()
    values = _weights(lanes, (y * lanes["wide"] + x) * lanes["deep"] + lanes.channel % lanes["deep"])
    return torch.where(lanes["adds"] == 1, image + values, image * values)


def matrix(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    row = 3 * lanes.channel.clamp(max=2)
    a, b, c = (_weights(lanes, row + colour) * image[..., colour, None] for colour in range(3))
    return torch.where(lanes.channel < 3, a + b + c, image)


def curve(lanes: Lanes) -> torch.Tensor:
    steps = lanes.field(TAPS) - 1
    place = (lanes.read() * lanes["to_index"]).clamp(min=0).minimum(steps)
    at = place.long().clamp(min=0).minimum(steps - 1)  # limited again, since NaN becomes any integer
    below = _weights(lanes, at)
    return (below + (place - at) * (_weights(lanes, at + 1) - below)) * lanes.white
