"""The weighted sum of frames, in eager torch."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import SECOND


def accumulate(lanes: Lanes) -> torch.Tensor:
    total = torch.where(lanes["is_first"] == 1, 0, lanes.read(SECOND)) + lanes["weight"] * lanes.read()
    return torch.where(lanes["rounds"] == 1, (total + 0.5).floor().clamp(min=0).minimum(lanes["top"]), total)
