"""The reader never sets the two sides of a pair apart, and reads a PIL image as it would read its file."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

import srdata
from srdata import open_clips, open_source, read_image
from srdata._images.formats.exif import exif_orientation
from srdata._images.images import encode_image
from srdata._sources.source import facts_of
from srdata.metrics import psnr
from tests.quality.pictures import leaves, shrink
from tests.sources.pictures import assert_same
from tests.sources.png_files import chunk
from tests.video.footage import pyav

SCENE = leaves(0, (96, 128))
WIDE_GAMUT = imagecodecs.cms_profile("adobergb")
SRGB = ImageCms.createProfile("sRGB")


def agreement(hr, lr):
    return min(psnr(shrink(high), low) for high, low in open_source(hr, lr))


def small(image):
    return image.resize((image.width // 4, image.height // 4), Image.BICUBIC)


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(2, 9))
def test_lr_made_with_and_without_the_orientation(orientation, tmp_path):
    """Both sorts lie in one folder."""
    for folder in ("hr", "lr"):
        (tmp_path / folder).mkdir()
    for name, prepare in (("a", lambda image: image), ("b", ImageOps.exif_transpose)):
        Image.fromarray(SCENE).save(tmp_path / f"hr/{name}.png", exif=turned(orientation))
        small(prepare(Image.open(tmp_path / f"hr/{name}.png"))).save(tmp_path / f"lr/{name}.png", exif=b"")
    assert agreement(tmp_path / "hr", tmp_path / "lr") > 40
    assert_same(open_source(tmp_path / "hr", tmp_path / "lr")[0][0], read_image(tmp_path / "hr/a.png"))


@pytest.mark.parametrize("is_on_white", [False, True])
def test_lr_made_with_and_without_alpha(is_on_white, tmp_path):
    srdata.write_image(hr := tmp_path / "a.png", np.dstack([SCENE, leaves(1, (96, 128))[..., 0]]))
    srdata.write_image(lr := tmp_path / "b.png", shrink(read_image(hr, mode="rgb") if is_on_white else SCENE))
    assert agreement(hr, lr) > 60


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("is_converted", [False, True])
def test_lr_made_with_and_without_the_profile(is_converted, suffix, tmp_path):
    Image.fromarray(SCENE).save(hr := tmp_path / f"a{suffix}", icc_profile=WIDE_GAMUT, lossless=True)
    converted = np.array(ImageCms.profileToProfile(Image.fromarray(SCENE), io.BytesIO(WIDE_GAMUT), SRGB))
    srdata.write_image(lr := tmp_path / "b.png", shrink(converted if is_converted else SCENE))
    assert agreement(hr, lr) > 45  # Pillow rounds in its own way


def test_cmyk_with_a_profile(reference_data, tmp_path):
    hr = reference_data / "formats/jpeg/Channel_digital_image_CMYK_color.jpg"
    assert psnr(read_image(hr), open_source([Image.open(hr)])[0]) > 45
    for made in (np.array(Image.open(hr).convert("RGB")), read_image(hr)):
        srdata.write_image(lr := tmp_path / "lr.png", shrink(made[: len(made) // 4 * 4, : made.shape[1] // 4 * 4]))
        ((high, low),) = open_source(hr, lr, trim=True)
        assert psnr(shrink(high), low) > 45


def write_untagged(path, image, matrix):
    av = pyav()
    frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv444p", dst_colorspace=matrix)
    head = f"YUV4MPEG2 W{frame.width} H{frame.height} F25:1 Ip A1:1 C444\n".encode()
    path.write_bytes(head + 2 * (b"FRAME\n" + frame.to_ndarray().tobytes()))
    return path


@pytest.mark.parametrize("matrix_of_lr", ["ITU709", "ITU601"])
def test_an_untagged_pair_of_videos_has_one_colour(matrix_of_lr, tmp_path):
    large = srdata.resize(SCENE[:8], (80, 1280))
    hr = write_untagged(tmp_path / "hr.y4m", large, "ITU709")
    ((high, low),) = open_clips(hr, write_untagged(tmp_path / "lr.y4m", shrink(large), matrix_of_lr))
    assert psnr(large, high[0]) > 45 and psnr(shrink(large), low[0]) > 45


def test_the_matrix_can_be_given(tmp_path):
    path = write_untagged(tmp_path / "a.y4m", SCENE, "ITU709")
    assert psnr(SCENE, open_clips(path, matrix="bt709")[0][0]) > 45 > psnr(SCENE, open_clips(path)[0][0])
    assert psnr(SCENE, open_clips(path, matrix="bt2020")[0][0]) < 45
    with pytest.raises(ValueError, match="bt709"):
        open_clips(path, matrix="709")


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_pil_image_is_read_as_its_file_is(mode, orientation, tmp_path):
    Image.fromarray(SCENE).convert(mode).save(path := tmp_path / "a.png", exif=turned(orientation))
    assert_same(np.array(open_source([Image.open(path)])[0]), open_source(path)[0])
    assert_same(srdata.resize(Image.open(path), factor=1), read_image(path))


def test_the_orientation_after_a_damaged_entry():
    entries = struct.pack("<HHII", 271, 2, 40, 10**6) + struct.pack("<HHIH2x", 274, 3, 1, 6)
    assert exif_orientation(b"II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)) == 6


def test_headers_keep_declared_alpha_and_significant_bits(tmp_path):
    deep = SCENE.astype(np.uint16) * 16
    tifffile.imwrite(tmp_path / "a.tif", deep, extratags=[(281, "H", 3, (4095,) * 3)])
    data = encode_image(deep, ".png")
    (tmp_path / "b.png").write_bytes(data[:33] + chunk(b"sBIT", bytes([12] * 3)) + data[33:])
    Image.fromarray(SCENE).convert("RGBA").save(file := io.BytesIO(), "PNG")
    (tmp_path / "c.png").write_bytes(file.getvalue())
    np.save(tmp_path / "d.npy", np.dstack([SCENE, SCENE[..., 0]]))
    found = [facts_of(open_source(tmp_path), index)[0] for index in range(4)]
    assert [(facts.bits, facts.has_alpha) for facts in found] == [(12, False), (12, False), (None, True), (None, False)]
