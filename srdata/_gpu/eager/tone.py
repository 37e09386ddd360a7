"""Tone, rounding and alpha in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import SECOND
from srdata._tables.colour import luma_weights


def quantize(lanes: Lanes) -> torch.Tensor:
    levels = lanes["levels"]
    level = ((lanes.read() * lanes["to_levels"]).clamp(min=0).minimum(levels) + 0.5).floor()
    value = level / levels * lanes["top"]
    return torch.where(lanes["integral"] == 1, (value + 0.5).floor(), value)


def tone(lanes: Lanes) -> torch.Tensor:
    saturation = lanes["saturation"]
    gain = lanes["gain"]
    offset = lanes["offset"]
    gamma = lanes["gamma"]
    image = lanes.read()
    gray = lanes.luma(image)
    saturates = (saturation != 1) & (lanes.channel < len(luma_weights(lanes.channels)))
    image = (torch.where(saturates, gray + saturation * (image - gray), image) * gain + offset).clamp(0, lanes.white)
    return torch.where(gamma == 1, image, (image / lanes.white) ** gamma * lanes.white)


def clip(lanes: Lanes) -> torch.Tensor:
    return lanes.read().clamp(0, lanes.white)


def confine(lanes: Lanes) -> torch.Tensor:
    return lanes.read().maximum(lanes["low"]).minimum(lanes["high"])


def swap_chroma(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    smooth = lanes.read(SECOND)
    return torch.where(lanes.channel < 3, (smooth + lanes.luma(image - smooth)).clamp(0, lanes.white), image)


def offset(lanes: Lanes) -> torch.Tensor:
    return lanes.read() + lanes["amount"]


def premultiply(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    colours = image * _opacity(lanes, image)
    colours = torch.where(lanes["rounds"] == 1, (colours + 0.5).floor(), colours)
    return torch.where(lanes.channel < lanes.channels - 1, colours, image)


def unpremultiply(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    bias = lanes["bias"]
    share = _opacity(lanes, image)
    image = torch.where((share > 0) & (lanes.channel < lanes.channels - 1), image / share, image).clamp(0, lanes.white)
    return torch.where(bias > 0, (image + bias).floor(), image)


def keep_alpha(lanes: Lanes) -> torch.Tensor:
    alpha = lanes.read(SECOND)[..., -1:]
    return torch.where(lanes.channel < lanes.channels - 1, torch.where(alpha > 0, lanes.read(), 0), alpha)


def _opacity(lanes: Lanes, image: torch.Tensor) -> torch.Tensor:
    return image[..., -1:] / image.new_full((), lanes.white)  # by a plain number, torch multiplies with its reciprocal
