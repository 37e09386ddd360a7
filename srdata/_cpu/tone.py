"""Operations in which each pixel depends only on the same pixel of its inputs."""

from typing import Any

import numpy as np
from numpy import float32, int32

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT8, UINT16, WHITE
from srdata._cpu.image import Image, as_floats, new_like
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables.colour import luma_weights


def limit(value: Any, low: Any, high: Any) -> Any:
    raised = value if value > float32(low) else float32(low)
    return raised if raised < float32(high) else float32(high)


def rounded_dtype(pixels: PixelFormat) -> np.dtype:
    return UINT16 if pixels.dtype == INT16 else pixels.dtype  # with black at 0, no value is negative


def quantize(op: ops.Quantize, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image, rounded_dtype(pixels) if op.integral else FLOAT32)
    round_to_levels(image, op.top, op.levels, op.top, result)
    return result


@kernel("target.dtype")
def round_to_levels(source: Image, white: float, levels: float, top: float, target: Image) -> None:
    """Round float32 from 0 to white to `levels` steps, and give them as 0..top."""
    to_levels = float32(levels / white)
    steps = float32(levels)
    highest = float32(top)
    whole = target.dtype.kind == "u"
    for y in range(source.height):
        before = source.rows(FLOAT32)[y]
        after = target.rows()[y]
        if whole and steps == highest:
            for x in range(len(after)):
                after[x] = int32(limit(before[x] * to_levels, 0, steps) + 0.5)
        else:
            for x in range(len(after)):
                value = np.floor(limit(before[x] * to_levels, 0, steps) + 0.5) / steps * highest
                after[x] = np.floor(value + 0.5) if whole else value


def clip(op: ops.Clip, node: Node, pixels: PixelFormat, image: Image) -> Image:
    if image.dtype in (UINT8, UINT16) and pixels.white == WHITE[image.dtype]:
        return image
    return _moved(image, 0, (0, pixels.white))


def confine(op: ops.Confine, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return _moved(image, 0, (op.low, op.high))


def offset(op: ops.Offset, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return _moved(image, op.amount, (-np.inf, np.inf))


def _moved(image: Image, amount: float, limits: tuple[float, float]) -> Image:
    result = new_like(image, FLOAT64 if image.dtype == FLOAT64 else FLOAT32)
    _add_and_clip(image if image.dtype == FLOAT64 else as_floats(image), amount, limits, result)
    return result


@kernel("target.dtype")
def _add_and_clip(source: Image, amount: float, limits: tuple[float, float], target: Image) -> None:
    added, low, high = (target.dtype.type(number) for number in (amount, *limits))
    for y in range(source.height):
        before = source.rows(target.dtype)[y]
        after = target.rows()[y]
        for x in range(len(after)):
            after[x] = min(max(before[x] + added, low), high)


def swap_chroma(op: ops.SwapChroma, node: Node, pixels: PixelFormat, image: Image, smooth: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    luma = luma_weights(3)
    white = pixels.white
    for y in range(image.height):
        sharp = image.rows()[y]
        soft = smooth.rows()[y]
        after = result.rows()[y]
        for x in range(0, len(after), channels):
            detail = sum((sharp[x + channel] - soft[x + channel]) * luma[channel] for channel in range(3))
            for channel in range(channels):
                after[x + channel] = limit(soft[x + channel] + detail, 0, white) if channel < 3 else sharp[x + channel]
    return result


def tone(op: ops.Tone, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    luma = luma_weights(image.channels)
    numbers = op.saturation, op.gain, op.offset, op.gamma, pixels.white
    saturation, gain, shift, gamma, white = (float32(number) for number in numbers)
    gray = np.empty(image.width, FLOAT32)
    for y in range(image.height):
        before = image.rows()[y]
        after = result.rows()[y]
        for x in range(len(after)):
            after[x] = before[x]
        if saturation != 1:
            luma_row(before, gray, channels, luma)
            for x in range(len(gray)):
                for at in range(x * channels, x * channels + len(luma)):
                    after[at] = gray[x] + saturation * (before[at] - gray[x])
        for x in range(len(after)):
            after[x] = limit(after[x] * gain + shift, 0, white)
        if gamma != 1:
            # In float64, so that the result hardly depends on whose power function this system has.
            for x in range(len(after)):
                if after[x] > 0:
                    after[x] = (np.float64(after[x]) / white) ** np.float64(gamma) * white
    return result


def premultiply(op: ops.Premultiply, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    rounds = op.rounds
    white = float32(pixels.white)
    for y in range(image.height):
        before = image.rows()[y]
        after = result.rows()[y]
        for alpha in range(channels - 1, len(after), channels):
            after[alpha] = before[alpha]
            share = before[alpha] / white
            for at in range(alpha - channels + 1, alpha):
                after[at] = np.floor(before[at] * share + 0.5) if rounds else before[at] * share
    return result


def unpremultiply(op: ops.Unpremultiply, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    bias = float32(op.bias)
    white = float32(pixels.white)
    for y in range(image.height):
        before = image.rows()[y]
        after = result.rows()[y]
        for alpha in range(channels - 1, len(after), channels):
            share = before[alpha] / white
            for at in range(alpha - channels + 1, alpha + 1):
                value = limit(before[at] / share if share > 0 and at < alpha else before[at], 0, white)
                after[at] = np.floor(value + bias) if bias > 0 else value
    return result


def keep_alpha(op: ops.KeepAlpha, node: Node, pixels: PixelFormat, changed: Image, image: Image) -> Image:
    result = new_like(image)
    channels = image.channels
    for y in range(image.height):
        colours = changed.rows()[y]
        before = image.rows()[y]
        after = result.rows()[y]
        for alpha in range(channels - 1, len(after), channels):
            after[alpha] = before[alpha]
            for at in range(alpha - channels + 1, alpha):
                after[at] = colours[at] if before[alpha] > 0 else 0
    return result


def luma_row(pixels: np.ndarray, luma: np.ndarray, channels: int, weights: np.ndarray) -> None:
    """The usual channel counts have branches of their own, since LLVM vectorises only a stride that it knows."""
    if channels == 1:
        spread_row(pixels, luma, 1)
        return
    if channels == 3:
        red, green, blue = weights[0], weights[1], weights[2]
        for x in range(len(luma)):
            luma[x] = pixels[3 * x] * red + pixels[3 * x + 1] * green + pixels[3 * x + 2] * blue
        return
    for x in range(len(luma)):
        total = pixels[channels * x] * weights[0]
        for channel in range(1, len(weights)):
            total += pixels[channels * x + channel] * weights[channel]
        luma[x] = total


def spread_row(plane: np.ndarray, pixels: np.ndarray, channels: int) -> None:
    """Copy a plane's row to each of the interleaved channels."""
    if channels == 1:
        for x in range(len(plane)):
            pixels[x] = plane[x]
    elif channels == 3:
        for x in range(len(plane)):
            pixels[3 * x] = pixels[3 * x + 1] = pixels[3 * x + 2] = plane[x]
    else:
        for x in range(len(plane)):
            for channel in range(channels):
                pixels[channels * x + channel] = plane[x]
