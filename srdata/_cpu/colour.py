"""Pieces of kernels that go between interleaved channels and a single plane.

Each has a branch for the usual channel counts, since LLVM vectorises only a stride that it knows.
"""

from typing import Any


def luma_row(pixels: Any, luma: Any, channels: int, weights: Any) -> None:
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


def spread_row(plane: Any, pixels: Any, channels: int) -> None:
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
