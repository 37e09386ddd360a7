"""The operations that keep no-data out of valid pixels, in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import SECOND, THIRD


def mark_missing(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    return image.isnan() | (image == lanes["nodata"]) | (image > lanes["above"])


def replace(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    value = lanes["value"]
    return torch.where(lanes.read(SECOND) != 0, value, torch.where(image == value, value + lanes["nudge"], image))


def where(lanes: Lanes) -> torch.Tensor:
    test = lanes.read()
    return torch.where((test >= lanes["low"]) & (test <= lanes["high"]), lanes.read(SECOND), lanes.read(THIRD))


def divide(lanes: Lanes) -> torch.Tensor:
    weight = lanes["offset"] + lanes["gain"] * lanes.read(SECOND)
    return torch.where(weight > lanes["least"], lanes.read() / weight, 0)
