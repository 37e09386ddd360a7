"""The two blends of sharpening. They make a wide blur's last pass row by row, so that it never leaves the cache."""

from numpy import float32

from srdata._base.arrays import FLOAT32, UINT8
from srdata._cpu.image import Image, new_image, new_like
from srdata._cpu.resample import Lines
from srdata._cpu.tone import limit
from srdata._jit import simd
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat


@kernel("image.dtype")
def mark_edges(op: ops.MarkEdges, node: Node, pixels: PixelFormat, image: Image, blurred: Lines) -> Image:
    result, threshold, scratch = (
        new_like(image, UINT8),
        float32(op.threshold),
        simd.aligned_empty(image.length, FLOAT32),
    )
    for y in range(image.height):
        sharp, soft, after = image.rows()[y], blurred.row(y, scratch), result.rows()[y]
        for x in range(len(after)):
            after[x] = abs(float32(sharp[x]) - soft[x]) > threshold
    return result


@kernel("image.dtype")
def boost_edges(
    op: ops.BoostEdges, node: Node, pixels: PixelFormat, image: Image, blurred: Lines, mask: Lines
) -> Image:
    result, amount, white = new_like(image), float32(op.amount), pixels.white
    scratch = new_image(2, image.width, image.channels).rows()
    for y in range(image.height):
        sharp, after = image.rows()[y], result.rows()[y]
        soft, share = blurred.row(y, scratch[0]), mask.row(y, scratch[1])
        for x in range(len(after)):
            value = float32(sharp[x])
            after[x] = value + share[x] * (limit(value + amount * (value - soft[x]), 0, white) - value)
    return result
