"""Noise kernels. `_tables.noise` defines the numbers."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._cpu.colour import luma_row, spread_row
from srdata._cpu.pointwise import limit
from srdata._cpu.rows import as_rows
from srdata._jit import simd
from srdata._jit.arithmetic import any_lane, floor, lane_numbers, maximum, minimum, reinterpret, sqrt, to_float, where
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import float32, types, uint32
from srdata._jit.simd import row
from srdata._plan.ops import GaussianNoise, ImpulseNoise, Noise, PoissonNoise
from srdata._tables import noise
from srdata._tables.colour import luma_weights

# A value is one long chain of operations, so several must be under way at once.
_REGISTERS = 8 if simd.REGISTER_BYTES == 64 else 4
_LANES = _REGISTERS * simd.REGISTER_BYTES // 4
_NO_MIX = np.zeros((0, 3), FLOAT32)


def add_noise(image: np.ndarray, op: Noise, top: int, left: int, white: float) -> np.ndarray:
    """Add noise to a float32 window whose first pixel is at (top, left) of its image."""
    _, width, channels = image.shape
    source = as_rows(image)
    target = np.empty(source.shape, FLOAT32)
    planes = 1 if op.gray else channels
    scratch = np.full((3, width * channels + _LANES), white, FLOAT32)  # spare lanes must not look dark
    place = op.key_low, op.key_high, top, left * planes
    common = source, target, scratch, place, (op.low, op.high), channels, planes
    if isinstance(op, GaussianNoise):
        _normal()(*common, op.sigma, op.speckle, _NO_MIX if op.mix is None else op.mix)
    elif isinstance(op, PoissonNoise):
        _poisson()(*common, op.to_rate, op.to_value, op.peak, luma_weights(channels))
    else:
        assert isinstance(op, ImpulseNoise)
        _impulse()(*common, op.amount, op.salt, white)
    return target.reshape(image.shape)


@inlined
def _mix(h: Any) -> Any:
    h = (h ^ (h >> 16)) * noise.MIX[0]
    h = (h ^ (h >> 15)) * noise.MIX[1]
    return h ^ (h >> 15)


@inlined
def _row_keys(scratch: Any, place: Any, y: int) -> Any:
    """The counters of a row's first vector, and the key that the whole row shares."""
    low, high, top, left = place
    zero = reinterpret(simd.zeros(scratch, _REGISTERS), uint32)
    first = (lane_numbers(zero) + left) * noise.GOLDEN + (_mix(zero + ((top + y) ^ low)) + high)
    return first, _mix(zero + ((top + y) ^ high)) + low


@inlined
def _bits(keys: Any, x: int) -> Any:
    return _mix(_mix(keys[0] + x * noise.GOLDEN) ^ keys[1])


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    value = x * coefficients[0] + coefficients[1]
    for power in range(2, len(coefficients)):
        value = value * x + coefficients[power]
    return value


@inlined
def _uniform(bits: Any) -> Any:
    return (to_float(bits >> 9) + 0.5) * 2.0**-23


@inlined
def _gaussian(bits: Any) -> Any:
    # The float's own exponent gives the logarithm its whole part, and the tails their resolution.
    tail = reinterpret(to_float(bits >> 1) + 0.5, uint32)
    mantissa = reinterpret((tail & 0x7FFFFF) | 0x3F800000, float32)
    depth = to_float(159 - (tail >> 23)) - _polynomial(noise.LOG2, mantissa - 1.5)
    value = _polynomial(noise.NORMAL, sqrt(depth) - 3)
    return reinterpret(reinterpret(value, uint32) ^ (bits << 31), float32)


@inlined
def _large_count(rate: Any, z: Any) -> Any:
    root, square = sqrt(rate), z * z
    second = 1 / 3 + square * (1 / 6)
    third = z * (-1 / 36 - square * (1 / 72))
    fourth = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    return maximum(floor(rate + (root * z + (second + (third + fourth / root) / root))), 0)


@inlined
def _small_count(rate: Any, uniform: Any) -> Any:
    term = _polynomial(noise.EXP_EIGHTH, rate)
    for _ in range(3):
        term = term * term
    total, count = term, rate * 0
    for k in range(1, noise.POISSON_TERMS + 1):
        term = term * (rate * (1 / k))
        goes_on = (uniform > total) & (term > noise.POISSON_NEGLIGIBLE)
        if not any_lane(goes_on):
            break
        term, count = where(goes_on, term, 0), where(goes_on, count + 1, count)
        total += term
    return count


@inlined
def _spread(scratch: Any, length: int, channels: int, planes: int) -> int:
    """Give gray noise to every channel. Returns the row of `scratch` that then holds a value for each."""
    if planes == channels:
        return 0
    spread_row(row(scratch, 0)[: length // channels], row(scratch, 2), channels)
    return 2


def _signature(*extra: Any) -> Any:
    place, limits = types.UniTuple(types.int64, 4), types.UniTuple(types.float64, 2)
    return lambda: (reads(FLOAT32), writes(FLOAT32), writes(FLOAT32), place, limits, types.intp, types.intp, *extra)


# Each kernel fills the first row of `scratch` with a row of noise, in whole vectors, and then applies it.


@kernel(_signature(float32, types.boolean, reads(FLOAT32, 2, "C")))
def _normal(
    source: Any,
    target: Any,
    scratch: Any,
    place: Any,
    limits: Any,
    channels: int,
    planes: int,
    sigma: Any,
    speckle: bool,
    mix: Any,
) -> None:
    field = row(scratch, 0)
    for y in range(len(source)):
        keys, before, after = _row_keys(scratch, place, y), row(source, y), row(target, y)
        for x in range(0, len(after) // channels * planes, _LANES):
            simd.store(field, x, _gaussian(_bits(keys, x)))
        if len(mix):
            for x in range(0, len(after), channels):
                a, b, c = field[x], field[x + 1], field[x + 2]
                for channel in range(3):
                    field[x + channel] = mix[channel, 0] * a + mix[channel, 1] * b + mix[channel, 2] * c
        values = row(scratch, _spread(scratch, len(after), channels, planes))
        for x in range(len(after)):
            after[x] = limit(before[x] + values[x] * (sigma * before[x] if speckle else sigma), *limits)


@kernel(_signature(float32, float32, float32, reads(FLOAT32, 1, "C")))
def _poisson(
    source: Any,
    target: Any,
    scratch: Any,
    place: Any,
    limits: Any,
    channels: int,
    planes: int,
    to_rate: Any,
    to_value: Any,
    peak: Any,
    luma: Any,
) -> None:
    field, light = row(scratch, 0), row(scratch, 1)
    for y in range(len(source)):
        keys, before, after = _row_keys(scratch, place, y), row(source, y), row(target, y)
        luma_row(before, light[: len(before) // channels * planes], channels // planes, luma)
        for x in range(0, len(after) // channels * planes, _LANES):
            rate = minimum(maximum(simd.load(light, x, simd.zeros(scratch, _REGISTERS)) * to_rate, 0), peak)
            bits, is_dark = _bits(keys, x), rate < noise.POISSON_SMALL
            count = _large_count(maximum(rate, noise.POISSON_SMALL), _gaussian(bits))
            if any_lane(is_dark):
                count = where(is_dark, _small_count(where(is_dark, rate, 0), _uniform(bits)), count)
            simd.store(field, x, count - rate)
        values = row(scratch, _spread(scratch, len(after), channels, planes))
        for x in range(len(after)):
            after[x] = limit(before[x] + values[x] * to_value, *limits)


@kernel(_signature(float32, float32, float32))
def _impulse(
    source: Any,
    target: Any,
    scratch: Any,
    place: Any,
    limits: Any,
    channels: int,
    planes: int,
    amount: Any,
    salt: Any,
    white: Any,
) -> None:
    for y in range(len(source)):
        keys, before, after = _row_keys(scratch, place, y), row(source, y), row(target, y)
        for x in range(0, len(after) // channels * planes, _LANES):
            simd.store(scratch, x, _uniform(_bits(keys, x)))
        values = row(scratch, _spread(scratch, len(after), channels, planes))
        for x in range(len(after)):
            after[x] = white if values[x] < salt else float32(0) if values[x] < amount else limit(before[x], *limits)
