"""The weighted sum of frames."""

import numpy as np

from srdata._base.arrays import FLOAT32, FLOAT64
from srdata._cpu.image import Image, new_like
from srdata._cpu.tone import rounded_dtype
from srdata._jit.workspace import kernel
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat
from srdata._tables.taps import HALF_UP


def accumulate(op: ops.Accumulate, node: Node, pixels: PixelFormat, frame: Image, total: Image) -> Image:
    dtype = FLOAT64
    if op.is_last and pixels.dtype != FLOAT64:
        dtype = rounded_dtype(pixels) if op.rounds else FLOAT32
    result = new_like(frame, dtype)
    _accumulate(frame, op, total, result)
    return result


@kernel("frame.dtype", "target.dtype")
def _accumulate(frame: Image, op: ops.Accumulate, total: Image, target: Image) -> None:
    weight = op.weight
    top = op.top
    zeros = np.zeros(frame.length)
    for y in range(frame.height):
        values = frame.rows()[y]
        after = target.rows()[y]
        before = zeros if op.is_first else total.rows(FLOAT64)[y]
        for x in range(len(after)):
            value = before[x] + weight * np.float64(values[x])
            after[x] = np.int32(min(max(value + HALF_UP, 0.0), top)) if target.dtype.kind == "u" else value
