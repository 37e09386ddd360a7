"""What each degradation does to pixels, against definitions and other libraries."""

import io
import math

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, special

from srdata import Pipeline
from srdata import transforms as T
from tests.cases import LOPSIDED
from tests.reference import convolve, noise_image, textured_image


def degraded(image, *transforms, **options):
    return Pipeline(transforms, seed=0, **options)(image, index=0).lr


def response(transform, side=41):
    impulse = np.zeros((side, side), np.float32)
    impulse[side // 2, side // 2] = 1
    return degraded(impulse, transform)


def oval(sigma_x, sigma_y, **options):
    """A Gaussian with these two sigmas, found among the draws."""
    pipeline = Pipeline(T.GaussianBlur(T.Choice(sigma_x, sigma_y), isotropic=False, **options), seed=0)
    index = next(
        i for i in range(99) if f"sigma_x {sigma_x}, sigma_y {sigma_y}," in str(pipeline.plan((9, 9), index=i))
    )
    return pipeline(np.pad(np.ones((1, 1), np.float32), 20), index=index).lr


@pytest.mark.parametrize(
    ("kernel", "weights"),
    [
        (lambda: response(T.GaussianBlur(1.5, size=7)), {(0, 0): 0.07326883}),
        (lambda: oval(2, 0.8, size=9, angle=30), {(0, 0): 0.10051375, (2, 1): 0.05317112, (2, -1): 0.00547503}),
        (lambda: response(T.GeneralizedGaussianBlur(1.5, 2, size=7)), {(0, 0): 0.11327233}),
        (lambda: response(T.PlateauBlur(1.5, 1.5, size=7)), {(0, 0): 0.08513916}),
        (lambda: response(T.SincBlur(math.pi / 2, size=7)), {(0, 0): 0.23575877, (3, 0): -0.02818245}),
    ],
)
def test_kernels_have_the_published_values(kernel, weights):
    for (x, y), weight in weights.items():
        assert kernel()[20 + y, 20 + x] == pytest.approx(weight, abs=2e-8)


@pytest.mark.parametrize(("cutoff", "side"), [(math.pi, 21), (0.3, 7), (3, 41)])
def test_the_sinc_is_bessels(cutoff, side):
    radius = np.hypot(*(np.indices((side, side)) - side // 2)) + 1e-12
    expected = special.j1(cutoff * radius) / radius
    kernel = response(T.SincBlur(cutoff, size=side), 101)[50 - side // 2 :, 50 - side // 2 :][:side, :side]
    np.testing.assert_allclose(kernel, expected / expected.sum(), rtol=0, atol=1e-7)


def test_motion_and_defocus_have_their_extent():
    np.testing.assert_allclose(
        response(T.MotionBlur(5, angle=0))[20, 17:24], [0, 0.2, 0.2, 0.2, 0.2, 0.2, 0], atol=1e-7
    )
    assert response(T.MotionBlur(9, angle=45))[23, 23] > 0.05  # clockwise, with y downwards
    assert 1 / response(T.DefocusBlur(6))[20, 20] == pytest.approx(math.pi * 36, rel=0.01)


def test_a_measured_kernel_is_convolved_and_keeps_its_shape_when_recentred():
    kernel, offsets = response(T.KernelBlur(LOPSIDED)).astype(np.float64), np.arange(-20, 21)
    for axis in (0, 1):
        profile, given = kernel.sum(axis), LOPSIDED.sum(axis) / LOPSIDED.sum()
        spread = np.arange(len(given)) - given @ np.arange(len(given))
        np.testing.assert_allclose([profile @ offsets**n for n in range(3)], [1, 0, given @ spread**2], atol=1e-6)
    pipeline = Pipeline(T.KernelBlur([np.ones((3, 3)), np.ones((1, 2))]), seed=0)
    assert len({pipeline.plan((9, 9), index=index) for index in range(20)}) == 2


@pytest.mark.parametrize("border", ["mirror", "symmetric", "replicate"])
def test_convolution_agrees_with_the_reference_at_any_size(border):
    rng = np.random.default_rng(0)
    for seed in range(30):
        image = noise_image((*rng.integers(1, rng.choice([5, 90]), 2), rng.integers(1, 5)), np.float32, seed)
        kernel = rng.random(2 * rng.integers(0, 6, 2) + 1)
        result = degraded(image, T.KernelBlur(kernel, recenter=False, border=border), allow_shift=True)
        np.testing.assert_allclose(result, convolve(image, kernel / kernel.sum(), border), rtol=0, atol=1e-6)


def test_gaussian_blur_is_scipys():
    image = noise_image((50, 60, 3), np.float32)
    expected = ndimage.gaussian_filter(image.astype(float), (2, 2, 0), mode="mirror", truncate=3)
    np.testing.assert_allclose(degraded(image, T.GaussianBlur(2)), expected, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(degraded(image, T.GaussianBlur(0)), image)


def test_unsharp_masking_follows_its_formula():
    image = textured_image((70, 80, 3), np.float64)
    detail = image - cv2.GaussianBlur(image, (51, 51), 8)
    mask = cv2.GaussianBlur((np.abs(detail) > 10 / 255).astype(float), (51, 51), 8)
    pair = Pipeline(T.UnsharpMask(0.5, 8, size=51, threshold=10, on="both"))(image)
    np.testing.assert_allclose(pair.hr, mask * np.clip(image + 0.5 * detail, 0, 1) + (1 - mask) * image, atol=1e-6)
    np.testing.assert_array_equal(pair.lr, pair.hr)
    np.testing.assert_array_equal(Pipeline(T.UnsharpMask())(image).hr, image)


@pytest.mark.parametrize("quality", [1, 30, 75, 100])
@pytest.mark.parametrize(("channels", "subsampling"), [((3,), "4:2:0"), ((3,), "4:4:4"), ((), "4:2:0")])
def test_jpeg_is_pillows_round_trip(quality, channels, subsampling):
    for size in [*np.random.default_rng(quality).integers(1, 35, (60, 2)).tolist(), (1, 1), (2, 4), (9, 5), (270, 330)]:
        image, file = noise_image((*size, *channels), seed=size[0]), io.BytesIO()
        Image.fromarray(image).save(file, "JPEG", quality=quality, subsampling=subsampling)
        np.testing.assert_array_equal(degraded(image, T.JPEG(quality, subsampling=subsampling)), Image.open(file))


def test_webp_is_pillows_round_trip():
    image, file = textured_image((45, 67, 3)), io.BytesIO()
    Image.fromarray(image).save(file, "WEBP", quality=40)
    np.testing.assert_array_equal(degraded(image, T.WebP(40)), Image.open(file))


@pytest.mark.parametrize("codec", [T.JPEG(50), T.WebP(50)])
def test_codecs_keep_channels_and_depth(codec):
    rgba = textured_image((64, 64, 4))
    np.testing.assert_array_equal(
        degraded(rgba, codec), np.dstack([degraded(rgba[..., :3], codec), degraded(rgba[..., 3], codec)])
    )
    np.testing.assert_allclose(degraded(rgba / 255, codec), degraded(rgba, codec) / 255, atol=1e-6)
    deep = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    result = degraded(deep, codec, white_level=4095)
    assert len(np.unique(result)) > 2000 and 0 < np.abs(result - deep.astype(int)).mean() < 40


def test_chroma_subsampling_keeps_luma_and_smooths_colour():
    image = 0.35 + 0.3 * noise_image((32, 48, 3), np.float32)
    before, after = (cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb) for each in (image, degraded(image, T.ChromaSubsample())))
    expected = cv2.resize(cv2.resize(before, (24, 16), interpolation=cv2.INTER_AREA), (48, 32))
    np.testing.assert_allclose(after, np.dstack([before[..., 0], expected[..., 1:]]), atol=1e-6)


def test_bit_depth():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert np.unique(degraded(ramp, T.BitDepth(2))).tolist() == [0, 85, 170, 255]
    np.testing.assert_array_equal(degraded(ramp, T.BitDepth(8)), ramp)
    np.testing.assert_allclose(degraded(ramp / 255, T.BitDepth(1)), ramp > 127)


@pytest.mark.parametrize(
    ("transform", "formula"),
    [
        (T.Gray(), lambda x, luma: luma + 0 * x),
        (T.Saturation(1.4), lambda x, luma: luma + 1.4 * (x - luma)),
        (T.Brightness(1.3), lambda x, luma: 1.3 * x),
        (T.Contrast(1.5), lambda x, luma: 0.5 + 1.5 * (x - 0.5)),
        (T.Gamma(2.2), lambda x, luma: x**2.2),
    ],
)
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 4095), (np.float32, 255)])
def test_tone(transform, formula, dtype, white):
    image = (noise_image((9, 21, 3), np.float64) * white).astype(dtype)
    expected = np.clip(formula(image / white, (image / white @ [0.299, 0.587, 0.114])[..., None]), 0, 1) * white
    tolerance = 1e-3 + 0.5 * (image.dtype.kind == "u")
    np.testing.assert_allclose(degraded(image, transform, white_level=white), expected, rtol=0, atol=tolerance)


def test_a_function_gets_a_copy_in_the_users_dtype_and_a_repeatable_seed():
    seen = []

    def invert(image, seed):
        seen.append((image.dtype, image.shape, seed))
        return np.invert(image, out=image)

    image, pipeline = noise_image((8, 6)), Pipeline([T.Brightness(1), T.Apply(invert, seeded=True)], seed=0)
    for index in (0, 0, 1):
        np.testing.assert_array_equal(pipeline(image, index=index).lr, 255 - noise_image((8, 6)))
    assert seen[-3] == seen[-2] != seen[-1] and seen[-1][:2] == (np.uint8, (8, 6))
