"""Reading an image through an affine map, as a Triton function."""

import triton
import triton.language as tl

from srdata._gpu.triton.fields import FIRST, FULL_HEIGHT, FULL_WIDTH, IN_LEFT, IN_TOP, field, places, read, weights_of
from srdata._plan import ops

(_CUBIC,) = places(ops.Affine, "cubic")


@triton.jit
def _place(job, ROW: tl.constexpr, y, x):
    """Along one axis of the input's window: the pixel before the place, and the share of the way to the next."""
    row = weights_of(job) + ROW
    place = tl.load(row) * x.to(tl.float32) + tl.load(row + 1) * y.to(tl.float32) + tl.load(row + 2)
    return tl.floor(place).to(tl.int32), place - tl.floor(place)


@triton.jit
def _weight(job, share, TAP: tl.constexpr):
    near = share if TAP > 1 else 1 - share
    outer = -0.5 * share * (1 - share) * field(job, _CUBIC).to(tl.float32)
    return outer * near if TAP % 3 == 0 else near - 2 * outer * near + outer * (1 - near)


@triton.jit
def _mirrored(index, origin, length):
    place = index + origin
    turn = tl.where(place < 0, -1 - place, place) % (2 * length)
    return tl.minimum(turn, 2 * length - 1 - turn) - origin


@triton.jit
def affine(job, y, x, channel, CHANNELS: tl.constexpr, COLOURS: tl.constexpr):
    left, across = _place(job, 0, y, x)
    top, down = _place(job, 3, y, x)
    total = tl.zeros(y.shape, tl.float32)
    for i in tl.static_range(4):
        row = _mirrored(top + i - 1, field(job, IN_TOP), field(job, FULL_HEIGHT))
        line = tl.zeros(y.shape, tl.float32)
        for j in tl.static_range(4):
            column = _mirrored(left + j - 1, field(job, IN_LEFT), field(job, FULL_WIDTH))
            line += read(job, FIRST, row, column, channel) * _weight(job, across, j)
        total += line * _weight(job, down, i)
    return total
