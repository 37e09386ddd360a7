import struct

from srdata._images.formats.exif import exif_orientation


def test_a_garbled_entry_does_not_hide_the_orientation_after_it():
    make_past_the_end, orientation = struct.pack("<HHII", 271, 2, 20, 9999), struct.pack("<HHII", 274, 3, 1, 6)
    assert exif_orientation(b"II*\0" + struct.pack("<IH", 8, 2) + make_past_the_end + orientation + bytes(4)) == 6
