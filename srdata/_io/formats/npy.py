"""NumPy's .npy."""

import io
import math
from typing import BinaryIO

import numpy as np

from srdata._base.arrays import WHITE
from srdata._io.formats.stored import CUT_SHORT, Stored, Unreadable, size_of


def read(file: BinaryIO) -> Stored:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, stored_dtype = read_header(file)
    dtype = stored_dtype.newbyteorder("=")
    if dtype not in WHITE:
        raise Unreadable(f"has dtype {dtype}. Save it as uint8, uint16, or float32 or float64 with values in 0..1.")
    if file.tell() + math.prod(shape) * dtype.itemsize > size_of(file):
        raise Unreadable(CUT_SHORT)

    def decode() -> np.ndarray:
        file.seek(0)
        return npy.read_array(file, allow_pickle=False).astype(dtype, copy=False)

    return Stored(shape, dtype, decode)


def encode(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, image, allow_pickle=False)
    return file.getvalue()
