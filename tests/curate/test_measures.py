import numpy as np
import pytest
from PIL import Image, ImageDraw

import srdata
from srdata._curate.twins import confirmed_twins
from srdata._quality.measures.bars import find_bars
from srdata._quality.measures.fingerprints import IS_ODD, LENGTH, NORM
from srdata._quality.measures.picture import measure
from srdata._quality.measures.search import NONE, nearest_earlier
from tests.curate.spoiling import KERNELS, before_blur, blurred, copied, enlarged, held_out, jpeg, spoilt, with_bars
from tests.quality.pictures import leaves
from tests.reference import noise_image

SIZE = 288, 384


def reason_of(image, **options):
    return next(iter(srdata.curate([image], **options).dropped.values()), None)


@pytest.mark.parametrize("quality", [10, 30, 45, 75, 80, 85])
def test_the_quality_of_a_jpeg_is_read_from_its_cropped_pixels(quality):
    assert measure(jpeg(leaves(0, SIZE), quality)[5:, 3:])[0].quality == quality


def test_a_table_that_is_not_libjpegs_is_found_too():
    assert reason_of(jpeg(leaves(0, SIZE), -1, qtables=[[24] * 64] * 2)) == "blocky"


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("factor", [1.5, 2, 2.7, 4])
def test_enlargements_are_soft(factor, kernel):
    assert reason_of(enlarged(leaves(1, SIZE), factor, kernel)) == "soft"


def test_blur_is_soft_unless_a_subject_is_sharp():
    assert [reason_of(blurred(leaves(1, SIZE), sigma)) for sigma in (1, 4)] == ["soft", "soft"]
    assert reason_of(before_blur(leaves(1, SIZE))) is None


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (20, 90, 200)])
@pytest.mark.parametrize("sides", [(30, 30, 0, 0), (0, 0, 0, 25), (12, 20, 16, 9)])
def test_bars(sides, colour):
    barred = with_bars(leaves(2, SIZE), *sides, colour)
    assert find_bars(barred) == sides
    assert reason_of(jpeg(barred, 90)) == "bars"


def test_a_caption_does_not_hide_a_bar_and_a_backdrop_is_none():
    captioned = Image.fromarray(with_bars(leaves(2, SIZE), 0, 50, 0, 0, 0))
    ImageDraw.Draw(captioned).text((130, 305), "A line of dialogue", "white")
    assert find_bars(np.asarray(captioned)).bottom == 50
    y, x = np.ogrid[: SIZE[0], : SIZE[1]]
    is_backdrop = np.hypot(y - 144, x - 192) > 110
    assert not any(find_bars(np.where(is_backdrop[..., None], 255, leaves(2, SIZE)).astype(np.uint8)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(np.uint16) * 16,
        lambda image: image / np.float32(255),
        lambda image: image[..., 1].astype(np.int16) * 16 - 1024,
        lambda image: np.dstack([image, image]),
    ],
)
def test_any_depth_and_channels(convert):
    images = leaves(0, SIZE), blurred(leaves(1, SIZE), 2)
    assert [reason_of(convert(image), mode=None) for image in images] == [None, "soft"]


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (7, 9), (33, 40), (300, 2), (70, 69)])
def test_tiny_pictures_are_measured(size):
    for image in (noise_image((*size, 3)), np.zeros((*size, 3), np.uint8)):
        assert np.isfinite(measure(image)[0][:7]).all()
        assert reason_of(image) == "small"


def test_the_search_finds_mirrored_and_altered_fingerprints():
    rng = np.random.default_rng(0)
    originals = rng.standard_normal((5000, LENGTH))
    mirrored = (-1) ** (rng.integers(2, size=(500, 2)) @ IS_ODD)
    values = np.vstack([originals, mirrored * (originals[:500] + 0.45 * rng.standard_normal((500, LENGTH)))])
    fingerprints = np.rint(NORM * values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.int8)
    nearest = nearest_earlier(fingerprints)
    assert np.mean(nearest[5000:] == np.arange(500)) > 0.99 and (nearest < np.arange(5500)).all()
    assert (nearest_earlier(np.tile(fingerprints[0], (1000, 1))) == NONE).sum() == 1


def test_a_slow_pan_does_not_shrink_to_one_frame():
    frames = [measure(leaves(0, (240, 640))[:, 10 * step : 10 * step + 240])[1] for step in range(30)]
    twins = confirmed_twins(np.arange(30) - 1, frames.__getitem__, 0.75)
    dropped = {row for row, (_, likeness) in twins.items() if likeness > 0.75}
    assert 15 < len(dropped) < 28 and not dropped & {twins[row][0] for row in dropped}


def test_photographs_that_the_thresholds_were_not_chosen_on(reference_data):
    rng = np.random.default_rng(0)
    good = [srdata.read_image(path) for path in held_out(reference_data)]
    kinds = ["flat", "blocky", "enlarged", "blurred", "bars"]
    bad = [spoilt(image[-700:, :1024], kind, rng) for image in good for kind in kinds]
    assert len(srdata.curate(bad, keep_duplicates=True).kept) <= 0.05 * len(bad)
    found = srdata.curate(good + [copied(image, rng) for image in good])
    assert len(found.kept) == len(good)
    assert list(srdata.curate(reference_data / "urban/016.png").dropped.values()) == ["bars"]
