"""Each operation on the CPU, under its name. It gets the part `node.needs` of each input, and gives `node.box`.

All of this is compiled. An operation may return part of its input, but never changes it.
"""

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._cpu import codecs, crop
from srdata._cpu.blur import boost_edges, least_around, mark_edges
from srdata._cpu.blur import correlate as correlate_indexed
from srdata._cpu.burst import affine
from srdata._cpu.channels import correlate_each
from srdata._cpu.frames import accumulate
from srdata._cpu.general import add, curve, magnitude, mask, matrix  # noqa: F401
from srdata._cpu.image import Image, array_of, new_image, new_like
from srdata._cpu.nodata import divide, mark_missing, replace, where  # noqa: F401
from srdata._cpu.noise import gaussian_noise, impulse_noise, poisson_noise  # noqa: F401
from srdata._cpu.palette import (
    error_diffusion,  # noqa: F401
    palette,  # noqa: F401
)
from srdata._cpu.raw import pack_mosaic, unpack_mosaic  # noqa: F401
from srdata._cpu.resample import result_dtype, sum_taps
from srdata._cpu.tone import (  # noqa: F401
    clip,
    confine,
    keep_alpha,
    offset,
    premultiply,
    quantize,
    rounded_dtype,
    swap_chroma,
    tone,
    unpremultiply,
)
from srdata._cpu.warp import warp as warp_at
from srdata._jit.linking import in_python
from srdata._plan import ops
from srdata._plan.geometry import Box, along
from srdata._plan.graph import Node
from srdata._plan.operation import SHIFT
from srdata._plan.pixels import PixelFormat
from srdata._plan.weights import Sums
from srdata._tables.terms import BYTES_TOLERANCE, FLOATS_TOLERANCE
from srdata._tables.warp import Lens


def view(op: ops.View, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return image if op.geometry[0] == SHIFT else crop.orient(image, *op.geometry[1:4])


def extend(op: ops.Extend, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return image if node.box == node.needs else crop.picked(image, *_indices(node, node.box, op.border))


def _indices(node: Node, box: Box, border: int) -> tuple[np.ndarray, ...]:
    size = node.inputs[0].size
    return tuple(
        crop.extended_indices(along(box, axis), along(node.needs, axis), size[axis], border) for axis in (0, 1)
    )


def _neighbours(node: Node, border: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows and columns that a reach of MARGIN reads, and the place among those of the input's first column."""
    top, bottom, left, right = node.box
    down, across = node.reach[1:3]
    rows, columns = _indices(node, (top - down, bottom + down, left - across, right + across), border)
    return rows, columns, node.needs[2] - (left - across)


def correlate(op: ops.Correlate, node: Node, pixels: PixelFormat, image: Image) -> Image:
    tolerance = BYTES_TOLERANCE if op.is_approximate else FLOATS_TOLERANCE
    return correlate_indexed(image, op.kernel, *_neighbours(node, op.border), tolerance)


def correlate_channels(op: ops.CorrelateChannels, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return correlate_each(image, op.kernel, *_neighbours(node, op.border))


def erode(op: ops.Erode, node: Node, pixels: PixelFormat, image: Image) -> Image:
    rows, columns, _ = _neighbours(node, op.border)
    return least_around(image, op.side, rows, columns)


def resample_pass(op: ops.ResamplePass, node: Node, pixels: PixelFormat, image: Image) -> Image:
    top = op.top if isinstance(op, ops.ExactPass) else 0
    sums = Sums(op.axis, isinstance(op, ops.ExactPass), op.rounds, op.weights)
    result = _new_for(node, image, result_dtype(sums, image.dtype, rounded_dtype(pixels)))
    sum_taps(image, sums, along(node.box, op.axis), along(node.needs, op.axis), top, result)
    return result


def _new_for(node: Node, image: Image, dtype: np.dtype) -> Image:
    top, bottom, left, right = node.box
    return new_image(bottom - top, right - left, image.channels, dtype)


def jpeg(op: ops.Codec, node: Node, pixels: PixelFormat, image: Image) -> Image:
    return codecs.round_trip(image, op, pixels).cut(node.needs, node.box)


def call(op: ops.Call, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_like(image, pixels.dtype)
    codecs.call_function(image, op, result)
    return result.cut(node.needs, node.box)


def warp(op: ops.Warp, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = _new_for(node, image, FLOAT64 if image.dtype == FLOAT64 else FLOAT32)
    _warp_and_colour(image, op, node.box, result)
    return result


@in_python
def _warp_and_colour(image: Image, op: ops.Warp, box: Box, target: Image) -> None:
    ys, xs = np.arange(*box[:2]) + 0.5, np.arange(*box[2:]) + 0.5
    result = warp_at(array_of(image), op.matrix, ys, xs, op.width, None if op.lens is None else Lens(*op.lens[0]))
    if op.colours is not None:
        *weights, offsets = op.colours.T.astype(FLOAT32)
        for row in result:  # in place, and without BLAS, whose sums depend on the size of the box
            planes = [row] if len(weights) == 1 else row.T[..., None]
            row[:] = sum(plane * weight for plane, weight in zip(planes, weights, strict=True)) + offsets
    array_of(target)[:] = result


exact_pass, webp, bc1 = resample_pass, jpeg, jpeg
# These get their first input in any dtype. Every other input is float32, unless it is said below.
TAKE_ANY_DTYPE = (
    view,
    extend,
    correlate,
    correlate_channels,
    resample_pass,
    clip,
    confine,
    offset,
    jpeg,
    call,
    warp,
    mark_edges,
    boost_edges,
    mark_missing,
    replace,
    accumulate,
)
# These are kernels, or only call them. The loops of the others are compiled by their caller.
CALL_KERNELS = *TAKE_ANY_DTYPE, quantize, affine
TAKE_BOTH_AS_THEY_ARE = replace, accumulate
TAKE_LINES = mark_edges, boost_edges  # for the inputs after the first
