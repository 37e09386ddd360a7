"""No-data never reaches a valid pixel."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import srdata
from srdata import ImageError, Pipeline, recipes
from srdata import transforms as T
from tests.cases import STEPS
from tests.marks import slow_except
from tests.reference import textured_image
from tests.science.support import assert_replays, first_batch, made, volume, window_of

ROWS, COLUMNS = np.mgrid[:64, :80]
HOLES = (ROWS + 2 * COLUMNS < 50) | (np.hypot(ROWS - 45, COLUMNS - 21) < 5) | ((ROWS == 9) & (COLUMNS == 50))
PHOTO = textured_image((64, 80, 3)).clip(1, 254)
NOISE_FREE = {
    "resize": [T.GaussianBlur(2), T.Downscale(4)],
    "ringing": [T.SincBlur(1, size=15), T.Downscale(2, kernel="lanczos5"), T.DownUp(0.4)],
    "subsample": [T.BlurSubsample(2), T.MotionBlur(7)],
    "sharpen": [T.UnsharpMask(on="both"), T.RandomShrink(0.7), T.RandomFlip()],
    "burst": [T.Burst(3, shift=5), T.Downscale(2), T.Mosaic()],
}


def holed(image, value):
    return np.where(HOLES[..., None], np.array(value, image.dtype), image)


@pytest.mark.parametrize("name", NOISE_FREE)
@pytest.mark.parametrize(
    ("dtype", "level", "nodata"), [("int16", 1000, -9999), ("uint16", 40000, 0), ("float32", 0.25, np.nan)]
)
def test_even_ground_stays_even_up_to_its_edge(name, dtype, level, nodata):
    levels = {"black_level": 0, "white_level": 10000} if dtype == "int16" else {}
    pair = made(NOISE_FREE[name], holed(np.full((64, 80, 3), level, dtype), nodata), nodata=nodata, **levels)
    for image in (pair.hr, pair.lr):
        is_missing = np.isnan(image) | (image == nodata)
        assert 0.02 < is_missing.mean() < 0.2
        np.testing.assert_allclose(image[~is_missing], level, rtol=1e-5)


@pytest.mark.parametrize("name", slow_except(STEPS, "jpeg 4:2:0", "camera noise", "sharpen", "pad", "poisson", "tone"))
def test_what_the_holes_hold_changes_no_valid_pixel(name):
    pairs = [made(STEPS[name], holed(PHOTO, value), nodata=value) for value in (0, 255)]
    masked = made(STEPS[name], np.ma.array(PHOTO, mask=holed(np.zeros(PHOTO.shape, bool), True)))
    for side in ("hr", "lr"):
        dark, bright, hidden = (getattr(pair, side) for pair in (*pairs, masked))
        is_valid = dark != 0
        assert np.array_equal(is_valid, bright != 255) and np.array_equal(is_valid, ~hidden.mask)
        # A valid value that came out as the no-data value has been moved by one level.
        assert np.array_equal(dark[is_valid], hidden.data[is_valid].clip(1))
        assert np.array_equal(bright[is_valid], hidden.data[is_valid].clip(0, 254))


def test_a_blur_is_the_weighted_mean_of_the_valid_pixels():
    image = holed(volume((64, 80, 1), np.float32), np.nan)[..., 0]
    sums, weights = (
        ndimage.gaussian_filter(each, 1.5, mode="mirror", radius=5) for each in (np.nan_to_num(image), 1.0 - HOLES)
    )
    lr = made([T.GaussianBlur(1.5, size=11)], image).lr
    assert np.array_equal(np.isnan(lr), HOLES)
    np.testing.assert_allclose(lr[~HOLES], sums[~HOLES] / weights[~HOLES], atol=1e-5)


def test_an_lr_pixel_is_valid_if_it_covers_any_data():
    lr = made([T.Downscale(4)], holed(PHOTO, 0), nodata=0).lr
    assert np.array_equal(lr[..., 0] == 0, HOLES.reshape(16, 4, 20, 4).all(axis=(1, 3)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("steps", [[T.GaussianBlur(1), T.Downscale(2), T.GaussianNoise(3)], [T.Downscale(2), T.JPEG()]])
def test_a_patch_is_a_crop_whether_or_not_it_meets_a_hole(dtype, steps):
    image = holed(volume((64, 80, 3), dtype), 0)
    whole, kinds = made(steps, image, nodata=0), set()
    np.testing.assert_array_equal(whole.hr, image)
    for index in range(12):
        whole = made(steps, image, nodata=0, index=index)
        patch = made([*steps, T.RandomCrop(8)], image, nodata=0, index=index)
        np.testing.assert_array_equal(patch.lr, whole.lr[window_of(patch.plan, "lr")])
        kinds.add(bool(HOLES[window_of(patch.plan, "hr")].any()))
    assert kinds == {True, False}
    assert_replays(patch, image)


def test_each_band_has_holes_of_its_own():
    image = volume((16, 16, 5), np.float32)
    image[:8, :, 2] = np.nan
    lr, clean = (made([T.Downscale(2)], each).lr for each in (image, np.nan_to_num(image)))
    assert np.isnan(lr[:4, :, 2]).all() and np.isnan(lr).sum() == 32
    np.testing.assert_array_equal(np.delete(lr, 2, 2), np.delete(clean, 2, 2))


def test_lost_slices_are_not_averaged_in():
    stack = np.full((24, 6, 6, 1), 500, np.uint16)
    stack[3:13] = 9
    for source in (stack, np.ma.masked_equal(stack, 9)):
        lr = np.ma.filled(made([T.DownscaleFrames(4)], source, nodata=9).lr, 9)
        assert lr[:, 0, 0, 0].tolist() == [500, 9, 9, 500, 500, 500]


@pytest.mark.parametrize("kind", ["declared", "nan", "masked"])
def test_a_batch_has_black_for_no_data_and_says_where(kind):
    scene = volume((64, 80, 3), np.float32) + 1
    source = {
        "declared": holed(scene, -9999),
        "nan": holed(scene, np.nan),
        "masked": np.ma.masked_equal(holed(scene, 0), 0),
    }[kind]
    steps, settings = (
        [T.Downscale(2, kernel="box"), T.RandomCrop(32), T.RandomFlip()],
        {"nodata": -9999} if kind == "declared" else {},
    )
    batch = first_batch([source], steps, 8, settings, repeats=8, fields=["valid", "lr_up", "hr_plain"])
    assert batch["valid"].dtype == bool and 0 < batch["valid"].mean() < 1
    assert np.array_equal(batch["valid"], batch["hr"][..., 0] > 0) and np.array_equal(batch["hr"], batch["hr_plain"])
    assert np.isfinite(batch["lr"]).all() and batch["lr_up"][batch["valid"]].min() > 0.8
    plain = first_batch([source], steps, 8, settings, repeats=8)
    assert np.array_equal(plain["hr"], batch["hr"]) and np.array_equal(plain["lr"], batch["lr"])


def test_valid_covers_the_holes_of_a_ready_made_lr():
    lr = holed(PHOTO, 0)
    batch = first_batch([(PHOTO.repeat(2, 0).repeat(2, 1), lr)], [], 1, {"nodata": 0}, fields=["valid"])
    assert np.array_equal(batch["valid"][0], ~HOLES.repeat(2, 0).repeat(2, 1))
    assert first_batch([PHOTO], [], fields=["valid"])["valid"].all()


def test_crops_avoid_empty_ground(caplog):
    scene = np.where(COLUMNS[..., None] < 50, 0, PHOTO).astype(np.uint8)
    steps, options = [T.Downscale(2), T.RandomCrop(16)], {"repeats": 16, "fields": ["valid"]}
    assert not first_batch([scene], steps, 16, {"nodata": 0}, **options)["valid"].any(axis=(1, 2)).all()
    assert first_batch([scene], steps, 16, {"nodata": 0}, min_valid=1, **options)["valid"].all()
    assert first_batch([scene], steps, 16, {"nodata": 0}, skip_flat=0.1, **options)["valid"].any(axis=(1, 2)).all()
    first_batch([0 * scene], steps, 1, {"nodata": 0}, min_valid=0.5)
    assert "valid share" in caplog.text


def test_no_data_does_not_count_as_a_value():
    dark = holed(volume((64, 80, 3)) // 16, 65535)
    with pytest.raises(ImageError, match="white is not known"):
        made([T.GaussianNoise(5)], dark, nodata=65535)
    assert np.isnan(made([recipes.realesrgan(2)], holed(PHOTO / np.float32(255), np.nan)).lr).mean() < 0.2


def test_a_pipeline_with_nan_for_no_data_is_saved_and_compared(tmp_path):
    for nodata in (float("nan"), -9999):
        Pipeline([T.Downscale(2)], nodata=nodata).save(tmp_path / "p.yaml")
        assert (
            Pipeline.load(tmp_path / "p.yaml")
            == Pipeline([T.Downscale(2)], nodata=float(nodata))
            != Pipeline([T.Downscale(2)])
        )


def test_what_cannot_be_told_from_no_data_is_refused():
    with pytest.raises(ImageError, match="infinite"):
        made([], holed(PHOTO / 255, np.inf))
    with pytest.raises(ValueError, match="has alpha too"):
        made([], volume((8, 8, 4)), nodata=0, alpha="premultiply")
    with pytest.raises(ImageError, match="one thing in uint16 and another in uint8"):
        made([], volume((8, 8)), volume((8, 8), np.uint8), nodata=255)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_resize_leaves_out_what_a_masked_array_hides(dtype):
    image = np.ma.array(volume((64, 80, 3), dtype), mask=holed(np.zeros((64, 80, 3), bool), True))
    small, expected = srdata.resize(image, factor=1 / 4), made([T.Downscale(4)], image).lr
    assert small.dtype == dtype and np.array_equal(small.mask, expected.mask)
    np.testing.assert_allclose(small.compressed(), expected.compressed(), atol=1e-6)
    assert srdata.resize(np.ma.masked_equal(np.uint16([[0, 4000]]), 0), (1, 1)).tolist() == [[4000]]
    assert np.array_equal(srdata.resize(image[None], (64, 80)).mask[0], image.mask)


@pytest.mark.parametrize(("dtype", "nodata"), [(np.float32, -9999), (np.uint16, 65535)])
def test_the_value_that_a_file_declares_needs_no_option(dtype, nodata, tmp_path):
    scene = holed(volume((64, 80, 3)) // 16 if dtype == np.uint16 else volume((64, 80, 3), dtype), nodata)
    tifffile.imwrite(tmp_path / "scene.tif", scene, photometric="rgb", extratags=[(42113, "s", 0, str(nodata), True)])
    steps, settings = [T.Downscale(2), T.GaussianNoise(2)], {"white_level": 4095} if dtype == np.uint16 else {}
    batch = first_batch(tmp_path, steps, 1, settings, fields=["valid"])
    assert np.array_equal(batch["valid"][0], ~HOLES)
    assert np.array_equal(batch["lr"], first_batch([scene], steps, 1, settings | {"nodata": nodata})["lr"])
    if dtype == np.uint16:
        with pytest.raises(ImageError, match="white is not known"):
            first_batch(tmp_path, steps)
