import struct

import pytest

from srdata._images.formats.exif import exif_orientation


@pytest.mark.parametrize("prefix", [b"", b"Exif\0\0", b"Exif\0\0Exif\0\0"])
@pytest.mark.parametrize(("start", "order"), [(b"II*\0", "<"), (b"MM\0*", ">")])
@pytest.mark.parametrize(("kind", "value"), [(3, "H2x"), (4, "I")], ids=["short", "long"])
def test_the_orientation_as_cameras_write_it(prefix, start, order, kind, value):
    block = start + struct.pack(f"{order}IHHHI{value}I", 8, 1, 274, kind, 1, 6, 0)
    assert exif_orientation(prefix + block) == 6
