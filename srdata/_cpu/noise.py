"""Noise kernels. `_filters.noise` defines the numbers."""

from typing import Any

import numpy as np
from numba import float32, int32, uint32
from numba.core import types

from srdata._base.arrays import FLOAT32
from srdata._cpu.colour import luma_row, spread_row
from srdata._cpu.jit import inlined, kernel, reads, writes
from srdata._cpu.pointwise import limit
from srdata._cpu.rows import as_rows
from srdata._cpu.simd import row
from srdata._filters import noise
from srdata._filters.colour import luma_weights
from srdata._plan.values import Impulse, Noise, Normal, Poisson

_NO_MIX = np.zeros((0, 3), FLOAT32)


def add_noise(image: np.ndarray, step: Noise, top: int, left: int, white: float) -> np.ndarray:
    """Add a step's noise to a float32 window whose first pixel is at (top, left) of its image."""
    _, width, channels = image.shape
    source = as_rows(image)
    target = np.empty(source.shape, FLOAT32)
    planes = 1 if step.gray else channels
    scratch = np.empty((3, width * planes), FLOAT32)
    place = step.key & 0xFFFFFFFF, step.key >> 32, top, left * planes
    limits = (0.0, white) if step.clip else (-np.inf, np.inf)
    common = source, target, scratch, place, limits, channels, *step.constants(white)
    if isinstance(step, Normal):
        mix = np.array(step.mix, FLOAT32) if step.mix else _NO_MIX
        _normal()(*common, step.speckle, mix)
    elif isinstance(step, Poisson):
        _poisson()(*common, luma_weights(channels))
    else:
        assert isinstance(step, Impulse)
        _impulse()(*common, white)
    return target.reshape(image.shape)


@inlined
def _mix(h: Any) -> Any:
    h = uint32(h)
    h = uint32(uint32(h ^ (h >> uint32(16))) * uint32(noise.MIX[0]))
    h = uint32(uint32(h ^ (h >> uint32(15))) * uint32(noise.MIX[1]))
    return uint32(h ^ (h >> uint32(15)))


@inlined
def _row_keys(place: Any, y: int) -> Any:
    low, high, top, left = place
    return uint32(_mix((top + y) ^ low) + high + left * noise.GOLDEN), uint32(_mix((top + y) ^ high) + low)


@inlined
def _bits(keys: Any, x: int) -> Any:
    return _mix(_mix(uint32(x) * uint32(noise.GOLDEN) + keys[0]) ^ keys[1])


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    value = float32(coefficients[0])
    for power in range(1, len(coefficients)):
        value = value * x + float32(coefficients[power])
    return value


@inlined
def _uniform(bits: Any) -> Any:
    return (float32(int32(bits >> uint32(9))) + float32(0.5)) * float32(2.0**-23)


@inlined
def _gaussian(bits: Any) -> Any:
    # The float's own exponent gives the logarithm its whole part, and the tails their resolution.
    tail = np.float32(float32(int32(bits >> uint32(1))) + float32(0.5)).view(np.int32)
    mantissa = np.int32((tail & 0x7FFFFF) | 0x3F800000).view(np.float32)
    depth = float32(int32(159 - (tail >> 23))) - _polynomial(noise.LOG2, mantissa - float32(1.5))
    value = _polynomial(noise.NORMAL, np.sqrt(depth) - float32(3))
    return -value if bits & uint32(1) else value


@inlined
def _large_count(rate: Any, z: Any) -> Any:
    root, square = np.sqrt(rate), z * z
    second = float32(1 / 3) + square * float32(1 / 6)
    third = z * (float32(-1 / 36) - square * float32(1 / 72))
    fourth = float32(-8 / 405) + square * (float32(7 / 810) + square * float32(1 / 270))
    return max(np.floor(rate + (root * z + (second + (third + fourth / root) / root))), float32(0))


@inlined
def _small_count(rate: Any, uniform: Any) -> Any:
    term = _polynomial(noise.EXP_EIGHTH, rate)
    for _ in range(3):
        term *= term
    total, count = term, float32(0)
    for k in range(1, noise.POISSON_TERMS + 1):
        term = term * (rate * float32(1 / k))
        term = term if term > float32(noise.POISSON_NEGLIGIBLE) else float32(0)
        count += float32(1) if (uniform > total) & (term > 0) else float32(0)
        total += term
    return count


@inlined
def _to_every_channel(field: Any, target: Any, channels: int) -> None:
    spread_row(field, target, 1 if len(field) == len(target) else channels)


def _signature(*extra: Any) -> Any:
    place, limits = types.UniTuple(types.int64, 4), types.UniTuple(types.float64, 2)
    return lambda: (reads(FLOAT32), writes(FLOAT32), writes(FLOAT32), place, limits, types.intp, *extra)


@kernel(_signature(float32, types.boolean, reads(FLOAT32, 2, "C")))
def _normal(
    source: Any, target: Any, scratch: Any, place: Any, limits: Any, channels: int, sigma: Any, speckle: bool, mix: Any
) -> None:
    field = row(scratch, 0)
    for y in range(len(source)):
        keys, before, after = _row_keys(place, y), row(source, y), row(target, y)
        for x in range(len(field)):
            field[x] = _gaussian(_bits(keys, x))
        if len(mix):
            for x in range(0, len(field), channels):
                a, b, c = field[x], field[x + 1], field[x + 2]
                for channel in range(3):
                    field[x + channel] = mix[channel, 0] * a + mix[channel, 1] * b + mix[channel, 2] * c
        _to_every_channel(field, after, channels)
        for x in range(len(after)):
            after[x] = limit(before[x] + after[x] * (sigma * before[x] if speckle else sigma), *limits)


@kernel(_signature(float32, float32, float32, reads(FLOAT32, 1, "C")))
def _poisson(
    source: Any,
    target: Any,
    scratch: Any,
    place: Any,
    limits: Any,
    channels: int,
    to_rate: Any,
    to_value: Any,
    peak: Any,
    luma: Any,
) -> None:
    field, rates = row(scratch, 0), row(scratch, 1)
    for y in range(len(source)):
        keys, before, after = _row_keys(place, y), row(source, y), row(target, y)
        light = before
        if len(field) != len(before):
            luma_row(before, row(scratch, 2), channels, luma)
            light = row(scratch, 2)
        for x in range(len(field)):
            rates[x] = rate = limit(light[x] * to_rate, 0, peak)
            field[x] = _large_count(max(rate, float32(noise.POISSON_SMALL)), _gaussian(_bits(keys, x))) - rate
        # The sum is slow, so only stretches with dark pixels pay for it.
        for first in range(0, len(field), 64):
            few, part = rates[first : first + 64], field[first : first + 64]
            dark = False
            for x in range(len(few)):
                dark |= few[x] < float32(noise.POISSON_SMALL)
            if dark:
                for x in range(len(few)):
                    count = _small_count(min(few[x], float32(noise.POISSON_SMALL)), _uniform(_bits(keys, first + x)))
                    part[x] = count - few[x] if few[x] < float32(noise.POISSON_SMALL) else part[x]
        _to_every_channel(field, after, channels)
        for x in range(len(after)):
            after[x] = limit(before[x] + after[x] * to_value, *limits)


@kernel(_signature(float32, float32, float32))
def _impulse(
    source: Any, target: Any, scratch: Any, place: Any, limits: Any, channels: int, amount: Any, salt: Any, white: Any
) -> None:
    field = row(scratch, 0)
    for y in range(len(source)):
        keys, before, after = _row_keys(place, y), row(source, y), row(target, y)
        for x in range(len(field)):
            field[x] = _uniform(_bits(keys, x))
        _to_every_channel(field, after, channels)
        for x in range(len(after)):
            after[x] = white if after[x] < salt else float32(0) if after[x] < amount else limit(before[x], *limits)
