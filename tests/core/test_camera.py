"""Sensors, dithering and the face recipe, measured against their models."""

import dataclasses

import numpy as np
import pytest
from scipy import ndimage

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._plan.steps.palette import DITHERS
from srdata._tables import camera
from tests.reference import noise_image

QUIET = T.CameraNoise(1e6, read_noise=0)


def made(transform, image, index=0, **levels):
    return Pipeline(transform, seed=0, **levels)(image, index=index).lr


def scene():
    """Smooth colours from nearly black to nearly white."""
    field = ndimage.gaussian_filter(noise_image((192, 192, 3), np.float32), (3, 3, 0.7))
    return (0.5 + 0.45 * np.tanh((field - field.mean()) / field.std())).astype(np.float32)


def shift_of(changed, image):
    before, after = (ndimage.gaussian_filter(each, (2, 2, 0))[10:-10, 10:-10] for each in (image, changed))
    slopes = np.stack([each.ravel() for each in np.gradient(before, axis=(0, 1))], 1)
    return np.abs(np.linalg.lstsq(slopes, (after - before).ravel(), rcond=None)[0]).max()


@pytest.mark.parametrize("demosaic", camera.DEMOSAICS)
@pytest.mark.parametrize("pattern", camera.PATTERNS)
def test_a_camera_moves_nothing_and_keeps_flat_colours_to_the_edges(pattern, demosaic):
    quiet, image = dataclasses.replace(QUIET, pattern=pattern, demosaic=demosaic), scene()
    assert shift_of(made(quiet, image), image) < 0.02
    for size in ((9, 12), (2, 2), (1, 5)):
        flat = np.full((*size, 4), (200, 120, 70, 150), np.uint8)
        np.testing.assert_allclose(made(quiet, flat), flat, atol=2)  # a million photons still leave this much


@pytest.mark.parametrize("pattern", camera.PATTERNS)
def test_bilinear_demosaicing_is_the_textbooks(pattern):
    measured, filters = camera.demosaicing(pattern, "bilinear", 3)
    sparse = noise_image((8, 8, 3), np.float64) * np.tile(measured, (4, 4)).reshape(8, 8, 3)
    guesses = (
        ndimage.correlate(sparse.sum(2), k, mode="mirror")[..., None] * np.tile(at, (4, 4)).reshape(8, 8, 3)
        for k, at in filters
    )
    tent, cross = np.outer([1, 2, 1], [1, 2, 1]) / 4, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    planes = [ndimage.correlate(sparse[..., c], k, mode="mirror") for c, k in enumerate((tent, cross, tent))]
    np.testing.assert_allclose(sparse + sum(guesses), np.dstack(planes), atol=1e-12)


@pytest.mark.parametrize("gray", [50, 128, 190])
def test_the_strongest_default_noise_keeps_the_mean(gray):
    noisy = made(T.CameraNoise(83, row_share=0), np.full((300, 300, 3), gray, np.uint8))
    assert noisy.std() > 15 and abs(noisy.mean() - gray) < 0.5


def test_raw_noise_has_the_variances_that_were_asked_for():
    to_light = camera.curves()[0][0]
    for share in (0.3, 0.7):
        flat = np.full((1500, 100), share, np.float32)
        noisy = made(T.CameraNoise(5000, read_noise=0.5, row_share=0.8), flat)
        light = np.interp(noisy, np.linspace(0, 1, len(to_light)), to_light)
        within = light.mean() / 5000 + (0.5 / 255) ** 2
        assert light.var(1, ddof=1).mean() == pytest.approx(within, rel=0.02)
        assert light.mean(1).var() == pytest.approx((0.4 / 255) ** 2 + within / 100, rel=0.1)


def test_read_noise_follows_the_papers_line():
    pipeline = Pipeline(T.CameraNoise(label="c"), seed=0)
    drawn = [pipeline.plan((8, 8, 3), index=index).params for index in range(500)]
    off = [2 * np.log(each["c.read_noise"] / 255) - (1.2 - 2.18 * np.log(each["c.peak"])) for each in drawn]
    assert abs(np.mean(off)) < 0.04 and np.std(off) == pytest.approx(0.26, rel=0.1)


@pytest.mark.parametrize("count", [60, 104, 3000])
@pytest.mark.parametrize(
    ("dtype", "unit", "levels"),
    [(np.uint16, 1, {}), (np.int16, 1, {"black_level": -1024, "white_level": 4095}), (np.float32, 1 / 65535, {})],
)
def test_sensor_noise_is_in_counts(count, dtype, unit, levels):
    flat = np.full((300, 300), count * unit, dtype)
    noisy = made(T.SensorNoise(gain=2, read_noise=3, offset=100), flat, **levels).astype(float) / unit
    assert noisy.var() == pytest.approx(2 * max(count - 100, 0) + 9, rel=0.03)
    assert abs(noisy.mean() - count) < noisy.std() / 75  # four standard errors


@pytest.mark.parametrize("method", DITHERS)
def test_dithering_keeps_tone_and_place(method):
    image = scene()
    for levels in (2, 5):
        dithered = made(T.Dither(levels, method=method), image)
        np.testing.assert_array_equal(np.unique(dithered), np.linspace(0, 1, levels))
        assert abs(dithered.mean() - image.mean()) < 0.002 and shift_of(dithered, image) < 0.05
        for value in np.linspace(0, 1, levels):  # what needs no dither gets none
            assert (made(T.Dither(levels, method=method), np.full((20, 20), value)) == value).all()


def test_hue_turns_red_towards_green_and_a_cast_adds():
    image = np.full((2, 2, 4), (0.6, 0.4, 0.4, 0.3), np.float32)
    red, green, blue, band = made(T.Saturation(1, hue=120), image)[0, 0]
    np.testing.assert_allclose([green - red, blue - red, band], [0.2, 0, 0.3], atol=1e-6)
    assert 0.299 * red + 0.587 * green + 0.114 * blue == pytest.approx(0.4 + 0.299 * 0.2)
    pair = Pipeline(T.Brightness(1, cast=(-20, 20), label="c"), seed=0)(image, index=0)
    drawn = [pair.plan.params[f"c.{name}"] for name in ("red", "green", "blue")]
    np.testing.assert_allclose((pair.lr - image)[1, 1] * 255, [*drawn, 0], atol=1e-4)


def test_the_recipes_draw_their_published_numbers():
    def drawn(recipe):
        pipeline = Pipeline(recipe, seed=0)
        return [pipeline.plan((512, 512, 3), index=index).params for index in range(1000)]

    faces, cameras = drawn(recipes.face()), drawn(recipes.bsrgan(camera=0.25))
    for draws, label, share in (
        (faces, "cast", 0.3),
        (faces, "hue", 0.3),
        (faces, "gray", 0.01),
        (cameras, "camera", 0.25),
    ):
        found = np.mean([f"{label}.applied" in each for each in draws])
        assert abs(found - share) < 4 * np.sqrt(share / 1000)
    ends = {"blur.sigma_x": (0.1, 10), "noise.sigma": (0, 20), "jpeg.quality": (60, 100), "resize.height": (64, 640)}
    for name, (low, high) in (ends | {"final_resize.height": (512, 512)}).items():
        values = [each[name] for each in faces]
        assert low <= min(values) <= low + 0.03 * high and 0.95 * high <= max(values) <= high
    assert repr(recipes.bsrgan(camera=0)) == "bsrgan(scale=4)"
