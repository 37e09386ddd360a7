"""PBM, PGM and PPM. Pillow reads the header, but would cut 16-bit colour to 8 bits."""

import math
import re
from typing import BinaryIO

import numpy as np
from PIL import PpmImagePlugin

from srdata._base.arrays import UINT8, UINT16, WHITE
from srdata._images.formats.pillow import describe
from srdata._images.formats.stored import CUT_SHORT, Stored, Unreadable, read_at, shape_of, size_of

_COMMENT = re.compile(rb"#[^\r\n]*")


def read(file: BinaryIO) -> Stored:
    image = PpmImagePlugin.PpmImageFile(file)
    offset = image.tile[0][2]
    magic, *numbers = _COMMENT.sub(b"", read_at(file, 0, offset)).split()
    is_text = magic in (b"P1", b"P2", b"P3")
    if image.mode == "1":
        if offset + image.height * (image.width if is_text else -(-image.width // 8)) > size_of(file):
            raise Unreadable(CUT_SHORT)
        return describe(image)
    white = int(numbers[2])
    shape = shape_of(image.height, image.width, len(image.getbands()))
    dtype = UINT8 if white < 256 else UINT16
    count = math.prod(shape)
    if offset + count * (1 if is_text else dtype.itemsize) > size_of(file):
        raise Unreadable(CUT_SHORT)

    def decode() -> np.ndarray:
        data = read_at(file, offset)
        if is_text:
            values = np.array(_COMMENT.sub(b"", data).split()[:count]).astype(np.uint32)
        else:
            values = np.frombuffer(data, dtype.newbyteorder(">"), count)
        return np.rint(np.linspace(0, WHITE[dtype], white + 1)).astype(dtype)[values].reshape(shape)

    return Stored(shape, dtype, decode)
