"""Linear colours, Bayer mosaics, and pairs whose channels differ."""

import numpy as np
import pytest

from srdata import AlignmentError, Pipeline
from srdata import transforms as T
from tests.reference import textured_image
from tests.science.support import assert_replays, first_batch, made, values_of, volume

IMAGE = volume((41, 50, 3), np.uint8)
PATTERNS = ["RGGB", "GRBG", "GBRG", "BGGR"]


def packed(image, pattern):
    return np.stack([image[at // 2 :: 2, at % 2 :: 2, "RGB".index(colour)] for at, colour in enumerate(pattern)], -1)


def plane(image, pattern):
    blocks = packed(image, pattern)
    return blocks.reshape(*blocks.shape[:2], 2, 2).swapaxes(1, 2).reshape(image.shape[:2])


def test_unprocess_follows_the_paper():
    image = textured_image((32, 32, 3))
    image[:4], image[4:8] = 255, 252
    pair = made([T.Unprocess()], image)
    drawn = values_of(pair.plan, "unprocess", "lr")
    flat = 0.5 - np.sin(np.arcsin(1 - 2 * (image / 255)) / 3)
    light = np.where(flat <= 0.04045, flat / 12.92, ((flat + 0.055) / 1.055) ** 2.4) @ np.transpose(drawn["colours"])
    gains = drawn["exposure"] / np.array([drawn["red_gain"], 1, drawn["blue_gain"]])
    share = ((light.mean(axis=2, keepdims=True) - 0.9).clip(0) / 0.1) ** 2
    np.testing.assert_allclose(pair.lr, (light * np.maximum(gains, share + (1 - share) * gains)).clip(0, 1), atol=1e-3)
    np.testing.assert_allclose(pair.hr, image / 255, atol=2e-7)
    assert pair.hr.max() == 1 and pair.plan.dtype == np.float32
    both = made([T.Unprocess(on="both")], image)
    assert np.array_equal(both.hr, pair.lr) and np.array_equal(both.lr, pair.lr)
    assert_replays(pair, image)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_crops_and_flips_keep_the_pattern(pattern):
    turns = set()
    for index in range(40):
        pair = made([T.Mosaic(pattern), T.RandomFlip(), T.RandomCrop(16), T.RandomFlip()], IMAGE, index=index)
        np.testing.assert_array_equal(pair.lr, packed(pair.hr, pattern))
        turns.add(tuple(tuple(step.values.values()) for step in pair.plan.steps if step.kind == "orient"))
    assert len(turns) == 8
    assert_replays(pair, IMAGE)


def test_a_flip_that_is_made_early_keeps_its_label():
    batch = first_batch(
        [IMAGE[:40]],
        [T.Mosaic(), T.RandomFlip(transpose=False, label="f")],
        8,
        repeats=8,
        fields=["params"],
        dtype=np.uint8,
    )
    for hr, rows, columns in zip(
        batch["hr"], batch["params"]["f.flip_rows"], batch["params"]["f.flip_columns"], strict=True
    ):
        assert np.array_equal(hr, IMAGE[:40][:: -1 if rows else 1, :: -1 if columns else 1])


def test_both_sides_can_be_mosaics():
    pair = made([T.Mosaic(on="both"), T.RandomCrop(8), T.RandomFlip()], IMAGE, masks={"all": IMAGE}, index=3)
    assert np.array_equal(pair.hr, pair.lr) and np.array_equal(pair.hr, packed(pair.extras["all"], "RGGB"))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("stored", [packed, plane])
def test_a_ready_made_mosaic_keeps_its_phase(pattern, scale, stored):
    scene = IMAGE[:40]
    hr, lr = scene.repeat(scale, 0).repeat(scale, 1), stored(scene, pattern)
    for index in range(16):
        pair = made([T.Mosaic(pattern), T.RandomCrop(16), T.RandomFlip()], hr, lr, index=index)
        np.testing.assert_array_equal(pair.lr, packed(pair.hr[::scale, ::scale], pattern))
    assert_replays(pair, hr, lr)
    assert np.array_equal(made([T.Mosaic(pattern)], hr, lr).lr, packed(scene, pattern))


@pytest.mark.parametrize("pattern", ["RGGB", "GRBG"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("size", [(40, 50), (16, 16)])
def test_a_crop_at_multiples_of_two_keeps_the_phase_of_a_plane(pattern, order, size):
    scene, patches = IMAGE[: size[0], : size[1]], set()
    for index in range(24):
        pair = made([T.RandomCrop(16, multiple=2), T.RandomFlip()][::order], scene, plane(scene, pattern), index=index)
        np.testing.assert_array_equal(pair.lr, plane(pair.hr, pattern))
        patches.add(tuple(tuple(step.values.values()) for step in pair.plan.steps if step.kind == "orient"))
    assert len(patches) == 4


def test_a_crop_lies_at_multiples():
    pipeline = Pipeline([T.Downscale(2), T.RandomCrop(6, multiple=3)], seed=0)
    plans = [pipeline.plan((20, 20, 3), index=index) for index in range(40)]
    assert {values_of(plan, "window")["top"] for plan in plans} == {0, 6, 12}


@pytest.mark.parametrize("channels", [1, 4, 13])
def test_a_pair_whose_channels_differ_is_cropped_flipped_and_degraded(channels):
    lr = volume((12, 16, channels))
    hr = lr[..., :1].repeat(2, 0).repeat(2, 1).repeat(3, 2)
    batch = first_batch([(hr, lr)], [T.RandomCrop(12), T.RandomFlip()], 8, repeats=8)
    assert batch["lr"].shape == (8, 6, 6, channels)
    np.testing.assert_array_equal(batch["hr"][:, ::2, ::2, 2], batch["lr"][..., 0])
    steps = [T.GaussianBlur(1), T.GaussianNoise(4), T.JPEG(50)]
    np.testing.assert_array_equal(made(steps, hr, lr).lr, made(steps, lr).lr)


@pytest.mark.parametrize(
    ("steps", "images", "error", "words"),
    [
        ([T.Mosaic(), T.Downscale(4)], [IMAGE], ValueError, "would mix the colours"),
        ([T.Mosaic(), T.JPEG()], [IMAGE], ValueError, "would mix the colours"),
        ([T.Mosaic(), T.RandomShrink(0.5)], [IMAGE], ValueError, "would mix the colours"),
        ([T.Mosaic(), T.RandomCrop(15)], [IMAGE], AlignmentError, "Use 14 or 16"),
        ([T.RandomCrop(12), T.Downscale(4), T.Mosaic()], [IMAGE], AlignmentError, "Use 8 or 16"),
        ([T.Mosaic()], [volume((8, 8, 4))], ValueError, "LR has 4 channels"),
        ([T.CenterCrop(38), T.Mosaic()], [IMAGE[:40, :, 0]], AlignmentError, "Put those after it"),
        ([T.Gray(on="both")], [IMAGE, IMAGE[..., :2]], ValueError, "Put it on LR alone"),
    ],
)
def test_what_would_spoil_a_mosaic_is_refused_by_name(steps, images, error, words):
    with pytest.raises(error, match=words):
        made(steps, *images)
