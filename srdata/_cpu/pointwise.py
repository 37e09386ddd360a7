"""Operations in which each pixel depends only on the same pixel of float32 inputs."""

from typing import Any

import numpy as np

from srdata._base.arrays import FLOAT32, UINT8
from srdata._cpu.colour import luma_row
from srdata._cpu.rows import as_rows
from srdata._jit.compiler import inlined, kernel, reads, writes
from srdata._jit.language import float32, int32, types
from srdata._jit.simd import prefetch, row
from srdata._plan.ops import Tone
from srdata._tables.colour import luma_weights

_ROWS, _RESULT, _LUMA = reads(FLOAT32), writes(FLOAT32), reads(FLOAT32, 1, "C")


def _run(compiled: Any, images: tuple[np.ndarray, ...], *parameters: Any, dtype: np.dtype = FLOAT32) -> np.ndarray:
    target = np.empty(images[0].shape, dtype)
    compiled(*map(as_rows, images), target.reshape(len(target), -1), *parameters)
    return target


@inlined
def limit(value: Any, low: Any, high: Any) -> Any:
    value = value if value > float32(low) else float32(low)
    return value if value < float32(high) else float32(high)


def to_floats(image: np.ndarray) -> np.ndarray:
    """Any image as float32."""
    if image.dtype != UINT8 or image.strides[1:] != (image.shape[2], 1):
        return image.astype(FLOAT32, order="C", copy=False)
    return _run(_to_floats(), (image,))


@kernel(lambda: (reads(UINT8), _RESULT))
def _to_floats(source: Any, target: Any) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for x in range(0, len(before), 64):  # a window of a photo is seldom in the cache
            prefetch(before, 2 * source.strides[0] + x)
        for x in range(len(after)):
            after[x] = before[x]


def quantize(image: np.ndarray, white: float, levels: float, top: float, dtype: np.dtype) -> np.ndarray:
    """Round 0..white to `levels` steps, and give them as 0..top in `dtype`."""
    return _run(_quantize(dtype), (image,), levels / white, levels, top, dtype.kind == "u", dtype=dtype)


@kernel(lambda dtype: (_ROWS, writes(dtype), float32, float32, float32, types.boolean))
def _quantize(source: Any, target: Any, to_levels: Any, levels: Any, top: Any, whole: bool) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        if whole and levels == top:
            for x in range(len(after)):
                after[x] = int32(limit(before[x] * to_levels, 0, levels) + float32(0.5))
        else:
            for x in range(len(after)):
                value = np.floor(limit(before[x] * to_levels, 0, levels) + float32(0.5)) / levels * top
                after[x] = np.floor(value + float32(0.5)) if whole else value


def mark_edges(image: np.ndarray, blurred: np.ndarray, threshold: float) -> np.ndarray:
    return _run(_mark_edges(), (image, blurred), threshold)


@kernel(lambda: (_ROWS, _ROWS, _RESULT, float32))
def _mark_edges(image: Any, blurred: Any, target: Any, threshold: Any) -> None:
    for y in range(len(image)):
        sharp, soft, after = row(image, y), row(blurred, y), row(target, y)
        for x in range(len(after)):
            after[x] = float32(1) if abs(sharp[x] - soft[x]) > threshold else float32(0)


def boost_edges(image: np.ndarray, blurred: np.ndarray, mask: np.ndarray, amount: float, white: float) -> np.ndarray:
    return _run(_boost_edges(), (image, blurred, mask), amount, white)


@kernel(lambda: (_ROWS, _ROWS, _ROWS, _RESULT, float32, float32))
def _boost_edges(image: Any, blurred: Any, mask: Any, target: Any, amount: Any, white: Any) -> None:
    for y in range(len(image)):
        sharp, soft, share, after = row(image, y), row(blurred, y), row(mask, y), row(target, y)
        for x in range(len(after)):
            after[x] = sharp[x] + share[x] * (limit(sharp[x] + amount * (sharp[x] - soft[x]), 0, white) - sharp[x])


def swap_chroma(image: np.ndarray, smooth: np.ndarray, white: float) -> np.ndarray:
    return _run(_swap_chroma(), (image, smooth), image.shape[2], luma_weights(3), white)


@kernel(lambda: (_ROWS, _ROWS, _RESULT, types.intp, _LUMA, float32))
def _swap_chroma(image: Any, smooth: Any, target: Any, channels: int, luma: Any, white: Any) -> None:
    for y in range(len(image)):
        sharp, soft, after = row(image, y), row(smooth, y), row(target, y)
        for x in range(0, len(after), channels):
            detail = float32(0)
            for channel in range(3):
                detail += (sharp[x + channel] - soft[x + channel]) * luma[channel]
            for channel in range(channels):
                after[x + channel] = limit(soft[x + channel] + detail, 0, white) if channel < 3 else sharp[x + channel]


def tone(image: np.ndarray, op: Tone, white: float) -> np.ndarray:
    _, width, channels = image.shape
    curve = op.saturation, op.gain, op.offset, op.gamma
    return _run(_tone(), (image,), np.empty(width, FLOAT32), channels, luma_weights(channels), *curve, white)


@kernel(lambda: (_ROWS, _RESULT, writes(FLOAT32, 1), types.intp, _LUMA, *[float32] * 5))
def _tone(
    source: Any,
    target: Any,
    gray: Any,
    channels: int,
    luma: Any,
    saturation: Any,
    gain: Any,
    offset: Any,
    gamma: Any,
    white: Any,
) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for x in range(len(after)):
            after[x] = before[x]
        if saturation != 1:
            luma_row(before, gray, channels, luma)
            for x in range(len(gray)):
                for at in range(x * channels, x * channels + len(luma)):
                    after[at] = gray[x] + saturation * (before[at] - gray[x])
        for x in range(len(after)):
            after[x] = limit(after[x] * gain + offset, 0, white)
        if gamma != 1:
            # In float64, so that the result hardly depends on whose power function this system has.
            for x in range(len(after)):
                if after[x] > 0:
                    after[x] = float32((np.float64(after[x]) / white) ** np.float64(gamma) * white)


def premultiply(image: np.ndarray, rounds: bool, white: float) -> np.ndarray:
    return _run(_premultiply(), (image,), image.shape[2], rounds, white)


@kernel(lambda: (_ROWS, _RESULT, types.intp, types.boolean, float32))
def _premultiply(source: Any, target: Any, channels: int, rounds: bool, white: Any) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for alpha in range(channels - 1, len(after), channels):
            after[alpha], share = before[alpha], before[alpha] / white
            for at in range(alpha - channels + 1, alpha):
                after[at] = np.floor(before[at] * share + float32(0.5)) if rounds else before[at] * share


def unpremultiply(image: np.ndarray, bias: float, white: float) -> np.ndarray:
    return _run(_unpremultiply(), (image,), image.shape[2], bias, white)


@kernel(lambda: (_ROWS, _RESULT, types.intp, float32, float32))
def _unpremultiply(source: Any, target: Any, channels: int, bias: Any, white: Any) -> None:
    for y in range(len(source)):
        before, after = row(source, y), row(target, y)
        for alpha in range(channels - 1, len(after), channels):
            share = before[alpha] / white
            for at in range(alpha - channels + 1, alpha + 1):
                value = limit(before[at] / share if share > 0 and at < alpha else before[at], 0, white)
                after[at] = np.floor(value + bias) if bias > 0 else value


def keep_alpha(changed: np.ndarray, image: np.ndarray) -> np.ndarray:
    return _run(_keep_alpha(), (changed, image), image.shape[2])


@kernel(lambda: (_ROWS, _ROWS, _RESULT, types.intp))
def _keep_alpha(changed: Any, image: Any, target: Any, channels: int) -> None:
    for y in range(len(image)):
        colours, before, after = row(changed, y), row(image, y), row(target, y)
        for alpha in range(channels - 1, len(after), channels):
            after[alpha] = before[alpha]
            for at in range(alpha - channels + 1, alpha):
                after[at] = colours[at] if before[alpha] > 0 else float32(0)
