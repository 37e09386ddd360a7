"""int16, and black anywhere: every step sees the same picture as it would from 0."""

import numpy as np
import pytest

import srdata
from srdata import ImageError, Pipeline, Plan, metrics, recipes
from srdata import transforms as T
from tests.cases import RECIPES, STEPS
from tests.reference import noise_image, resize, textured_image

CHAINS = {**STEPS, **{name: [recipe(2)] for name, recipe in RECIPES.items()}}
CT = {"black_level": -1024, "white_level": 3071}


def scan(shape=(48, 56), seed=0):
    return (textured_image(shape, np.uint16, seed) >> 4).astype(np.int16) - 1024


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_every_step_counts_from_black(name, dtype):
    image = scan((48, 56, 3)).astype(dtype)
    # An integer image has room below its black, so the one that it is compared with has as much.
    moved, black = (np.uint16, 32768 - 1024) if dtype == np.int16 else (dtype, 0)
    same = (image.astype(np.float32) + 1024 + black).astype(moved)
    pair = Pipeline(CHAINS[name], seed=0, **CT)(image, index=1)
    expected = Pipeline(CHAINS[name], seed=0, black_level=black, white_level=black + 4095)(same, index=1)
    for ours, theirs in ((pair.hr, expected.hr), (pair.lr, expected.lr)):
        np.testing.assert_array_equal(ours, (theirs.astype(np.float32) - (1024 + black)).astype(dtype), strict=True)
    if name != "function":
        assert Plan.from_json(pair.plan.to_json()) == pair.plan


def test_a_float_hr_keeps_every_bit():
    image = noise_image((32, 32), np.float32) * np.float32(2e-3) - np.float32(1e-3)
    pair = Pipeline(recipes.dn(2), seed=0, black_level=-1, white_level=1)(image, index=0)
    np.testing.assert_array_equal(pair.hr, image)
    assert pair.lr.std() == pytest.approx(2 * 30 / 255, rel=0.15)  # noise is in 1/255 of the span


def test_the_whole_range_of_int16():
    image = (noise_image((24, 32, 3), np.uint16).astype(np.int32) - 32768).astype(np.int16)
    expected = resize((image.astype(np.int32) + 32768).astype(np.uint16), (12, 16)) - 32768
    np.testing.assert_array_equal(srdata.resize(image, factor=0.5), expected.astype(np.int16), strict=True)
    np.testing.assert_array_equal(Pipeline(T.Downscale(2), black_level=-32768)(image).lr, expected)


def test_a_function_gets_the_users_own_values():
    seen = []
    Pipeline([T.GaussianBlur(0), T.Apply(lambda image: seen.append(image) or image)], **CT)(scan())
    np.testing.assert_array_equal(seen[-1], scan(), strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "int16.*black_level"),
        ({"black_level": -1024, "white_level": 500}, r"from -1024 to 3071, where -1024..500 is expected"),
        ({"black_level": -40000}, "black_level is -40000, which a int16 image cannot hold"),
        ({"black_level": 5, "white_level": 5}, "white_level is 5"),
    ],
)
def test_levels_that_do_not_fit(options, message):
    with pytest.raises(ValueError, match=message):
        Pipeline(T.GaussianNoise(1), **options)(scan())


@pytest.mark.parametrize("score", [metrics.psnr, metrics.ssim])
@pytest.mark.parametrize("y", [False, True])
def test_scores_follow_the_levels(score, y):
    a, b = scan((32, 40, 3)), scan((32, 40, 3), seed=1)
    options = {"y": y, "round_y": False}
    expected = score((a + 1024) / 4095, (b + 1024) / 4095, **options)
    assert score(a, b, **options, **CT) == pytest.approx(expected, abs=1e-9)
    twelve_bits = [(each + 1024).astype(np.uint16) for each in (a, b)]
    assert score(*twelve_bits, white_level=4095, **options) == pytest.approx(expected, abs=1e-9)
    with pytest.raises(ImageError, match="black_level"):
        score(a, b)
    with pytest.raises(ImageError, match="white_level"):
        score(*twelve_bits, white_level=255)


@pytest.mark.parametrize(("size", "like"), [((16_000_000, 1), "matlab"), ((1, 16_000_000), "torch")])
def test_a_thin_enlargement_is_refused_before_its_tables_are_made(size, like):
    with pytest.raises(ImageError, match=r"16,?000,?000.*SRDATA_MAX_PIXELS"):
        srdata.resize(np.zeros((64, 64, 3), np.uint8), size, like=like)


def test_the_image_between_the_passes_counts_too():
    with pytest.raises(ImageError, match="between the two passes"):
        srdata.resize(np.zeros((100_000, 1), np.uint8), (1, 100_000), like="torch")


def test_a_codecs_bytes_can_be_resized_in_a_deeper_dtype():
    image, chain = textured_image((32, 24, 3)), [T.JPEG(70), T.Downscale(2)]
    deep = Pipeline(chain, white_level=255)(image.astype(np.uint16)).lr
    np.testing.assert_array_equal(deep, Pipeline(chain)(image).lr)
