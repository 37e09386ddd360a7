import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from srdata import ImageError
from srdata._images.formats.png import is_plain_png
from srdata._images.images import decode_header, encode_image
from tests.sources.pictures import assert_same, decode_image, noise
from tests.sources.png_files import assemble, chunk, png_of

LARGE = (260, 257)  # enough bytes for the compiled filters, even in 8-bit gray


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_compiled_filters_agree_with_the_standard_and_with_libpng(channels, dtype):
    image = noise(LARGE + channels, dtype)
    image[:100] %= 4  # close values give Paeth its ties
    assert_same(decode_image(png_of(image, filters=(4, 3, 2, 1, 0, 4)), "x"), image)
    assert_same(imagecodecs.png_decode(encode_image(image, ".png")), image)


@pytest.mark.parametrize("shape", [(1, 70_000), (70_000, 1), (1, 30_000, 3), (30_000, 1, 3)])
@pytest.mark.parametrize("first_filter", range(5))
def test_single_rows_and_columns(shape, first_filter):
    image = noise(shape)
    assert_same(decode_image(png_of(image, filters=(first_filter, 4)), "x"), image)
    assert_same(imagecodecs.png_decode(encode_image(image, ".png")), image)


@pytest.mark.parametrize(
    ("bits", "row", "expected"),
    [(1, 0b0110_0000, [0, 255, 255, 0]), (2, 0x1B, [0, 85, 170, 255]), (4, 0x1F, [17, 255])],
)
def test_few_bits_are_scaled(bits, row, expected):
    assert decode_image(assemble(1, len(expected), bits, 0, bytes([0, row])), "x").tolist() == [expected]


def test_palette_with_transparency():
    data = assemble(1, 2, 8, 3, b"\0\0\1", chunk(b"PLTE", bytes([1, 2, 3, 4, 5, 6])), chunk(b"tRNS", b"\7"))
    assert decode_image(data, "x").tolist() == [[[1, 2, 3, 7], [4, 5, 6, 255]]]
    assert not is_plain_png(data)


@pytest.mark.parametrize("shape", [(4, 4), LARGE])
def test_colour_key_becomes_alpha(shape):
    gray = noise(shape)
    data = png_of(gray, chunk(b"tRNS", struct.pack(">H", gray[0, 0])))
    assert_same(decode_image(data, "x"), np.dstack([gray, (gray != gray[0, 0]) * np.uint8(255)]))
    assert decode_header(data, "x").shape == (*shape, 2)


@pytest.mark.parametrize("shape", [(4, 4), LARGE])
@pytest.mark.parametrize("fault", ["flipped bit", "too few rows", "unknown filter"])
def test_damage_inside_is_refused(shape, fault):
    row = bytes(1 + shape[1])
    if fault == "flipped bit":
        data = bytearray(png_of(noise(shape)))
        data[50] ^= 1
    else:
        data = assemble(*shape, 8, 0, row * (shape[0] - 1) + (b"\5" + row[1:] if fault == "unknown filter" else b""))
    with pytest.raises(ImageError, match=r"^bad\.png is (damaged|cut short)"):
        decode_image(bytes(data), "bad.png")


def test_surplus_rows_and_appended_bytes_are_forgiven():
    data = assemble(*LARGE, 8, 0, (b"\0" + b"\7" * LARGE[1]) * (LARGE[0] + 1)) + b"trailer"
    assert_same(decode_image(data, "x"), np.full(LARGE, 7, np.uint8))
    assert not is_plain_png(data)


def test_a_flawed_profile_causes_no_warning(caplog):
    image = noise((4, 4, 3))
    assert_same(decode_image(png_of(image, chunk(b"iCCP", b"name\0\0garbage")), "x"), image)
    assert not caplog.records


@pytest.mark.parametrize(
    ("extra", "plain"),
    [
        (chunk(b"tEXt", b"Comment\0hello"), True),
        (chunk(b"gAMA", struct.pack(">I", 45455)), True),
        (chunk(b"gAMA", struct.pack(">I", 100_000)), False),
        (chunk(b"tEXt", b"Raw profile type exif\0"), False),
        (chunk(b"tRNS", bytes(6)), False),
        (chunk(b"eXIf", b"MM\0*"), False),
        (chunk(b"iCCP", b"name\0\0"), False),
        (chunk(b"acTL", bytes(8)), False),
    ],
)
def test_plain_means_that_no_reader_could_differ(extra, plain):
    assert is_plain_png(png_of(noise((4, 4, 3)), extra)) is plain


def test_only_whole_pngs_are_plain():
    image = noise((4, 4, 3))
    assert is_plain_png(encode_image(image, ".png"))
    assert not is_plain_png(encode_image(image, ".png")[:-1])
    assert not is_plain_png(encode_image(image, ".jpg"))


def test_a_photograph_is_at_most_15_percent_larger_than_pillows(reference_data):
    path = min((reference_data / "photos").glob("*.png"))
    image = decode_image(path.read_bytes(), path.name)
    assert_same(image, np.asarray(Image.open(path)))
    crop, pillows = image[300:900, 600:1400], io.BytesIO()
    Image.fromarray(crop).save(pillows, "PNG")
    assert len(encode_image(crop, ".png")) <= 1.15 * pillows.tell()
