"""JPEG XL. imagecodecs gives only pixels, so the size and the depth are read here: ISO/IEC 18181-1, annex D."""

import bisect
import dataclasses
import functools
from typing import BinaryIO

import imagecodecs
import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.limits import check_pixels
from srdata._images.colour import to_full_range
from srdata._images.formats.stored import Stack, Stored, read_at

_CODESTREAM = b"\xff\x0a"
_ASPECTS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_MOST_FRAMES = 2**16


def read(file: BinaryIO) -> Stored:
    """Only decoding gives the channels, so the header of such a file costs as much as its pixels."""
    data = read_at(file, 0)
    header = _Header(_codestream(data))
    check_pixels("Its picture", *header.size())
    is_animated, bits = header.metadata()

    @functools.cache
    def frame(number: int) -> Stored:
        pixels = imagecodecs.jpegxl_decode(data, number)  # upright
        pixels = to_full_range(pixels, bits) if pixels.dtype.kind == "u" else pixels.astype(FLOAT32)
        return Stored(pixels.shape, pixels.dtype, lambda: pixels)

    def is_past_the_end(number: int) -> bool:
        # Asked for a frame that is not there, the decoder raises nothing, and writes nothing.
        like = imagecodecs.jpegxl_decode(data, 0)
        mark = np.random.default_rng(0).bytes(like.nbytes)
        try:
            out = np.frombuffer(bytearray(mark), like.dtype).reshape(like.shape)
            return imagecodecs.jpegxl_decode(data, number, out=out).tobytes() == mark
        except (IndexError, RuntimeError):
            return True

    count = bisect.bisect(range(_MOST_FRAMES), False, key=is_past_the_end) if is_animated else 1
    return dataclasses.replace(frame(0), stack=Stack(count, frame) if count > 1 else None)


def _codestream(data: bytes) -> bytes:
    """Its first bytes after the signature, whether it is bare or lies in boxes."""
    offset = 0
    if not data.startswith(_CODESTREAM):
        while data[offset + 4 : offset + 8] not in (b"jxlc", b"jxlp", b""):
            offset += max(8, int.from_bytes(data[offset : offset + 4], "big"))
        offset = data.index(_CODESTREAM, offset + 8)
    return data[offset + 2 : offset + 66]


class _Header:
    """Fields of a few bits each, lowest first."""

    def __init__(self, start: bytes) -> None:
        self._left = int.from_bytes(start, "little")

    def size(self) -> tuple[int, int]:
        in_blocks = self._bits(1)
        height = 8 * (1 + self._bits(5)) if in_blocks else self._number(*_SIDE)
        if aspect := self._bits(3):
            return height, height * _ASPECTS[aspect - 1][0] // _ASPECTS[aspect - 1][1]
        return height, 8 * (1 + self._bits(5)) if in_blocks else self._number(*_SIDE)

    def metadata(self) -> tuple[bool, int]:
        """Whether there is an animation, and the bits in an integer sample."""
        is_animated = False
        if self._bits(1):  # all defaults
            return False, 8
        if self._bits(1):
            self._bits(3)  # the orientation
            if self._bits(1):  # a size to show it at
                self.size()
            if self._bits(1):  # a preview
                side = (
                    ((16, 0), (32, 0), (1, 5), (33, 9)) if self._bits(1) else ((1, 6), (65, 8), (321, 10), (1345, 12))
                )
                self._number(*side)
                if not self._bits(3):
                    self._number(*side)
            if is_animated := bool(self._bits(1)):
                for widths in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):  # its rate and its loops
                    self._bits(widths[self._bits(2)])
                self._bits(1)
        self._bits(1)  # whether samples are floats
        return is_animated, self._number((8, 0), (10, 0), (12, 0), (1, 6))

    def _bits(self, count: int) -> int:
        self._left, value = divmod(self._left, 1 << count)
        return value

    def _number(self, *forms: tuple[int, int]) -> int:
        """Two bits choose an offset, and how many bits to add to it."""
        offset, count = forms[self._bits(2)]
        return offset + self._bits(count)
