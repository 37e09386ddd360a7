"""Noise kernels. `_tables.noise` defines the numbers."""

from collections.abc import Sequence

import numpy as np
from numpy import float32, floor, int32, sqrt, uint32

from srdata._base.arrays import FLOAT32
from srdata._cpu.image import Image, new_like
from srdata._cpu.tone import limit, luma_row, spread_row
from srdata._jit import simd
from srdata._jit.simd import Vector, any_lane, maximum, minimum, reinterpret, where
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables import noise
from srdata._tables.colour import luma_weights

# A value is one long chain of operations, so several must be under way at once.
_REGISTERS = 8 if simd.REGISTER_BYTES == 64 else 4
_LANES = _REGISTERS * simd.REGISTER_BYTES // 4


def _mix(h: Vector) -> Vector:
    h = (h ^ (h >> 16)) * noise.MIX[0]
    h = (h ^ (h >> 15)) * noise.MIX[1]
    return h ^ (h >> 15)


def _row_keys(op: ops.Noise, row: int, first: int) -> tuple[Vector, Vector]:
    """The counters of the vector that begins at this place of a row, and the key that the whole row shares."""
    low = op.key_low
    high = op.key_high
    zero = simd.zeros(uint32, _REGISTERS)
    counters = (simd.constant(range(_LANES), zero) + first) * noise.GOLDEN + (_mix(uint32(row ^ low)) + high)
    return counters, zero + (_mix(uint32(row ^ high)) + low)


def _bits(keys: tuple[Vector, Vector], x: int) -> Vector:
    return _mix(_mix(keys[0] + uint32(x) * noise.GOLDEN) ^ keys[1])


def _polynomial(coefficients: Sequence[float], x: Vector) -> Vector:
    value = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


def _to_float(bits: Vector) -> Vector:
    """Below 2^31, where the signed conversion is right, and quicker."""
    return float32(int32(bits))


def _uniform(bits: Vector) -> Vector:
    return (_to_float(bits >> 9) + 0.5) * 2.0**-23


def _gaussian(bits: Vector) -> Vector:
    # The float's own exponent gives the logarithm its whole part, and the tails their resolution.
    tail = reinterpret(_to_float(bits >> 1) + 0.5, uint32)
    mantissa = reinterpret((tail & 0x7FFFFF) | 0x3F800000, float32)
    depth = _to_float(159 - (tail >> 23)) - _polynomial(noise.LOG2, mantissa - 1.5)
    value = _polynomial(noise.NORMAL, sqrt(depth) - 3)
    return reinterpret(reinterpret(value, uint32) ^ (bits << 31), float32)


def _large_count(rate: Vector, z: Vector) -> Vector:
    root = sqrt(rate)
    square = z * z
    second = 1 / 3 + square * (1 / 6)
    third = z * (-1 / 36 - square * (1 / 72))
    fourth = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    return maximum(floor(rate + (root * z + (second + (third + fourth / root) / root))), 0)


def _small_count(rate: Vector, uniform: Vector) -> Vector:
    term = _polynomial(noise.EXP_EIGHTH, rate)
    for _ in range(3):
        term = term * term
    total = term
    count = rate * 0
    for k in range(1, noise.POISSON_TERMS + 1):
        term = term * (rate * (1 / k))
        goes_on = (uniform > total) & (term > noise.POISSON_NEGLIGIBLE)
        if not any_lane(goes_on):
            break
        term = where(goes_on, term, 0)
        count = where(goes_on, count + 1, count)
        total += term
    return count


def _spread(field: np.ndarray, scratch: np.ndarray, channels: int, planes: int) -> np.ndarray:
    """A value for each channel. Gray noise is repeated, in `scratch`."""
    if planes == channels:
        return field
    spread_row(field[: len(scratch) // channels], scratch, channels)
    return scratch


# Each of these fills `field` with a row of noise, in whole vectors, and then applies it.


def gaussian_noise(op: ops.GaussianNoise, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    planes = 1 if op.gray else image.channels
    field = np.empty(image.length + _LANES, FLOAT32)
    scratch = np.empty(image.length, FLOAT32)
    sigma = float32(op.sigma)
    speckle = op.speckle
    mix = op.mix
    limits = (op.low, op.high)
    for y in range(image.height):
        keys = _row_keys(op, node.box[0] + y, node.box[2] * planes)
        for x in range(0, image.width * planes, _LANES):
            simd.store(field, x, _gaussian(_bits(keys, x)))
        if mix is not None:
            for x in range(0, image.length, channels):
                a, b, c = field[x], field[x + 1], field[x + 2]
                for channel in range(3):
                    field[x + channel] = mix[channel, 0] * a + mix[channel, 1] * b + mix[channel, 2] * c
        before = image.rows()[y]
        values = _spread(field, scratch, channels, planes)
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = limit(before[x] + values[x] * (sigma * before[x] if speckle else sigma), *limits)
    return result


def poisson_noise(op: ops.PoissonNoise, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    planes = 1 if op.gray else image.channels
    field = np.empty(image.length + _LANES, FLOAT32)
    scratch = np.empty(image.length, FLOAT32)
    light = np.full(len(field), pixels.white, FLOAT32)
    luma = luma_weights(channels)  # spare lanes must not look dark
    to_rate = float32(op.to_rate)
    to_value = float32(op.to_value)
    peak = float32(op.peak)
    limits = (op.low, op.high)
    for y in range(image.height):
        keys = _row_keys(op, node.box[0] + y, node.box[2] * planes)
        before = image.rows()[y]
        luma_row(before, light[: image.width * planes], channels // planes, luma)
        for x in range(0, image.width * planes, _LANES):
            rate = minimum(maximum(simd.load(light, x, simd.zeros(FLOAT32, _REGISTERS)) * to_rate, 0), peak)
            bits = _bits(keys, x)
            is_dark = rate < noise.POISSON_SMALL
            count = _large_count(maximum(rate, noise.POISSON_SMALL), _gaussian(bits))
            if any_lane(is_dark):
                count = where(is_dark, _small_count(where(is_dark, rate, 0), _uniform(bits)), count)
            simd.store(field, x, count - rate)
        values = _spread(field, scratch, channels, planes)
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = limit(before[x] + values[x] * to_value, *limits)
    return result


def impulse_noise(op: ops.ImpulseNoise, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    planes = 1 if op.gray else image.channels
    field = np.empty(image.length + _LANES, FLOAT32)
    scratch = np.empty(image.length, FLOAT32)
    amount = float32(op.amount)
    salt = float32(op.salt)
    white = float32(pixels.white)
    limits = (op.low, op.high)
    for y in range(image.height):
        keys = _row_keys(op, node.box[0] + y, node.box[2] * planes)
        for x in range(0, image.width * planes, _LANES):
            simd.store(field, x, _uniform(_bits(keys, x)))
        before = image.rows()[y]
        values = _spread(field, scratch, channels, planes)
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = white if values[x] < salt else 0 if values[x] < amount else limit(before[x], *limits)
    return result
