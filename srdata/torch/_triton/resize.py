"""Both passes of a resize in one kernel.

A program sums source rows for a tile of `ROWS` output rows and `SPAN` source values. That intermediate stays in
registers, and the pass along the width gathers from it. Neighbouring tiles share only their margins.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from srdata._filters.resampling import Pass
from srdata._filters.taps import HALF_UP, Taps
from srdata.torch._device import FIXED_BITS, table_on
from srdata.torch._triton.launch import KernelLaunch

_ALIGNMENT = 16  # tiles begin on a multiple of this, which lets the compiler load whole vectors
_MAX_SPAN = 1024
_TUNE = {"span": 128, "rows": 16, "warps": 4, "outputs": 256}
_FIXED_BITS, _EXCESS = tl.constexpr(FIXED_BITS), tl.constexpr(HALF_UP - 0.5)
_FIXED_HALF = tl.constexpr(2 ** (FIXED_BITS - 1))
_SUMS = {torch.int32: tl.int32, torch.float32: tl.float32, torch.float64: tl.float64}


@triton.jit
def _finish(total, ROUNDS: tl.constexpr, TOP: tl.constexpr):
    if total.dtype == tl.int32:
        total = tl.minimum(tl.maximum((total + _FIXED_HALF) >> _FIXED_BITS, 0), TOP)
    elif ROUNDS:
        total = tl.minimum(tl.maximum(tl.floor(total + 0.5 + _EXCESS), 0.0), TOP)
    return total


@triton.jit
def _resize(
    source,
    target,
    row_starts,
    row_weights,
    column_starts,
    column_weights,
    origins,
    planes,
    image_stride,
    plane_stride,
    row_stride,
    length_in,
    height,
    width,
    row_taps,
    column_taps,
    tile_length,
    tiles_across,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    SPAN: tl.constexpr,
    OUTPUTS: tl.constexpr,
    SUMS: tl.constexpr,
    ROUNDS_FIRST: tl.constexpr,
    TOP: tl.constexpr,
):
    tile, rest = tl.program_id(0) % tiles_across, tl.program_id(0) // tiles_across
    tiles_down = tl.cdiv(height, ROWS)
    plane = (rest // tiles_down).to(tl.int64)
    y = rest % tiles_down * ROWS + tl.arange(0, ROWS)
    row = tl.minimum(y, height - 1)

    origin = tl.load(origins + tile) * 16
    span = origin + tl.arange(0, SPAN)
    first = source + plane // planes * image_stride + plane % planes * plane_stride
    values = first + (tl.load(row_starts + row) * row_stride)[:, None] + span[None, :]
    middle = tl.zeros((ROWS, SPAN), SUMS)
    for tap in range(row_taps):
        weight = tl.load(row_weights + tap * height + row)
        middle += tl.load(values, mask=(span < length_in)[None, :], other=0).to(SUMS) * weight[:, None]
        values += row_stride
    middle = _finish(middle, ROUNDS_FIRST, TOP)

    length = width * CHANNELS
    x = tile * tile_length + tl.arange(0, OUTPUTS)
    end = tl.minimum((tile + 1) * tile_length, length)
    output = tl.minimum(x, end - 1)
    column = output // CHANNELS
    index = tl.load(column_starts + column).to(tl.int32) * CHANNELS + output % CHANNELS - origin
    total = tl.zeros((ROWS, OUTPUTS), SUMS)
    for tap in range(column_taps):
        weight = tl.load(column_weights + tap * width + column)
        total += (
            tl.gather(middle, tl.broadcast_to((index + tap * CHANNELS)[None, :], (ROWS, OUTPUTS)), 1) * weight[None, :]
        )
    result = _finish(total, TOP > 0, TOP).to(target.dtype.element_ty)
    places = target + ((plane * height + y) * length)[:, None] + x[None, :]
    tl.store(places, result, mask=(y < height)[:, None] & (x < end)[None, :])


class _Tiling(NamedTuple):
    span: int
    length: int  # output values in a tile
    origins: torch.Tensor  # each tile's first source value, over _ALIGNMENT


def can_resize(images: torch.Tensor) -> bool:
    return images.shape[1] * images.shape[3] < 2**30


def resize_launch(
    images: torch.Tensor, result: torch.Tensor, passes: tuple[Pass, ...], interleaved: bool
) -> KernelLaunch | None:
    """None where one output needs more of a row than a tile holds."""
    count, channels, height, width = result.shape
    planes, lanes = (1, channels) if interleaved else (channels, 1)
    by_axis = {step.axis: step for step in passes}
    rows, columns = (by_axis[axis].taps if axis in by_axis else _identity(images.shape[2 + axis]) for axis in (0, 1))
    key = "tiling", images.device, lanes, *_TUNE.values()
    if key not in columns.derived:
        columns.derived[key] = _tiling(columns, lanes, images.device)
    if (tiling := columns.derived[key]) is None:
        return None
    if not interleaved and images.stride(3) != 1:
        images = images.contiguous()

    exact = passes[0].exact
    rounds_first = exact and all(step.rounds for step in passes)
    if rounds_first and images.dtype == torch.uint8 and _fits_fixed_point(rows) and _fits_fixed_point(columns):
        sums = torch.int32
    else:
        sums = torch.float64 if exact or images.dtype == torch.float64 else torch.float32
    outputs = max(32, triton.next_power_of_2(tiling.length))
    tall = max(1, _TUNE["rows"] * _TUNE["span"] // max(tiling.span, outputs) // (2 if sums == torch.float64 else 1))
    tables = *table_on(rows, images.device, sums), *table_on(columns, images.device, sums), tiling.origins
    sizes = planes, *images.stride()[:3], images.shape[3] * lanes, height, width, rows.count, columns.count
    return KernelLaunch(
        _resize,
        (count * planes * triton.cdiv(height, tall) * len(tiling.origins),),
        (images, result, *tables, *sizes, tiling.length, len(tiling.origins)),
        {
            "CHANNELS": lanes,
            "ROWS": tall,
            "SPAN": tiling.span,
            "OUTPUTS": outputs,
            "SUMS": _SUMS[sums],
            "ROUNDS_FIRST": rounds_first,
            "TOP": torch.iinfo(images.dtype).max if exact else 0,
        },
        warps=_TUNE["warps"],
        fuses=True,
    )


@functools.lru_cache(maxsize=64)
def _identity(length: int) -> Taps:
    return Taps(length, np.arange(length), np.ones((length, 1)))


def _fits_fixed_point(taps: Taps) -> bool:
    if "fits int32" not in taps.derived:
        whole = not (taps.weights * 2**FIXED_BITS % 1).any()
        taps.derived["fits int32"] = whole and taps.weights.clip(0).sum(axis=1).max() < 2
    return taps.derived["fits int32"]


def _tiling(taps: Taps, channels: int, device: torch.device) -> _Tiling | None:
    """The longest tiles that the smallest workable span allows."""
    first = (taps.start[:, None] * channels + np.arange(channels)).ravel()
    reach = (taps.count - 1) * channels + _ALIGNMENT
    # Margins are read twice, so they should be a small part of the span.
    span = min(max(_TUNE["span"], triton.next_power_of_2(3 * reach)), _MAX_SPAN)
    length = min(_TUNE["outputs"], len(first), max(1, (span - reach) * taps.length_out // taps.length_in))
    while length:
        length -= length % _ALIGNMENT if _ALIGNMENT * 4 < length < len(first) else 0
        edges = np.arange(0, len(first), length)
        origins = np.minimum.reduceat(first, edges) // _ALIGNMENT
        needed = int((np.maximum.reduceat(first, edges) - origins * _ALIGNMENT).max()) + (taps.count - 1) * channels + 1
        if needed <= span:
            return _Tiling(
                max(32, triton.next_power_of_2(needed)), length, torch.tensor(origins, dtype=torch.int32, device=device)
            )
        length -= 1
    return None
