"""The inner loops of a correlation, for batches and for `filter2d`.

A thread holds RUN neighbouring results along one axis, on each of LINES lines. It slides a window of registers along
them, so that a value is loaded once for RUN multiply-adds, and a weight once for RUN · LINES. Taps add up line by line.

An axis is a tuple: the count of results; the count of taps; the steps of the image, the weights and the result; and a
`border`, unless the kernel fits wholly.
"""

# ruff: noqa: RUF005  (Triton cannot unpack a tuple into another)
# mypy: disable-error-code="assignment"

from typing import Any

import torch
import triton
import triton.language as tl

from srdata._gpu.triton.launch import KernelLaunch, traits

# An odd run spreads a warp's loads over the cache's banks.
RUN, LINES, LANES = map(tl.constexpr, (9, 4, 128))


@triton.jit
def border(first, origin, length, reflects, repeats_edge):
    """The first result reads from `first` on, and the view begins at `origin`. It reflects only once."""
    low = -origin * (1 + reflects) - repeats_edge * reflects
    high = (length - 1 - origin) * (1 + reflects) + repeats_edge * reflects
    return first - origin, reflects, low, high


@triton.jit
def _offset(index, axis):
    index = tl.minimum(index, axis[0] + axis[1] - 2)  # spare results read again, so that no load needs a mask
    if len(axis) > 5:
        first, reflects, low, high = axis[5]
        index += first
        index = tl.minimum(tl.maximum(index, low - reflects * index), high - reflects * index)
    return index * axis[2]


@triton.jit
def _slide(totals, window, lines, weights, start, tap, along, TAPS: tl.constexpr):
    """Add TAPS taps. `window` holds the first RUN - 1 values that they need, and comes back ready for the next."""
    for step in tl.static_range(TAPS):
        window = window + (tl.load(lines + _offset(start + (tap + (step + RUN - 1)), along)).to(totals[0].dtype),)
        weight = tl.load(weights + (tap + step) * along[3])
        sums, rest = (), ()
        for place in tl.static_range(RUN):
            sums = sums + (tl.fma(window[place], weight, totals[place]),)
            if place > 0:
                rest = rest + (window[place],)
        totals, window = sums, rest
    return totals, window


@triton.jit
def correlate(image, weights, result, block, along, other, is_down, job, FINISH: tl.constexpr, CHANNELS: tl.constexpr):
    """Fill one block of the result with `FINISH(job, sums)`. `is_down` says whether `along` is the height."""
    runs, groups = (along[0] + RUN - 1) // RUN, (other[0] + LINES - 1) // LINES
    count = runs * groups * CHANNELS
    if block * LANES < count:
        # Neighbouring threads take neighbouring places in a row of the image, whichever axis that is.
        # The lines are not a second dimension, since Tritons differ in which one they spread over the threads.
        lane, number = block * LANES + (tl.arange(0, LINES * LANES) & (LANES - 1)), tl.arange(0, LINES * LANES) // LANES
        held, across = tl.minimum(lane, count - 1), tl.where(is_down, groups, runs)
        channel, column, row = held % CHANNELS, held // CHANNELS % across, held // CHANNELS // across
        start = tl.where(is_down, row, column) * RUN
        line = tl.where(is_down, column + number * groups, row * LINES + number)

        totals = ()
        for _ in tl.static_range(RUN):
            totals = totals + (tl.zeros((LINES * LANES,), weights.dtype.element_ty),)
        for outer in range(other[1]):
            lines, own = image + (_offset(line + outer, other) + channel), weights + outer * other[3]
            window = ()
            for place in tl.static_range(RUN - 1):
                window = window + (tl.load(lines + _offset(start + place, along)).to(weights.dtype.element_ty),)
            # After RUN taps the window is back in its registers. The shorter loops have to move it.
            for tap in range(0, along[1] - RUN + 1, RUN):
                totals, window = _slide(totals, window, lines, own, start, tap, along, RUN)
            for tap in range(along[1] // RUN * RUN, along[1] - 2, 3):
                totals, window = _slide(totals, window, lines, own, start, tap, along, 3)
            for tap in range(along[1] - along[1] % RUN % 3, along[1]):
                totals, window = _slide(totals, window, lines, own, start, tap, along, 1)

        places, is_wanted = result + (start * along[4] + line * other[4] + channel), (lane < count) & (line < other[0])
        for place in tl.static_range(RUN):
            tl.store(places + place * along[4], FINISH(job, totals[place]), is_wanted & (start + place < along[0]))


def blocks_for(along: Any, other: Any, channels: Any) -> Any:
    """How many blocks fill a result with these sides, which are numbers or arrays."""
    return -(-(-along // RUN.value * (-other // LINES.value) * channels) // LANES.value)


@triton.jit
def _as_it_is(_, sums):
    return sums


@triton.jit(do_not_specialize=["channels", "height", "width", "tall", "wide", "blocks"])
def _filter(images, weights, result, channels, height, width, tall, wide, blocks, IS_DOWN: tl.constexpr):
    plane, down = (tl.program_id(0) // blocks).to(tl.int64), width + wide - 1
    image, kernel = images + plane * (height + tall - 1) * down, weights + plane // channels * tall * wide
    rows, columns = (height, tall, down, wide, width), (width, wide, 1, 1, 1)
    out, block = result + plane * height * width, tl.program_id(0) % blocks
    if IS_DOWN:
        correlate(image, kernel, out, block, rows, columns, True, 0, _as_it_is, 1)
    else:
        correlate(image, kernel, out, block, columns, rows, False, 0, _as_it_is, 1)


def filter_launch(images: torch.Tensor, weights: torch.Tensor, result: torch.Tensor) -> KernelLaunch | None:
    """For contiguous tensors. None where offsets within a plane would not fit 32 bits."""
    (count, channels, height, width), (_, tall, wide) = result.shape, weights.shape
    if (images.shape[2] + 16) * (images.shape[3] + 16) > 2**30:
        return None
    is_down = tall > 1  # sliding down, a warp's loads and stores are contiguous
    blocks = blocks_for(height, width, 1) if is_down else blocks_for(width, height, 1)
    arguments = images, weights, result, channels, height, width, tall, wide, blocks
    variant = is_down, traits(images, weights, result)
    launch = KernelLaunch(_filter, count * channels * blocks, arguments, {"IS_DOWN": is_down}, variant, 4, True)
    # Left to choose, NVIDIA's assembler spills a register or two to fit another block. ROCm has no such option.
    if result.dtype == torch.float32 and not torch.version.hip:
        launch.options["maxnreg"] = 168
    return launch
