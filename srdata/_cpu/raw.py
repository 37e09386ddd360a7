"""Packing and unpacking a Bayer mosaic."""

from srdata._cpu.image import Image, new_image
from srdata._plan import ops
from srdata._plan.graph import Node
from srdata._plan.pixels import PixelFormat


def pack_mosaic(op: ops.PackMosaic, node: Node, pixels: PixelFormat, image: Image) -> Image:
    result = new_image(image.height // 2, image.width // 2, 4)
    channels = image.channels
    for y in range(result.height):
        after = result.rows()[y]
        for place in range(4):
            before = image.rows()[2 * y + place // 2]
            first = place % 2 * channels + (op.colours >> 2 * place & 3)
            for x in range(result.width):
                after[4 * x + place] = before[2 * x * channels + first]
    return result


def unpack_mosaic(op: ops.UnpackMosaic, node: Node, pixels: PixelFormat, image: Image) -> Image:
    top, bottom, left, right = node.box
    result = new_image(bottom - top, right - left, 1)
    for y in range(top, bottom):
        before = image.rows()[y // 2 - top // 2]
        after = result.rows()[y - top]
        for x in range(left, right):
            after[x - left] = before[4 * (x // 2 - left // 2) + y % 2 * 2 + x % 2]
    return result
