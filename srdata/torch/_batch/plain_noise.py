"""Noise in plain torch operations. `_filters.noise` defines the numbers."""

import torch

from srdata._filters import noise
from srdata.torch._batch.grid import Grid


def normal(grid: Grid) -> torch.Tensor:
    (*_, speckle, mixed), (low, high, sigma, *mix) = grid.extras(7), grid.numbers(12)
    image, field = grid.read(), _gaussian(_bits(grid))
    if grid.channels >= 3:
        a, b, c = field[..., :3].split(1, dim=3)
        blend = torch.cat([mix[row] * a + mix[row + 1] * b + mix[row + 2] * c for row in (0, 3, 6)], dim=3)
        field[..., :3] = torch.where(mixed == 1, blend, field[..., :3])
    return (image + field * torch.where(speckle == 1, sigma * image, sigma)).clamp(low, high)


def poisson(grid: Grid) -> torch.Tensor:
    gray, (low, high, to_rate, to_value, peak) = grid.extras(5)[-1], grid.numbers(5)
    image, bits = grid.read(), _bits(grid)
    rate = (torch.where(gray == 1, grid.luma(image), image) * to_rate).clamp(min=0).minimum(peak)
    few = _small_count(rate.clamp(max=noise.POISSON_SMALL), _uniform(bits))
    many = _large_count(rate.clamp(min=noise.POISSON_SMALL), _gaussian(bits))
    return (image + (torch.where(rate < noise.POISSON_SMALL, few, many) - rate) * to_value).clamp(low, high)


def impulse(grid: Grid) -> torch.Tensor:
    low, high, amount, salt = grid.numbers(4)
    draw = _uniform(_bits(grid))
    return torch.where(draw < salt, grid.white, torch.where(draw < amount, 0, grid.read().clamp(low, high)))


# torch has little arithmetic on uint32. int32 wraps around alike, but its shift needs a mask.


def _shifted(bits: torch.Tensor, by: int) -> torch.Tensor:
    return (bits >> by) & (2 ** (32 - by) - 1)


def _mix(h: torch.Tensor) -> torch.Tensor:
    h = (h ^ _shifted(h, 16)) * noise.MIX[0]
    h = (h ^ _shifted(h, 15)) * noise.MIX[1]
    return h ^ _shifted(h, 15)


def _bits(grid: Grid) -> torch.Tensor:
    low, high, top, left, gray = (field.int() for field in grid.extras(5))
    y, x = grid.y.int() + top, grid.x.int() + left
    place = torch.where(gray == 1, x, x * grid.channels + grid.channel.int())
    return _mix(_mix(place * (noise.GOLDEN - 2**32) + (_mix(y ^ low) + high)) ^ (_mix(y ^ high) + low))


def _polynomial(coefficients: tuple[float, ...], x: torch.Tensor) -> torch.Tensor:
    value = torch.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        value.mul_(x).add_(coefficient)
    return value


def _uniform(bits: torch.Tensor) -> torch.Tensor:
    return (_shifted(bits, 9).float() + 0.5) * 2.0**-23


def _gaussian(bits: torch.Tensor) -> torch.Tensor:
    tail = (_shifted(bits, 1).float() + 0.5).view(torch.int32)
    mantissa = ((tail & 0x7FFFFF) | 0x3F800000).view(torch.float32)
    depth = (159 - (tail >> 23)).float() - _polynomial(noise.LOG2, mantissa - 1.5)
    value = _polynomial(noise.NORMAL, depth.sqrt() - 3)
    return torch.where(bits & 1 == 1, -value, value)


def _large_count(rate: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
    root, square = rate.sqrt(), z * z
    second = 1 / 3 + square * (1 / 6)
    third = z * (-1 / 36 - square * (1 / 72))
    fourth = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    return (rate + (root * z + (second + (third + fourth / root) / root))).floor().clamp(min=0)


def _small_count(rate: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    term = _polynomial(noise.EXP_EIGHTH, rate).square().square().square()
    total, count = term, torch.zeros_like(rate)
    for k in range(1, noise.POISSON_TERMS + 1):
        term = torch.threshold(term * (rate * (1 / k)), noise.POISSON_NEGLIGIBLE, 0)
        count += (uniform > total) & (term > 0)
        total = total + term
    return count
