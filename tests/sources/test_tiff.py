import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from srdata import ImageError
from srdata._images.images import decode_header
from tests.sources.pictures import assert_same, decode_image, noise


def read(samples, mode=None, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    image = decode_image(file.getvalue(), "a.tif", mode=mode)
    assert decode_header(file.getvalue(), "a.tif", mode=mode) == (image.shape, image.dtype)
    return image


@pytest.mark.parametrize("channels", [3, 7])
@pytest.mark.parametrize(
    "options", [{}, {"tile": (16, 16), "compression": "zstd"}, {"byteorder": ">", "bigtiff": True}]
)
def test_planes_become_the_last_axis(channels, options):
    image = noise((20, 21, channels), "uint16")
    planes = np.moveaxis(image, -1, 0)
    assert_same(read(planes, photometric="minisblack", planarconfig="separate", **options), image)


def test_white_is_zero():
    assert read(np.array([[0, 1, 65535]], np.uint16), photometric="miniswhite").tolist() == [[65535, 65534, 0]]
    assert read(np.array([[False, True]]), photometric="miniswhite").tolist() == [[255, 0]]


@pytest.mark.parametrize("compression", ["tiff_ccitt", "group3", "group4"])
def test_fax_compression(compression):
    bits, file = noise((9, 21)) > 127, io.BytesIO()
    Image.fromarray(bits).save(file, "TIFF", compression=compression)
    assert_same(decode_image(file.getvalue(), "a.tif"), bits * np.uint8(255))


def test_half_floats_widen():
    samples = noise((5, 6), "float16")
    assert_same(read(samples), samples.astype(np.float32))


@pytest.mark.parametrize("multiplier", [1, 256, 257])
def test_palettes_of_8_bit_colours(multiplier):
    indices, palette = noise((5, 6)), noise((256, 3), seed=1)
    assert_same(read(indices, colormap=palette.T.astype(np.uint16) * multiplier), palette[indices])


def test_a_palette_of_16_bit_colours_keeps_them():
    indices, palette = noise((5, 6)), noise((256, 3), "uint16")
    assert_same(read(indices, colormap=palette.T), palette[indices])


def test_only_premultiplied_alpha_is_divided_out():
    samples = np.array([[[10, 20, 51, 51], [0, 0, 0, 0]]], np.uint8)
    assert read(samples, photometric="rgb", extrasamples=["assocalpha"]).tolist() == [[[50, 100, 255, 51], [0] * 4]]
    assert_same(read(samples, photometric="rgb", extrasamples=["unassalpha"]), samples)


def test_a_fourth_band_is_alpha_only_if_the_file_says_so():
    samples = noise((5, 6, 4))
    assert_same(read(samples, "rgb", photometric="rgb", extrasamples=["unspecified"]), samples[..., :3])
    with pytest.raises(ImageError, match=r"4 bands.*mode=None"):
        read(samples, "rgb", photometric="minisblack", planarconfig="contig")


def test_16_bit_cmyk():
    inks = np.array([[[0, 65535, 13107, 13107]]], np.uint16)
    assert read(inks, photometric="separated").tolist() == [[[52428, 0, 41942]]]


def test_lab_agrees_with_little_cms():
    rgb = noise((16, 16, 3)) // 2 + 64
    profiles = imagecodecs.cms_profile("srgb"), imagecodecs.cms_profile("lab4")
    lab = imagecodecs.cms_transform(rgb / 255, *profiles, colorspace="rgb", outcolorspace="lab")
    samples = np.rint(lab * (655.35, 256, 256)).astype(np.int64).astype(np.uint16)
    assert_same(np.rint(read(samples, photometric="cielab") / 257).astype(np.uint8), rgb)


@pytest.mark.parametrize(
    ("samples", "options", "reason"),
    [
        (np.zeros((5, 6), np.int32), {}, "int32 samples"),
        (np.zeros((5, 6), np.uint32), {}, "uint32 samples"),
        (np.zeros((5, 6, 3), np.uint8), {"photometric": "ycbcr", "subsampling": (1, 1)}, "colour model YCBCR"),
        (np.zeros((5, 6), np.uint8), {"subfiletype": 1}, "preview"),
        (np.zeros((20, 30, 7), np.uint8), {}, "stack of 20 pages of 30x7"),
        (np.zeros((2, 16, 16), np.uint8), {"volumetric": True, "tile": (16, 16)}, "volume of 2"),
    ],
)
def test_what_would_be_misread_is_refused(samples, options, reason):
    with pytest.raises(ImageError, match=rf"a\.tif .*{reason}"):
        read(samples, **options)
