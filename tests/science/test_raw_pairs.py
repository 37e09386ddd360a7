"""Ready-made raw data is recognised, and keeps its Bayer pattern."""

import numpy as np
import pytest

import srdata
from srdata import AlignmentError, Pipeline, open_source
from srdata import transforms as T
from srdata._sources.bayer import is_bayer
from tests.science.files import PATCHES, PHOTO, first_batch, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def packed(rgb):
    return np.stack([rgb[at // 2 :: 2, at % 2 :: 2, colour] for at, colour in enumerate((0, 1, 1, 2))], axis=-1)


def plane(rgb):
    height, width = rgb.shape[:2]
    return packed(rgb).reshape(height // 2, width // 2, 2, 2).swapaxes(1, 2).reshape(height, width)


def test_mosaics_of_photographs_are_told_from_other_pictures(reference_data):
    photos = [photo[:256, :320] for photo in open_source(reference_data / "urban")[:8]]
    assert sum(is_bayer(plane(photo)) for photo in photos) >= 7  # a gray scene shows no mosaic
    assert all(is_bayer(packed(photo)) for photo in photos)
    for photo in photos:
        noisy = Pipeline([T.GaussianNoise(10), T.JPEG(40)], seed=0)(photo, index=0).lr
        assert not any(
            map(is_bayer, (photo[..., 1], noisy[..., 1], photo[..., [0, 1, 1, 2]], noisy[..., [0, 1, 2, 0]]))
        )


def test_a_mosaic_of_8_bits_stays_one_and_a_gray_picture_does_not(tmp_path):
    for side, image in (("hr", PHOTO), ("raw", plane(PHOTO)), ("gray", PHOTO[..., 1])):
        write(tmp_path / side / "a.tif", image)
    source = open_source(tmp_path / "hr", tmp_path / "raw")
    batch = first_batch(source, Pipeline([T.Mosaic(), *PATCHES], seed=0), 16, repeats=16)
    assert np.array_equal(list(map(packed, batch["hr"])), batch["lr"])
    assert open_source(tmp_path / "hr", tmp_path / "gray")[0][1].shape == PHOTO.shape


@pytest.mark.parametrize(
    ("lr", "steps", "is_told"),
    [
        (packed(PHOTO), PATCHES, True),
        (packed(PHOTO), PATCHES[:1], False),
        (packed(PHOTO), [T.Mosaic(), *PATCHES], False),
        (plane(PHOTO), [T.RandomCrop(32, multiple=2), T.RandomFlip()], False),
        (srdata.resize(PHOTO[..., [0, 1, 1, 2]], factor=0.5), PATCHES, False),
        (PHOTO[..., 1], PATCHES, False),
    ],
)
def test_a_lost_pattern_is_told(lr, steps, is_told, caplog):
    srdata.batches([(PHOTO, lr)], Pipeline(steps, allow_shift=True))
    assert ("Bayer mosaic" in caplog.text) == is_told


@pytest.mark.parametrize("steps", [PATCHES[:1], PATCHES[1:]])
def test_a_plane_whose_colours_would_be_exchanged_is_refused(steps):
    pairs = [(PHOTO, plane(PHOTO))]
    with pytest.raises(AlignmentError, match=r"T\.Mosaic.*check=False"):
        srdata.batches(pairs, Pipeline(steps))
    batch = first_batch(pairs, Pipeline([T.Mosaic(), *steps]))
    assert np.array_equal(packed(batch["hr"][0]), batch["lr"][0])
    assert first_batch(pairs, Pipeline(steps), check=False)["lr"].shape[-1] == 1


def test_packed_raw_on_both_sides_keeps_its_pattern():
    colours = np.broadcast_to(np.array([10, 20, 30], np.uint8), PHOTO.shape)
    raw, pipeline = packed(colours + PHOTO // 32), Pipeline([T.Mosaic(on="both"), *PATCHES], seed=0)
    for index in range(16):
        pair = pipeline(raw, raw + 100, index=index, masks={"seg": np.ones((96, 128), bool)})
        assert (pair.hr // 10 == (1, 2, 2, 3)).all() and np.array_equal(pair.lr, pair.hr + 100)
        assert pair.hr.shape == (32, 32, 4) and pair.extras["seg"].shape == (64, 64)
    with pytest.raises(AlignmentError, match="Leave the flips out"):
        pipeline(raw, raw[::2, ::2], index=0)


def test_raw_on_both_sides_is_never_taken_for_a_picture(tmp_path):
    write(tmp_path / "hr/a.tif", plane(PHOTO))
    write(tmp_path / "lr/a.tif", plane(PHOTO) // 2)
    assert open_source(tmp_path / "hr", tmp_path / "lr")[0][0].shape == (96, 128)
    with pytest.raises(AlignmentError, match='on="both"'):
        Pipeline(T.Mosaic())(packed(PHOTO), packed(PHOTO)[::2, ::2])
