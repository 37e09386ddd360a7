"""Files that others made, each held against its published values or the reader that is right for its kind."""

import io
import json

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from srdata import ImageError, read_image
from tests.sources.pictures import assert_same, decode_image, read_header

SIGNED = "16bit.s.tif"


@pytest.fixture(scope="module")
def files(reference_data):
    paths = sorted(path for path in (reference_data / "formats").glob("*/*") if path.suffix != ".json")
    assert len(paths) > 90
    return paths


def as_rgba(image):
    image = np.atleast_3d(image)
    if image.shape[2] in (1, 3):
        image = np.dstack([image, np.full(image.shape[:2], np.iinfo(image.dtype).max, image.dtype)])
    return image[..., [0, 0, 0, 1]] if image.shape[2] == 2 else image


def expected_rgba(path):
    """The right pixels, and how many levels they may be off."""
    if path.parent.name == "pngsuite":
        values = json.loads((path.parent.with_name("pngsuite_expected") / f"{path.stem}.json").read_text())
        return np.reshape(values, (32, 32, 4)), 0
    if path.parent.name == "bmp":
        if "565" in path.name:  # Pillow truncates where it widens 5 and 6 bits
            return np.asarray(Image.open(path.parent.with_name("bmp_expected") / "rgb16-565.png").convert("RGBA")), 1
        # OpenCV and not the suite's picture, which for pal8 is one level off the palette in the file.
        return as_rgba(cv2.imread(str(path))[..., ::-1]), 0
    if path.suffix in (".heic", ".heif"):
        heif = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
        if heif.info["bit_depth"] == 8:
            return as_rgba(np.array(heif)), 0
        return as_rgba(np.rint((np.asarray(heif) >> 6) / 1023 * 65535).astype(np.uint16)), 0
    if path.parent.name == "png" and "16" in path.name:
        image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        return as_rgba(image)[..., [2, 1, 0, 3]], 0
    if path.parent.name == "tiff" and ("16" in path.name or "12" in path.name):
        samples = tifffile.imread(path).astype(float)
        if "planar" in path.name:
            samples = np.moveaxis(samples, 0, -1)
        if "12" in path.name:
            samples = samples * 65535 / 4095
        if "RGBa" in path.name:
            np.divide(samples[..., :3] * 65535, samples[..., 3:], out=samples[..., :3], where=samples[..., 3:] > 0)
        return as_rgba((samples + 0.5).clip(0, 65535).astype(np.uint16)), 0
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    if picture.mode == "LAB":
        # Little CMS's shortcut tables are 9 levels off, and without them its 16-bit steps can change a rounding.
        profiles = ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB")
        exact = ImageCms.profileToProfile(picture, *profiles, outputMode="RGB", flags=ImageCms.Flags.NOOPTIMIZE)
        return as_rgba(np.asarray(exact)), 1
    if picture.mode == "CMYK" and "icc_profile" in picture.info:
        profile = io.BytesIO(picture.info["icc_profile"])
        srgb = io.BytesIO(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())  # as a file rounds it
        picture = ImageCms.profileToProfile(picture, profile, srgb, outputMode="RGB")
    return np.asarray(picture.convert("RGBA")), 0


def test_every_file_comes_out_right(files):
    for path in files:
        if path.name == SIGNED:
            assert_same(read_image(path), tifffile.imread(path))
            continue
        image = read_image(path)
        assert read_header(path) == (image.shape, image.dtype), path
        expected, levels = expected_rgba(path)
        actual = as_rgba(image)
        assert actual.shape == expected.shape, path
        assert np.abs(actual.astype(np.int32) - expected).max() <= levels, path
        for mode, channels in (("rgb", (3,)), ("gray", ())):
            assert read_header(path, mode=mode) == (image.shape[:2] + channels, image.dtype), path
            if image.size < 10**6:
                assert read_image(path, mode=mode).shape == image.shape[:2] + channels, path


def test_a_cut_file_is_refused_unless_all_of_its_picture_is_there(files):
    # These end in further frames or in bytes that nothing refers to.
    spare_tail = {"sugarshack.mpo", "multipage.tiff", "hopper.Lab.tif", "hopper4.tif", "hopper4I.tif", SIGNED}
    for path in files:
        data = path.read_bytes()
        for length in (len(data) // 10, len(data) // 2, len(data) - 1):
            try:
                image = decode_image(data[:length], path.name)
            except ImageError as error:
                assert path.name in str(error)
            else:
                assert path.name in spare_tail or (data.endswith(b"\xff\xd9") and length == len(data) - 1)
                assert_same(image, read_image(path))
