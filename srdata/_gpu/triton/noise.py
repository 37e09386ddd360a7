"""Noise jobs. `_tables.noise` defines the numbers."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, LEFT, TOP, field, limit, luma, number, places, read, weights_of, white_of
from srdata._plan import ops
from srdata._tables import noise

_MIX_FIRST, _MIX_SECOND, _GOLDEN = map(tl.constexpr, (*noise.MIX, noise.GOLDEN))
_LOG2, _NORMAL, _EXP_EIGHTH = map(tl.constexpr, (noise.LOG2, noise.NORMAL, noise.EXP_EIGHTH))
_LOG2_COUNT, _NORMAL_COUNT, _EXP_COUNT = (tl.constexpr(len(each.value)) for each in (_LOG2, _NORMAL, _EXP_EIGHTH))
_SMALL, _TERMS, _NEGLIGIBLE = map(tl.constexpr, (noise.POISSON_SMALL, noise.POISSON_TERMS, noise.POISSON_NEGLIGIBLE))

_KEY_LOW, _KEY_HIGH, _GRAY, _LOW, _HIGH = places(ops.GaussianNoise, "key_low key_high gray low high")  # as in all noise
_SIGMA, _SPECKLE, _MIXED = places(ops.GaussianNoise, "sigma speckle mixed")
_TO_RATE, _TO_VALUE, _PEAK = places(ops.PoissonNoise, "to_rate to_value peak")
_AMOUNT, _SALT = places(ops.ImpulseNoise, "amount salt")


@triton.jit
def _mix(h):
    h = (h ^ (h >> 16)) * _MIX_FIRST
    h = (h ^ (h >> 15)) * _MIX_SECOND
    return h ^ (h >> 15)


@triton.jit
def _bits(job, y, x, channel, CHANNELS: tl.constexpr):
    low, high = field(job, _KEY_LOW).to(tl.uint32), field(job, _KEY_HIGH).to(tl.uint32)
    row, x = (y + field(job, TOP)).to(tl.uint32), x + field(job, LEFT)
    place = tl.where(field(job, _GRAY) == 1, x, x * CHANNELS + channel).to(tl.uint32)
    return _mix(_mix(place * _GOLDEN + _mix(row ^ low) + high) ^ (_mix(row ^ high) + low))


@triton.jit
def _polynomial(COEFFICIENTS: tl.constexpr, COUNT: tl.constexpr, x):
    value = tl.zeros(x.shape, tl.float32)
    for power in tl.static_range(COUNT):
        value = value * x + COEFFICIENTS[power]
    return value


@triton.jit
def _uniform(bits):
    return ((bits >> 9).to(tl.float32) + 0.5) * (1 / 8388608)


@triton.jit
def _gaussian(bits):
    tail = ((bits >> 1).to(tl.float32) + 0.5).to(tl.int32, bitcast=True)
    mantissa = ((tail & 0x7FFFFF) | 0x3F800000).to(tl.float32, bitcast=True)
    depth = (159 - (tail >> 23)).to(tl.float32) - _polynomial(_LOG2, _LOG2_COUNT, mantissa - 1.5)
    value = _polynomial(_NORMAL, _NORMAL_COUNT, tl.sqrt_rn(depth) - 3)
    return tl.where((bits & 1) == 1, -value, value)


@triton.jit
def _large_count(rate, z):
    root, square = tl.sqrt_rn(rate), z * z
    second = 1 / 3 + square * (1 / 6)
    third = z * (-1 / 36 - square * (1 / 72))
    fourth = -8 / 405 + square * (7 / 810 + square * (1 / 270))
    return tl.maximum(tl.floor(rate + (root * z + (second + tl.div_rn(third + tl.div_rn(fourth, root), root)))), 0.0)


@triton.jit
def _small_count(rate, uniform):
    term = _polynomial(_EXP_EIGHTH, _EXP_COUNT, rate)
    for _ in tl.static_range(3):
        term *= term
    total, count = term, tl.zeros(rate.shape, tl.float32)
    for k in tl.static_range(1, _TERMS + 1):
        term = term * (rate * (1 / k))
        term = tl.where(term > _NEGLIGIBLE, term, 0.0)
        count += tl.where((uniform > total) & (term > 0), 1.0, 0.0)
        total += term
    return count


@triton.jit
def _limited(job, value):
    return limit(value, number(job, _LOW), number(job, _HIGH))


@triton.jit
def gaussian_noise(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    value, sigma = read(job, FIRST, y, x, channel), number(job, _SIGMA)
    z = _gaussian(_bits(job, y, x, channel, CHANNELS))
    if field(job, _MIXED) == 1:
        blend = tl.zeros(z.shape, tl.float32)
        for other in range(3):
            share = tl.load(weights_of(job) + 3 * tl.minimum(channel, 2) + other)
            blend += share * _gaussian(_bits(job, y, x, other, CHANNELS))
        z = tl.where(channel < 3, blend, z)
    return _limited(job, value + z * tl.where(field(job, _SPECKLE) == 1, sigma * value, sigma))


@triton.jit
def poisson_noise(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    value = read(job, FIRST, y, x, channel)
    light = value
    if field(job, _GRAY) == 1:
        light = luma(job, y, x, COLOURS)
    rate, bits = limit(light * number(job, _TO_RATE), 0.0, number(job, _PEAK)), _bits(job, y, x, channel, CHANNELS)
    count = _large_count(tl.maximum(rate, _SMALL), _gaussian(bits))
    if tl.min(rate) < _SMALL:
        count = tl.where(rate < _SMALL, _small_count(tl.minimum(rate, _SMALL), _uniform(bits)), count)
    return _limited(job, value + (count - rate) * number(job, _TO_VALUE))


@triton.jit
def impulse_noise(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    draw, value = _uniform(_bits(job, y, x, channel, CHANNELS)), _limited(job, read(job, FIRST, y, x, channel))
    return tl.where(draw < number(job, _SALT), white_of(job), tl.where(draw < number(job, _AMOUNT), 0.0, value))
