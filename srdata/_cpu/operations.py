"""Each operation on the CPU, under its name. It gets the part `task.needs` of each input, and gives `task.box`."""

import numpy as np
from numpy import ndarray as Image

from srdata._base.arrays import FLOAT32, FLOAT64, INT16, UINT16
from srdata._cpu import codecs, moves, noise, pointwise
from srdata._cpu.correlate import correlate as correlate_indexed
from srdata._cpu.general import add, curve, error_diffusion, mask, matrix  # noqa: F401  (found by name)
from srdata._cpu.resample import resample, sum_taps
from srdata._cpu.warp import warp as warp_at
from srdata._plan import ops
from srdata._plan.geometry import Box
from srdata._plan.graph import Task
from srdata._plan.pixels import PixelFormat
from srdata._plan.tap_rules import TapRule
from srdata._tables.borders import EXTENSIONS


def cut(image: Image, have: Box, want: Box) -> Image:
    if have == want:
        return image
    return image[want[0] - have[0] : want[1] - have[0], want[2] - have[2] : want[3] - have[2]]


def _rounded_dtype(pixels: PixelFormat) -> np.dtype:
    return UINT16 if pixels.dtype == INT16 else pixels.dtype  # with black at 0, no value is negative


def view(op: ops.View, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return image if op.geometry[0] == ops.SHIFT else moves.orient(image, *op.geometry[1:4])


def extend(op: ops.Extend, task: Task, pixels: PixelFormat, image: Image) -> Image:
    rows, columns = moves.extended_indices(task.box, task.needs, task.node.inputs[0].size, EXTENSIONS[op.border])
    return image[rows].take(columns, axis=1)


def correlate(op: ops.Correlate, task: Task, pixels: PixelFormat, image: Image) -> Image:
    node, (top, bottom, left, right), needs, _ = task
    padded = top - op.tall // 2, bottom + op.tall // 2, left - op.wide // 2, right + op.wide // 2
    rows, columns = moves.extended_indices(padded, needs, node.size, EXTENSIONS[op.border])
    return correlate_indexed(image, op.kernel, rows, columns, needs[2] - padded[2])


def resample_pass(op: ops.ResamplePass, task: Task, pixels: PixelFormat, image: Image) -> Image:
    _, box, needs, _ = task
    low, high, origin, end = box[2:] + needs[2:] if op.axis else box[:2] + needs[:2]
    if isinstance(op.taps, TapRule):
        start, weights = op.taps.rows(low, high, origin, end)
        return sum_taps(image, op.axis, start, weights, origin, weights.shape[1], FLOAT32, FLOAT32, 0.0)
    return resample(image, op.taps, low, high, _rounded_dtype(pixels), pixels.white, origin)


def gaussian_noise(op: ops.Noise, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return noise.add_noise(image, op, task.box[0], task.box[2], pixels.white)


def quantize(op: ops.Quantize, task: Task, pixels: PixelFormat, image: Image) -> Image:
    dtype = _rounded_dtype(pixels) if op.integral else FLOAT32
    return pointwise.quantize(image, pixels.white, op.levels, pixels.white, dtype)


def tone(op: ops.Tone, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return pointwise.tone(image, op, pixels.white)


def clip(op: ops.Clip, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return image if image.dtype.kind == "u" else image.clip(0, pixels.white)


def mark_edges(op: ops.MarkEdges, task: Task, pixels: PixelFormat, image: Image, blurred: Image) -> Image:
    return pointwise.mark_edges(image, blurred, op.threshold)


def boost_edges(
    op: ops.BoostEdges, task: Task, pixels: PixelFormat, image: Image, blurred: Image, share: Image
) -> Image:
    return pointwise.boost_edges(image, blurred, share, op.amount, pixels.white)


def swap_chroma(op: ops.SwapChroma, task: Task, pixels: PixelFormat, image: Image, smooth: Image) -> Image:
    return pointwise.swap_chroma(image, smooth, pixels.white)


def offset(op: ops.Offset, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return np.add(image, op.amount, dtype=FLOAT64 if image.dtype == FLOAT64 else FLOAT32)


def premultiply(op: ops.Premultiply, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return pointwise.premultiply(image, op.rounds, pixels.white)


def unpremultiply(op: ops.Unpremultiply, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return pointwise.unpremultiply(image, op.bias, pixels.white)


def keep_alpha(op: ops.KeepAlpha, task: Task, pixels: PixelFormat, changed: Image, image: Image) -> Image:
    return pointwise.keep_alpha(changed, image)


def jpeg(op: ops.Codec, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return cut(codecs.round_trip(image, op, pixels), task.needs, task.box)


def call(op: ops.Call, task: Task, pixels: PixelFormat, image: Image) -> Image:
    return cut(codecs.call_function(image, op, pixels), task.needs, task.box)


def warp(op: ops.Warp, task: Task, pixels: PixelFormat, image: Image) -> Image:
    result = warp_at(image, op.matrix, np.arange(*task.box[:2]) + 0.5, np.arange(*task.box[2:]) + 0.5, op.width)
    if op.colours is None:
        return result
    *weights, offsets = op.colours.T
    for row in result:  # in place, and without BLAS, whose sums depend on the size of the box
        planes = [row] if len(weights) == 1 else row.T[..., None]
        row[:] = sum(plane * weight for plane, weight in zip(planes, weights, strict=True)) + offsets
    return result


exact_pass, poisson_noise, impulse_noise, webp = resample_pass, gaussian_noise, gaussian_noise, jpeg
video_codec = jpeg
TAKE_ANY_DTYPE = {view, extend, resample_pass, clip, offset, jpeg, call, warp}  # the others are given float32
