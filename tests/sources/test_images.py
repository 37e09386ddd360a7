import io
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from srdata import ImageError, read_image, write_image
from srdata._images.images import Header, can_hold, decode_header, encode_image
from tests.sources.pictures import assert_same, decode_image, noise, read_header
from tests.sources.png_files import assemble

# The dtypes and numbers of channels that each lossless format must hold.
HELD = {
    ".png": (["uint8", "uint16"], [1, 2, 3, 4]),
    ".webp": (["uint8"], [3, 4]),
    ".bmp": (["uint8"], [1, 3]),
    ".avif": (["uint8"], [1, 3]),
    ".heic": (["uint8"], [1, 3, 4]),
    ".tif": (["uint8", "uint16", "float32", "float64"], [1, 2, 3, 4, 7]),
    ".npy": (["uint8", "uint16", "float32", "float64"], [1, 2, 3, 4, 7]),
}
SUFFIXES = [*HELD, ".jpg"]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("suffix", HELD)
def test_an_image_comes_back_exactly_or_is_refused(suffix, tmp_path):
    dtypes, channel_counts = HELD[suffix]
    for dtype in HELD[".tif"][0]:
        for channels in HELD[".tif"][1]:
            image = noise((13, 17, channels) if channels > 1 else (13, 17), dtype)
            path = tmp_path / f"{dtype}-{channels}{suffix}"
            held = dtype in dtypes and channels in channel_counts
            assert can_hold(suffix, Header(image.shape, image.dtype)) is held
            if held:
                write_image(path, image)
                assert_same(read_image(path), image)
                assert read_header(path) == (image.shape, image.dtype)
                assert path.read_bytes() == encode_image(image.copy(order="F"), suffix)
            else:
                with pytest.raises(ImageError, match=rf"{path.name} cannot be written.*use \.tif"):
                    write_image(path, image)
    assert len(list(tmp_path.iterdir())) == len(dtypes) * len(channel_counts)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".heic", ".tif"])
@pytest.mark.parametrize("alpha", [0, 255])
def test_uniform_alpha_and_the_colours_under_it_are_kept(suffix, alpha):
    image = noise((9, 8, 4))
    image[..., 3] = alpha
    assert_same(decode_image(encode_image(image, suffix), "x"), image)


def test_a_side_too_long_for_the_format_is_refused():
    with pytest.raises(ImageError, match="16,383"):
        encode_image(np.zeros((1, 16384, 3), np.uint8), ".webp")


def test_jpeg_is_written_at_quality_95_without_subsampling():
    image = noise((16, 24, 3))
    expected = Image.open(io.BytesIO(saved(Image.fromarray(image), "JPEG", quality=95, subsampling=0)))
    assert_same(decode_image(encode_image(image, ".jpg"), "x"), np.asarray(expected))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_content_decides_the_format_and_the_result_is_the_callers_own(suffix, tmp_path):
    path = tmp_path / f"café 画像{suffix.upper()}"
    write_image(str(path), Image.fromarray(noise((8, 9, 3))))
    image = read_image(path)
    assert image.flags.writeable and image.flags.c_contiguous
    assert_same(read_image(path.rename(tmp_path / "wrong.jpeg")), image)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_cut_is_refused_even_from_the_header(suffix, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many training scripts do
    data = encode_image(noise((24, 24, 3)), suffix)
    for length in [*range(0, len(data), 41), len(data) - (3 if suffix == ".jpg" else 1)]:  # its end marker is no pixel
        for read in (decode_image, decode_header):
            with pytest.raises(ImageError, match=r"^cut\.file "):
                read(data[:length], "cut.file")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_upright(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(noise((8, 16, 3))), format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert expected.shape == ((8, 16, 3) if orientation < 5 else (16, 8, 3))
    assert_same(decode_image(data, "x"), expected)
    assert decode_header(data, "x", mode="gray").shape == expected.shape[:2]


def test_garbled_exif_leaves_the_picture_as_stored():
    image = noise((4, 6, 3))
    assert_same(decode_image(saved(Image.fromarray(image), "PNG", exif=b"Exif\0\0II*\0\xff\xff"), "x"), image)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_the_first_frame_is_read(format):
    first, second = (Image.fromarray(noise((8, 8, 3), seed=seed)) for seed in (0, 1))
    data = saved(first, format, save_all=True, append_images=[second], lossless=True)
    assert_same(decode_image(data, "x", mode="rgb"), np.asarray(first))


def test_cmyk_jpeg_becomes_rgb():
    data = saved(Image.new("CMYK", (8, 8), (0, 255, 51, 51)), "JPEG", quality=100)
    assert decode_image(data, "x")[0, 0].tolist() == [204, 0, 163]


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("shape", [(8, 9), (8, 9, 3), (8, 9, 4)])
def test_deep_avif_keeps_its_depth(bits, shape):
    samples = noise(shape, "uint16") >> (16 - bits)
    data = imagecodecs.avif_encode(samples, 100, bitspersample=bits, speed=10)
    assert_same(decode_image(data, "x"), np.rint(samples / (2**bits - 1) * 65535).astype(np.uint16))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_modes_keep_the_depth(dtype):
    gray = noise((5, 6), dtype)
    rgb = np.dstack([gray] * 3)
    for stored in (gray, gray[..., None], rgb):
        data = encode_image(stored, ".npy")
        for mode, expected in (("gray", gray), ("rgb", rgb)):
            image = decode_image(data, "x", mode=mode)
            assert_same(image, expected)
            assert image.flags.writeable and image.flags.c_contiguous
            assert decode_header(data, "x", mode=mode) == (expected.shape, expected.dtype)


def test_gray_equals_pillows():
    image = noise((200, 200, 3))
    expected = np.asarray(Image.fromarray(image).convert("L"))
    assert_same(decode_image(encode_image(image, ".bmp"), "x", mode="gray"), expected)


def test_modes_lay_transparent_pixels_on_white():
    data = encode_image(np.array([[[10, 20, 30, 255], [10, 20, 30, 0], [0, 100, 255, 51]]], np.uint8), ".png")
    assert decode_image(data, "x", mode="rgb").tolist() == [[[10, 20, 30], [255, 255, 255], [204, 224, 255]]]
    data = encode_image(np.array([[[1000, 65535], [1000, 0]]], np.uint16), ".png")
    assert decode_image(data, "x", mode="gray").tolist() == [[1000, 65535]]


def test_many_bands_are_never_cut_to_three():
    with pytest.raises(ImageError, match=r"bands\.tif has 7 bands.*mode=None"):
        decode_image(encode_image(noise((5, 6, 7)), ".tif"), "bands.tif", mode="rgb")


def test_npy_in_any_byte_and_axis_order(tmp_path):
    image = noise((5, 6, 3), "uint16")
    np.save(tmp_path / "a.npy", np.asfortranarray(image.astype(">u2")))
    assert_same(read_image(tmp_path / "a.npy"), image)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.array([[print]]), "dtype object"),
        (np.zeros((4, 4), np.int64), "dtype int64"),
        (np.zeros((8, 32, 32), np.uint8), "channels-first"),
        (np.zeros((0, 4), np.uint8), "no pixels"),
    ],
)
def test_npy_that_is_no_image_is_refused(array, reason, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ImageError, match=rf"a\.npy.*{reason}"):
        read_image(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"", "is empty"), (b"<!DOCTYPE html>", "none of PNG"), (b"version https://git-lfs.github.com", "git lfs pull")],
)
def test_what_is_no_image_is_named(data, reason):
    with pytest.raises(ImageError, match=rf"a\.png.*{reason}"):
        decode_image(data, "a.png")


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(ImageError, match=r"huge\.png is 900000x900000.*SRDATA_MAX_PIXELS"):
        decode_image(assemble(900_000, 900_000, 8, 2, b"\0"), "huge.png")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_pixel_limit_is_ours_and_not_pillows(suffix, monkeypatch):
    data = encode_image(noise((10, 10, 3)), suffix)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "100")
    assert decode_image(data, "x").shape == (10, 10, 3)
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "99")
    with pytest.raises(ImageError, match="limit of 99 pixels"):
        decode_image(data, "x")


def test_heic_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"a\.heic cannot be read.*srdata\[heif\]"):
        decode_image(b"\0\0\0\x10ftypheic\0\0\0\0", "a.heic")


def test_bad_arguments(tmp_path):
    image = noise((2, 2))
    write_image(tmp_path / "a.png", image)
    with pytest.raises(ValueError, match="Did you mean 'gray'"):
        read_image(tmp_path / "a.png", mode="grey")
    with pytest.raises(FileNotFoundError, match=r"b\.png"):
        read_image(tmp_path / "b.png")
    with pytest.raises(ValueError, match=r"Did you mean '\.png'"):
        write_image(tmp_path / "a.pgn", image)
    with pytest.raises(TypeError, match="path is of type ndarray"):
        write_image(image, tmp_path / "a.png")
    with pytest.raises(FileNotFoundError, match="no folder"):
        write_image(tmp_path / "absent" / "a.png", image)
