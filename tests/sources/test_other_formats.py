"""Formats that only a list names, animations, and files that are odd but whole."""

import io

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from srdata import ImageError, open_source, read_image, write_image
from srdata._images.images import decode_header
from tests.reference import textured_image
from tests.sources.pictures import assert_same, decode_image, noise
from tests.sources.png_files import assemble, chunk, png_of


def saved(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def read(data, **options):
    image = decode_image(data, "a.file", **options)
    assert decode_header(data, "a.file", **options) == (image.shape, image.dtype)
    return image


def to_16_bits(values, bits):
    return np.rint(values.astype(float) * 65535 / (2**bits - 1)).astype(np.uint16)


@pytest.mark.parametrize("shape", [(9, 14), (9, 14, 3), (9, 14, 4)])
def test_lossless_formats(shape):
    image = noise(shape)
    files = [saved(image, "TGA"), saved(image, "TGA", rle=True), imagecodecs.jpegxl_encode(image, lossless=True)]
    for data in files + ([saved(image, "PPM")] if shape[2:] != (4,) else []):
        assert_same(read(bytes(data)), image)
        with pytest.raises(ImageError, match=r"^a\.file"):
            decode_image(bytes(data[: len(data) // 2]), "a.file")


def test_gif():
    data = saved(noise((9, 14, 3)), "GIF")
    assert_same(read(data), np.asarray(Image.open(io.BytesIO(data)).convert("RGB")))
    with pytest.raises(ImageError, match="cut short"):
        decode_header(data[:-30], "a.gif")


@pytest.mark.parametrize(("suffix", "shape"), [(".pgm", (9, 14)), (".ppm", (9, 14, 3))])
@pytest.mark.parametrize("is_binary", [0, 1])
def test_netpbm_keeps_16_bits(suffix, shape, is_binary):
    image = noise(shape, "uint16")
    data = cv2.imencode(suffix, image[..., ::-1] if len(shape) == 3 else image, [cv2.IMWRITE_PXM_BINARY, is_binary])[1]
    assert_same(read(data.tobytes()), image)


def test_netpbm_is_scaled_by_its_own_white():
    assert read(b"P2 # a comment\n3 1\n# another\n1023\n0 341 1023\n").tolist() == [[0, 21845, 65535]]
    assert read(b"P4 8 1\n\xf0").tolist() == [[0] * 4 + [255] * 4]


@pytest.mark.parametrize(("shape", "bits"), [((9, 14, 3), 12), ((64, 48), 10), ((600, 800, 3), 16), ((256, 256), 14)])
def test_jpeg_xl_is_scaled_by_its_depth(shape, bits):
    values = noise(shape, "uint16") >> 16 - bits
    data = imagecodecs.jpegxl_encode(values, lossless=True, bitspersample=bits, effort=1)
    assert_same(read(bytes(data)), to_16_bits(values, bits))


@pytest.mark.parametrize("size", [(40, 48), (33, 70), (600, 800)])
def test_a_jpeg_xl_above_the_limit_is_not_decoded(size, monkeypatch):
    data = bytes(imagecodecs.jpegxl_encode(np.zeros(size, np.uint8), effort=1))
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "100")
    monkeypatch.setattr(imagecodecs, "jpegxl_decode", None)
    with pytest.raises(ImageError, match=f"{size[0]}x{size[1]}, above the limit"):
        decode_image(data, "a.jxl")


@pytest.mark.parametrize("shape", [(24, 40), (24, 40, 3)])
def test_a_12_bit_jpeg(shape):
    data = bytes(imagecodecs.jpeg8_encode(textured_image(shape, np.uint16) >> 4, 95, bitspersample=12))
    assert_same(read(data), to_16_bits(imagecodecs.jpeg8_decode(data), 12))
    with pytest.raises(ImageError, match="cut short"):
        decode_header(data[:-40], "a.jpg")


def test_a_folder_gives_every_format_that_is_read(tmp_path, told):
    for name, format in (("a.png", "PNG"), ("b.ppm", "PPM"), ("c.TGA", "TGA")):
        (tmp_path / name).write_bytes(saved(noise((6, 8, 3)), format))
    assert_same(list(open_source(tmp_path)), [noise((6, 8, 3))] * 3)
    assert not told()
    with pytest.raises(ValueError, match="no format that is written"):
        write_image(tmp_path / "a.gif", noise((6, 8, 3)))


@pytest.mark.parametrize(
    ("format", "options"), [("AVIF", {}), ("GIF", {}), ("WEBP", {"lossless": True}), ("PNG", {}), ("JXL", {})]
)
def test_animations(format, options, tmp_path, told):
    frames = [textured_image((32, 48, 3), seed=seed) for seed in range(5)]
    path = tmp_path / f"a.{format.lower()}"
    if format == "JXL":
        path.write_bytes(imagecodecs.jpegxl_encode(np.stack(frames), lossless=True))
    else:
        first, *others = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=others, **options)
        with Image.open(path) as animation:
            frames = [np.asarray(animation.seek(number) or animation.convert("RGB")) for number in range(5)]
    assert_same(read_image(path, mode="rgb", pages="first"), frames[0])
    assert_same(list(open_source(path, pages="items")), frames)
    assert not told()
    assert_same(read_image(path, mode="rgb"), frames[0])
    assert "a stack of 5" in told()[0]


def test_a_deep_animated_avif(tmp_path):
    frames = np.stack([textured_image((32, 48, 3), np.uint16, seed) >> 6 for seed in range(3)])
    (tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(frames, 100, bitspersample=10, speed=10))
    assert_same(list(open_source(tmp_path / "a.avif", pages="items")), list(to_16_bits(frames, 10)))


@pytest.mark.parametrize("side", [4, 200])  # small files go through libpng
@pytest.mark.parametrize(("content", "has_alpha"), [(b"", False), (bytes(3), False), (bytes(6) + b"surplus", True)])
def test_a_colour_key_of_the_wrong_length(side, content, has_alpha):
    image = noise((side, side, 3)) | 1
    image[0, 0] = 0
    result = read(png_of(image, chunk(b"tRNS", content)))
    assert_same(result[..., :3], image)
    assert result.shape[2] == 3 + has_alpha and (not has_alpha or (result[..., 3] == 0).sum() == 1)


@pytest.mark.parametrize("content", [b"", b"\x10", b"\x10\x20\x30\x40"])
def test_a_palettes_transparency_of_any_length(content):
    data = assemble(1, 2, 8, 3, b"\0\0\1", chunk(b"PLTE", bytes(range(6))), chunk(b"tRNS", content))
    assert_same(read(data, mode="rgba"), np.asarray(Image.open(io.BytesIO(data)).convert("RGBA")))


@pytest.mark.parametrize("side", [4, 200])
def test_an_unknown_critical_chunk_is_refused(side):
    plain, unknown = png_of(noise((side, side, 3))), chunk(b"ABCD", b"123")
    for data in (
        plain[:8] + unknown + plain[8:],
        plain[:33] + unknown + plain[33:],
        plain[:-12] + unknown + plain[-12:],
    ):
        with pytest.raises(ImageError, match=r"a\.png has the chunk ABCD"):
            decode_image(data, "a.png")
