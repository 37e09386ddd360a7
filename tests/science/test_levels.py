"""Normalize and Window."""

import numpy as np
import pytest

import srdata
from srdata import ImageError, Pipeline
from srdata import transforms as T
from srdata._pipeline import percentiles
from tests.science.support import Counting, assert_replays, first_batch, made, values_of, volume, window_of

CELLS = (372 + np.random.default_rng(0).gamma(2, 200, (48, 56, 2)) * (1, 3)).astype(np.uint16)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(30, 40), (1, 1), (6, 9, 11, 3), (12, 12, 70)])
def test_percentiles_are_numpys_whatever_the_blocks(dtype, shape, monkeypatch):
    monkeypatch.setattr(percentiles, "_BLOCK_VALUES", 500 * shape[-1])
    image = volume(shape, dtype) - (np.dtype(dtype).kind == "f") * dtype(0.5)
    wanted, axes = [0, 2, 50, 99.8, 100], tuple(range(max(len(shape) - 1, 2)))
    for per_channel in (True, False):
        expected = np.percentile(image.astype(float), wanted, axes if per_channel else None).reshape(5, -1)
        found = percentiles.percentiles_of(image, wanted, None, per_channel=per_channel)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-7)


def test_a_patch_has_the_levels_of_the_whole_image():
    low, high = np.percentile(CELLS, (2, 99.8), axis=(0, 1))
    steps = [T.Normalize((2, 99.8)), T.Downscale(2), T.GaussianNoise(20)]
    whole, patch = made(steps, CELLS), made([*steps, T.RandomCrop(16)], CELLS)
    np.testing.assert_allclose(whole.hr, (CELLS - low) / (high - low), atol=1e-6)
    assert whole.hr.dtype == np.float32 and whole.hr.max() > 1 and whole.lr.min() < -0.1
    assert np.array_equal(patch.lr, whole.lr[window_of(patch.plan, "lr")])
    cropped_first = made([T.RandomCrop(16), T.Normalize()], CELLS)
    assert np.array_equal(cropped_first.hr, whole.hr[window_of(cropped_first.plan, "hr")])
    np.testing.assert_allclose(values_of(patch.plan, "normalize")["levels"], [low, high])
    assert_replays(patch, CELLS)


def test_a_plan_without_pixels_is_measured_when_it_runs():
    pipeline = Pipeline([T.Normalize(), T.Downscale(2)])
    plan = srdata.Plan.from_json(pipeline.plan(CELLS.shape, CELLS.dtype).to_json())
    assert srdata.apply(plan, CELLS).plan == pipeline(CELLS).plan != plan


def test_a_loader_measures_an_image_once():
    stack = Counting(volume((20, 16, 16, 1), np.int16))
    steps = [T.Normalize(((1, 3), (99.5, 99.9))), T.RandomFrames(4), T.RandomCrop(4)]
    batch = first_batch([stack], steps, 16, repeats=16, fields=["plan"])
    assert stack.reads.count(stack.shape) == 1
    drawn = [values_of(plan, "normalize") for plan in batch["plan"]]
    assert len({each["low"] for each in drawn}) > 4
    for each in drawn:
        np.testing.assert_allclose(
            np.ravel(each["levels"]), np.percentile(stack.array.astype(float), (each["low"], each["high"]))
        )


def test_each_side_of_a_ready_made_pair_has_its_own_levels():
    pair = made([T.Normalize(per_channel=False)], CELLS, CELLS // 2 * 2 // 2)
    np.testing.assert_allclose(pair.hr, pair.lr, atol=1e-3)


def test_percentiles_leave_no_data_out():
    image = CELLS[..., 0].copy()
    image[:20] = 0
    hr = made([T.Normalize((0, 100))], image, nodata=0).hr
    assert np.isnan(hr[:20]).all() and hr[20:].min() == 0 and hr[20:].max() == pytest.approx(1)


def test_flat_sparse_and_empty_images_stay_finite():
    image = np.full((40, 40), 7, np.uint16)
    assert not made([T.Normalize()], image).hr.any()
    assert np.isnan(made([T.Normalize()], image, nodata=7).hr).all()
    assert np.isnan(made([T.Normalize()], np.full((4, 4), np.nan)).hr).all()
    image[0, 0] = 1007
    assert made([T.Normalize()], image).hr.max() == pytest.approx(1)


def test_what_a_later_step_cuts_off_is_cut_off_in_hr_too():
    pair = made([T.Normalize(), T.JPEG(90)], CELLS)
    assert (pair.hr.min(), pair.hr.max()) == (0, 1)


def test_noise_in_counts_can_come_before():
    lr = made(
        [T.SensorNoise(1, read_noise=0), T.Window(0, 2000)], np.full((64, 64), 900, np.uint16), white_level=4095
    ).lr
    assert 2000 * lr.std() == pytest.approx(30, rel=0.05)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_window_takes_ct_as_it_is(dtype):
    ct = np.linspace(-3024, 3000, 64 * 64).reshape(64, 64).round().astype(dtype)
    batch = first_batch([ct], [T.Window(-160, 240), T.Downscale(2), T.GaussianNoise(5)])
    np.testing.assert_allclose(batch["hr"][0, ..., 0], ((ct + 160.0) / 400).clip(0, 1), atol=2e-7)
    assert (batch["hr"].min(), batch["hr"].max(), batch["lr"].min(), batch["lr"].max()) == (0, 1, 0, 1)


def test_white_is_exactly_1_for_any_window():
    image = np.arange(300, dtype=np.uint16)[None]
    assert all(made([T.Window(0, high)], image).hr[0, high] == 1 for high in range(1, 300, 2))


def test_what_cannot_be_normalized_is_refused():
    with pytest.raises(ValueError, match="high above every low"):
        T.Window(240, -160)
    with pytest.raises(ValueError, match="lower one for black"):
        T.Normalize((99, 2))
    with pytest.raises(ValueError, match="Put it first"):
        Pipeline([T.Window(0, 1), T.Normalize()])
    with pytest.raises(ImageError, match="dtype=uint16 was asked for"):
        first_batch([CELLS], [T.Normalize()], dtype=np.uint16)
