"""Correlation with a kernel for each channel. The channels are laid out as planes, which take the usual kernels."""

from srdata._base.arrays import FLOAT32, Floats2, Ints1
from srdata._cpu.blur import correlate
from srdata._cpu.image import Image, new_image
from srdata._jit.workspace import kernel
from srdata._tables.terms import FLOATS_TOLERANCE


def correlate_each(image: Image, kernels: Floats2, rows: Ints1, columns: Ints1, left: int) -> Image:
    """As `correlate`. The kernels lie one below the other."""
    channels = image.channels
    tall = len(kernels) // image.channels
    planes = new_image(channels * image.height, image.width, 1)
    _split(image, planes)
    results: list[Image] = []
    for channel in range(channels):
        plane = planes.window(channel * image.height, 0, image.height, image.width)
        weights = kernels[channel * tall : (channel + 1) * tall]
        results.append(correlate(plane, weights, rows, columns, left, FLOATS_TOLERANCE))
    result = new_image(results[0].height, results[0].width, channels)
    _interleave(results, result)
    return result


@kernel("image.dtype")
def _split(image: Image, planes: Image) -> None:
    channels = image.channels
    for y in range(image.height):
        pixels = image.rows()[y]
        for channel in range(channels):
            row = planes.rows(FLOAT32)[channel * image.height + y]
            for x in range(image.width):
                row[x] = pixels[x * channels + channel]


@kernel()
def _interleave(planes: list[Image], image: Image) -> None:
    channels = image.channels
    for y in range(image.height):
        pixels = image.rows(FLOAT32)[y]
        for channel, plane in enumerate(planes):
            row = plane.rows(FLOAT32)[y]
            for x in range(image.width):
                pixels[x * channels + channel] = row[x]
