"""Both passes of a resize in one kernel.

For each tile, a program sums source rows into `ROWS` rows of `SPAN` values, and then sums those along the width.
Neighbouring tiles share only their margins, so each source value comes from memory about once.

The intermediate image is never stored. A tile of it passes through the program's own few kilobytes of a buffer, which
is reused for every tile and so stays in the cache. Gathering from registers with `tl.gather` would need no buffer,
but it compiles to warp shuffles that are several times slower, and spill for wide kernels.
"""

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from srdata._gpu.tables import FIXED_BITS, bounds, table_on
from srdata._gpu.triton.launch import KernelLaunch, LoopingLaunch, multiprocessors_of, traits
from srdata._tables.resample import Pass
from srdata._tables.taps import HALF_UP, Taps

_ALIGNMENT = tl.constexpr(16)  # tiles begin on a multiple of this, which lets the compiler load whole vectors
_TILE_VALUES, _MAX_OUTPUTS, _VECTOR_BYTES = 2048, 256, 16
_WARPS_PER_MULTIPROCESSOR = 32  # at most: a launch has no more than the registers allow
_FIXED_BITS, _FIXED_HALF, _EXCESS = map(tl.constexpr, (FIXED_BITS, 2 ** (FIXED_BITS - 1), HALF_UP - 0.5))


@triton.jit
def _finish(total, ROUNDS: tl.constexpr, BOTTOM: tl.constexpr, TOP: tl.constexpr):
    if total.dtype == tl.int32:
        total = tl.minimum(tl.maximum((total + _FIXED_HALF) >> _FIXED_BITS, 0), TOP)
    elif ROUNDS:
        total = tl.minimum(tl.maximum(tl.floor(total + 0.5 + _EXCESS), BOTTOM), TOP)
    return total


@triton.jit(do_not_specialize=["planes", "height", "row_taps", "column_taps", "tiles_across", "tiles"])
def _resize(
    source,
    target,
    buffer,
    row_starts,
    row_weights,
    column_starts,
    column_weights,
    origins,
    image_stride,
    plane_stride,
    row_stride,
    length_in,
    width,
    tile_length,
    planes,
    height,
    row_taps,
    column_taps,
    tiles_across,
    tiles,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    SPAN: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ROUNDS_FIRST: tl.constexpr,
    BOTTOM: tl.constexpr,
    TOP: tl.constexpr,
):
    own = buffer + tl.program_id(0) * ROWS * SPAN + tl.arange(0, ROWS)  # column by column: one load takes all rows
    tiles_down, length = tl.cdiv(height, ROWS), width * CHANNELS
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        across, band = tile % tiles_across, tile // tiles_across
        plane = tl.cast(band // tiles_down, tl.int64)
        y = band % tiles_down * ROWS + tl.arange(0, ROWS)
        row = tl.minimum(y, height - 1)

        origin = tl.load(origins + across) * _ALIGNMENT
        span = origin + tl.arange(0, SPAN)
        first = source + plane // planes * image_stride + plane % planes * plane_stride
        values = first + (tl.load(row_starts + row) * row_stride)[:, None] + span[None, :]
        middle = tl.zeros((ROWS, SPAN), row_weights.dtype.element_ty)
        for tap in range(row_taps):
            weight = tl.load(row_weights + tap * height + row)
            middle += tl.load(values, mask=(span < length_in)[None, :], other=0).to(weight.dtype) * weight[:, None]
            values += row_stride
        middle = _finish(middle, ROUNDS_FIRST, BOTTOM, TOP).to(buffer.dtype.element_ty)
        tl.debug_barrier()  # the last tile's reads are over
        tl.store(own[:, None] + tl.arange(0, SPAN)[None, :] * ROWS, middle)
        tl.debug_barrier()

        x = across * tile_length + tl.arange(0, OUTPUTS)
        end = tl.minimum((across + 1) * tile_length, length)
        output = tl.minimum(x, end - 1)
        column = output // CHANNELS
        index = tl.load(column_starts + column).to(tl.int32) * CHANNELS + output % CHANNELS - origin
        total = tl.zeros((OUTPUTS, ROWS), column_weights.dtype.element_ty)  # neighbouring threads, neighbouring values
        for tap in range(column_taps):
            share = tl.load(column_weights + tap * width + column[:, None])
            total += tl.load(own[None, :] + (index + tap * CHANNELS)[:, None] * ROWS).to(share.dtype) * share
        result = tl.trans(_finish(total, TOP > 0, BOTTOM, TOP).to(target.dtype.element_ty))
        places = target + ((plane * height + y) * length)[:, None] + x[None, :]
        tl.store(places, result, mask=(y < height)[:, None] & (x < end)[None, :])


class _Tiling(NamedTuple):
    span: int
    length: int  # output values in a tile
    origins: torch.Tensor  # each tile's first source value, over _ALIGNMENT


class _Prepared(NamedTuple):
    """All of a launch that does not change from one call to the next."""

    programs: int
    warps: int
    buffer_size: int
    buffer_dtype: torch.dtype
    arguments: tuple[Any, ...]
    constants: dict[str, Any]
    variant: Hashable


def resize_launch(
    images: torch.Tensor, result: torch.Tensor, passes: tuple[Pass, ...], interleaved: bool
) -> KernelLaunch | None:
    """The pass along the height comes first. None where one output needs more of a row than a tile holds."""
    if not interleaved and images.stride(3) != 1:
        images = images.contiguous()
    ready = _prepare(images.shape, images.stride(), images.dtype, images.device, passes, interleaved)
    if ready is None:
        return None
    tensors = images, result, images.new_empty(ready.buffer_size, dtype=ready.buffer_dtype)
    variant = ready.variant, traits(*tensors)
    arguments = tensors + ready.arguments
    return LoopingLaunch(_resize, ready.programs, arguments, ready.constants, variant, ready.warps, True)


@functools.lru_cache(maxsize=256)
def _prepare(
    shape: torch.Size,
    steps: tuple[int, ...],
    dtype: torch.dtype,
    device: torch.device,
    passes: tuple[Pass, ...],
    interleaved: bool,
) -> _Prepared | None:
    count, channels, *sides = shape
    planes, lanes = (1, channels) if interleaved else (channels, 1)
    by_axis = {step.axis: step.taps for step in passes}
    rows, columns = (by_axis.get(axis) or _identity(sides[axis]) for axis in (0, 1))
    height, width = rows.length_out, columns.length_out
    tiling = _tiling(columns, lanes, 512 if dtype == torch.uint8 else 256, device)
    if tiling is None:
        return None

    exact = passes[0].exact
    rounds_first = all(step.rounds for step in passes)
    if rounds_first and dtype == torch.uint8 and _fits_fixed_point(rows) and _fits_fixed_point(columns):
        sums, warps = torch.int32, 2
    else:
        sums, warps = torch.float64 if exact or dtype == torch.float64 else torch.float32, 4
    outputs = max(32, triton.next_power_of_2(tiling.length))
    held, longest = dtype if rounds_first else sums, max(tiling.span, outputs)
    # If one load could not take a column's rows, threads would share them, and trade weights through barriers.
    tall = min(_TILE_VALUES // longest, _VECTOR_BYTES // held.itemsize)
    warps = max(1, warps * tall * longest // _TILE_VALUES)
    tiles = count * planes * triton.cdiv(height, tall) * len(tiling.origins)

    largest = count * channels * max(sides[0] * sides[1], height * width) * dtype.itemsize
    affordable = largest // 8 // (tall * tiling.span * held.itemsize)
    multiprocessors = multiprocessors_of(device)
    programs = min(tiles, multiprocessors * _WARPS_PER_MULTIPROCESSOR // warps, max(multiprocessors, affordable))
    tables = *table_on(rows, device, sums), *table_on(columns, device, sums), tiling.origins
    # A stride that is not used must still be aligned, or the compiler gives up loading whole vectors.
    strides = steps[0], 0 if interleaved else steps[1], steps[2]
    sizes = *strides, sides[1] * lanes, width, tiling.length
    counts = planes, height, rows.count, columns.count, len(tiling.origins), tiles
    bottom, top = bounds(dtype) if exact else (0, 0)
    constants = {"CHANNELS": lanes, "ROWS": tall, "SPAN": tiling.span, "OUTPUTS": outputs}
    constants |= {"ROUNDS_FIRST": rounds_first, "BOTTOM": float(bottom), "TOP": top}
    variant = warps, *constants.values(), traits(*tables, *sizes), tiles < 2**31
    return _Prepared(programs, warps, programs * tall * tiling.span, held, tables + sizes + counts, constants, variant)


@functools.lru_cache(maxsize=64)
def _identity(length: int) -> Taps:
    return Taps(length, np.arange(length), np.ones((length, 1)))


@functools.lru_cache(maxsize=256)
def _fits_fixed_point(taps: Taps) -> bool:
    return not (taps.weights * 2**FIXED_BITS % 1).any() and taps.weights.clip(0).sum(axis=1).max() < 1.99


@functools.lru_cache(maxsize=256)
def _tiling(taps: Taps, channels: int, usual_span: int, device: torch.device) -> _Tiling | None:
    """The longest tiles that the smallest workable span allows."""
    alignment, reach = _ALIGNMENT.value, (taps.count - 1) * channels + 1
    if max(taps.length_in, taps.length_out) * channels > 2**30:  # offsets within a row are 32-bit
        return None
    first = (taps.start[:, None] * channels + np.arange(channels)).ravel()
    # Margins are read twice, so they should be a small part of the span.
    span = min(max(usual_span, triton.next_power_of_2(3 * (reach + alignment))), _TILE_VALUES)
    estimate = (span - reach - alignment) * taps.length_out // taps.length_in
    for length in range(max(1, min(_MAX_OUTPUTS, len(first), estimate)), 0, -1):
        if length % alignment and 4 * alignment < length < len(first):
            continue  # whole vectors are stored faster
        edges = np.arange(0, len(first), length)
        origins = np.minimum.reduceat(first, edges) // alignment
        needed = int((np.maximum.reduceat(first, edges) - origins * alignment).max()) + reach
        if needed <= span:
            return _Tiling(
                max(32, triton.next_power_of_2(needed)), length, torch.tensor(origins, dtype=torch.int32, device=device)
            )
    return None
