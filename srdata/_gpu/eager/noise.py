"""Noise in eager torch. `_tables.noise` defines the numbers."""

import torch

from srdata._gpu.eager.lanes import Lanes
from srdata._gpu.jobs import LEFT, TOP, WEIGHTS
from srdata._tables import noise


def gaussian_noise(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    field = _gaussian(_bits(lanes))
    sigma = lanes["sigma"]
    if lanes.channels >= 3:
        a, b, c = field[..., :3].split(1, dim=3)
        mixed = lanes["mixed"]
        mix = [lanes.tables.floats[(lanes.field(WEIGHTS) + entry) * mixed] for entry in range(9)]
        blend = torch.cat([mix[row] * a + mix[row + 1] * b + mix[row + 2] * c for row in (0, 3, 6)], dim=3)
        field[..., :3] = torch.where(mixed == 1, blend, field[..., :3])
    return _limited(lanes, image + field * torch.where(lanes["speckle"] == 1, sigma * image, sigma))


def poisson_noise(lanes: Lanes) -> torch.Tensor:
    image = lanes.read()
    bits = _bits(lanes)
    light = torch.where(lanes["gray"] == 1, lanes.luma(image), image)
    rate = (light * lanes["to_rate"]).clamp(min=0).minimum(lanes["peak"])
    few = _small_count(rate.clamp(max=noise.POISSON_SMALL), _uniform(bits))
    many = _large_count(rate.clamp(min=noise.POISSON_SMALL), _gaussian(bits))
    return _limited(lanes, image + (torch.where(rate < noise.POISSON_SMALL, few, many) - rate) * lanes["to_value"])


def impulse_noise(lanes: Lanes) -> torch.Tensor:
    draw = _uniform(_bits(lanes))
    image = _limited(lanes, lanes.read())
    return torch.where(draw < lanes["salt"], lanes.white, torch.where(draw < lanes["amount"], 0, image))


def _limited(lanes: Lanes, image: torch.Tensor) -> torch.Tensor:
    return image.clamp(lanes["low"], lanes["high"])


# torch has little arithmetic on uint32. int32 wraps around alike, but its shift needs a mask.


def _shifted(bits: torch.Tensor, by: int) -> torch.Tensor:
    return (bits >> by) & (2 ** (32 - by) - 1)


def _mix(h: torch.Tensor) -> torch.Tensor:
    h = (h ^ _shifted(h, 16)) * noise.MIX[0]
    h = (h ^ _shifted(h, 15)) * noise.MIX[1]
    return h ^ _shifted(h, 15)


def _bits(lanes: Lanes) -> torch.Tensor:
    low = lanes["key_low"].int()
    high = lanes["key_high"].int()
    y = (lanes.y + lanes.field(TOP)).int()
    x = (lanes.x + lanes.field(LEFT)).int()
    place = torch.where(lanes["gray"] == 1, x, x * lanes.channels + lanes.channel.int())
    return _mix(_mix(place * (noise.GOLDEN - 2**32) + (_mix(y ^ low) + high)) ^ (_mix(y ^ high) + low))


def _polynomial(coefficients: tuple[float, ...], x: torch.Tensor) -> torch.Tensor:
    value = torch.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        value.mul_(x).add_(coefficient)
    return value


def _root(x: torch.Tensor) -> torch.Tensor:
    """On a CPU, torch's float32 root may be off in the last bit, which can tip a count."""
    return x.double().sqrt().float() if x.is_cpu else x.sqrt()


def _uniform(bits: torch.Tensor) -> torch.Tensor:
    return (_shifted(bits, 9).float() + 0.5) * 2.0**-23


def _gaussian(bits: torch.Tensor) -> torch.Tensor:
    tail = (_shifted(bits, 1).float() + 0.5).view(torch.int32)
    mantissa = ((tail & 0x7FFFFF) | 0x3F800000).view(torch.float32)
    depth = (159 - (tail >> 23)).float() - _polynomial(noise.LOG2, mantissa - 1.5)
    value = _polynomial(noise.NORMAL, _root(depth) - 3)
    return torch.where(bits & 1 == 1, -value, value)


def _large_count(rate: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
    root = _root(rate)
    square = z * z
    second = 1 / 3 + square * (1 / 6)
    third = z * (-1 / 36 - square * (1 / 72))
    fourth = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    return (rate + (root * z + (second + (third + fourth / root) / root))).floor().clamp(min=0)


def _small_count(rate: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    term = _polynomial(noise.EXP_EIGHTH, rate).square().square().square()
    total = term
    count = torch.zeros_like(rate)
    for k in range(1, noise.POISSON_TERMS + 1):
        term = torch.threshold(term * (rate * (1 / k)), noise.POISSON_NEGLIGIBLE, 0)
        count += (uniform > total) & (term > 0)
        total = total + term
    return count
