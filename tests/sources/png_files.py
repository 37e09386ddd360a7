"""PNG files put together from the standard's own definitions, sharing no code with the library."""

import struct
import zlib

import numpy as np


def chunk(kind, content):
    return struct.pack(">I4s", len(content), kind) + content + struct.pack(">I", zlib.crc32(kind + content))


def assemble(height, width, bits, colour_type, filtered, *extra):
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, bits, colour_type))
    stream = zlib.compress(filtered, 1)
    pieces = [chunk(b"IDAT", stream[start : start + 8192]) for start in range(0, len(stream), 8192)]
    return b"".join([b"\x89PNG\r\n\x1a\n", header, *extra, *pieces, chunk(b"IEND", b"")])


def png_of(image, *extra, filters=(0,)):
    """A file whose rows take the given filters in turn."""
    height, width, channels = np.atleast_3d(image).shape
    step = channels * image.itemsize
    rows = image.astype(image.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8).astype(int)
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, above, corner = neighbours = np.stack([padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]])
    paeth = np.choose(np.abs(left + above - corner - neighbours).argmin(axis=0), neighbours)
    kinds = np.resize(filters, (height, 1))
    residuals = rows - np.choose(kinds, [0 * left, left, above, (left + above) // 2, paeth])
    filtered = np.hstack([kinds, residuals % 256]).astype(np.uint8).tobytes()
    return assemble(height, width, 8 * image.itemsize, {1: 0, 2: 4, 3: 2, 4: 6}[channels], filtered, *extra)
