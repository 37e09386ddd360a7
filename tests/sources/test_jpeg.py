"""JPEG files give Pillow's pixels, and those that lack some are refused."""

import io
import random
import re

import numpy as np
import pytest
from PIL import Image, ImageFile

from srdata import ImageError, read_image
from srdata._images.colour import cmyk_to_rgb
from tests.reference import textured_image
from tests.sources.pictures import assert_same

END = b"\xff\xd9"
BASELINE = [
    {},
    {"subsampling": "4:4:4", "optimize": True},
    {"subsampling": "4:2:2", "quality": 95},
    {"restart_marker_rows": 1},
    {"keep_rgb": True},
]
PROGRESSIVE = [{"progressive": True, "quality": 95}, {"progressive": True, "restart_marker_rows": 1}]


def jpeg_of(image, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(image).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def as_pillow_reads(data):
    picture = Image.open(io.BytesIO(data))
    return cmyk_to_rgb(np.asarray(picture), None) if picture.mode == "CMYK" else np.asarray(picture)


def assert_refused(data):
    with pytest.raises(ImageError, match="cut short"):
        read_image(data)


@pytest.fixture(autouse=True)
def _as_training_scripts_do(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", BASELINE + PROGRESSIVE, ids=str)
def test_the_pixels_are_pillows(options, mode):
    scene, rng = textured_image((70, 70, 3)), random.Random(0)
    sizes = [(1, 1), (17, 33), *((rng.randint(1, 70), rng.randint(1, 70)) for _ in range(10))]
    for image in [*(scene[:height, :width] for height, width in sizes), np.full((40, 40, 3), 128, np.uint8)]:
        data = jpeg_of(image, mode, **options)
        assert_same(read_image(data), as_pillow_reads(data))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", BASELINE, ids=str)
def test_a_baseline_file_is_judged_by_its_pixels_and_not_its_end_marker(options, mode):
    # The last row and column of blocks are one pixel thick, so their chroma is mixed with that of sound blocks.
    data, rng = jpeg_of(textured_image((161, 193, 3)), mode, **options), random.Random(0)
    for whole in (data[:-2], data[:-1], data + b"a phone's video", data + bytes(999), data[:-2] + bytes(999)):
        assert_same(read_image(whole), as_pillow_reads(data))
    restarts = [found.start() for found in re.finditer(rb"\xff[\xd0-\xd7]", data)]
    for length in [*rng.sample(range(len(data) // 4, len(data) - 99), 12), *restarts]:
        for ending in (b"", END, bytes(len(data) - length)):
            assert_refused(data[:length] + ending)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", PROGRESSIVE, ids=str)
def test_a_progressive_file_needs_all_its_scans(options, mode):
    data, rng = jpeg_of(textured_image((161, 193, 3)), mode, **options), random.Random(0)
    scans = [found.start() for found in re.finditer(rb"\xff\xda", data)]
    assert_same(read_image(data + b"a phone's video"), as_pillow_reads(data))
    for length in [*scans[1:], *rng.sample(range(scans[0] + 20, scans[-1]), 12)]:
        assert_refused(data[:length] + END)
    for length in rng.sample(range(scans[0] + 20, len(data) - 9), 12):
        assert_refused(data[:length])
        assert_refused(data[:length].ljust(len(data), b"\0"))
