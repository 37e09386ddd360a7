"""The EXIF orientation."""

import contextlib
import struct

_ORIENTATION = 274
_LONG = 4  # the standard asks for a short, which some cameras ignore


def exif_orientation(block: bytes) -> int:
    """The orientation in an EXIF block. Where it is missing or garbled, viewers show the picture as stored.

    Pillow's reader stops at the first entry that points past the block's end, which edited photos often have.
    """
    while block.startswith(b"Exif\0\0"):
        block = block[6:]
    order = "<" if block.startswith(b"II") else ">"
    with contextlib.suppress(struct.error):
        (directory,) = struct.unpack_from(f"{order}I", block, 4)
        (count,) = struct.unpack_from(f"{order}H", block, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(f"{order}HH", block, entry)
            if tag == _ORIENTATION:
                return struct.unpack_from(order + ("I" if kind == _LONG else "H"), block, entry + 8)[0]
    return 1
