"""Promise 2: a patch is a crop of the whole, bit for bit."""

import json

import numpy as np
import pytest

import srdata
from srdata import Pipeline
from srdata import transforms as T
from srdata._cpu import run
from tests.cases import RECIPES, STEPS, sort_colours
from tests.marks import slow_except
from tests.reference import noise_image, textured_image

KINDS = [((3,), np.uint8), ((), np.uint8), ((4,), np.uint16), ((3,), np.float32), ((5,), np.float64)]


def windows_of(plan, rng, count):
    """The plan cut to LR windows: the four corners, and then random ones."""
    (hr_height, *_), (height, width, *_) = plan.hr_shape, plan.lr_shape
    unit = height // np.gcd(hr_height, height)
    for number in range(count):
        size = [int(unit * rng.integers(1, min(n // unit, 20) + 1)) for n in (height, width)]
        room = [height - size[0], width - size[1]]
        corner = [room[0] * (number & 1), room[1] * (number >> 1 & 1)]
        lr = [int(n) for n in (corner if number < 4 else unit * rng.integers(0, np.array(room) // unit + 1))] + size
        hr = [n * hr_height // height for n in lr]
        document = json.loads(plan.to_json())
        for on, (top, left, *sides) in (("hr", hr), ("lr", lr)):
            document["steps"].append({"step": "window", "on": on, "top": top, "left": left, "size": sides})
        slices = [(slice(top, top + tall), slice(left, left + wide)) for top, left, tall, wide in (hr, lr)]
        yield srdata.Plan.from_json(json.dumps(document), functions={"sort": sort_colours}), *slices


def assert_patches_are_crops(pipeline, image, index, count=7):
    whole = pipeline(image, index=index)
    assert whole.hr.dtype == whole.lr.dtype == image.dtype and whole.lr.shape[2:] == image.shape[2:]
    for plan, hr_window, lr_window in windows_of(whole.plan, np.random.default_rng(index), count):
        patch = srdata.apply(plan, image)
        np.testing.assert_array_equal(patch.hr, whole.hr[hr_window], str(plan))
        np.testing.assert_array_equal(patch.lr, whole.lr[lr_window], str(plan))


@pytest.mark.parametrize("name", STEPS)
def test_every_step(name):
    pipeline = Pipeline(STEPS[name], seed=0)
    for index, (channels, dtype) in enumerate(KINDS):
        assert_patches_are_crops(pipeline, noise_image((67, 115, *channels), dtype, index), index)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("scale", slow_except([1, 2, 3, 4], 3, 4))
def test_every_recipe(name, scale):
    pipeline = Pipeline(RECIPES[name](scale), seed=scale)
    for index in range(10):
        channels, dtype = KINDS[index % len(KINDS)]
        assert_patches_are_crops(pipeline, textured_image((131 + 7 * index, 190, *channels), dtype, index), index)


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_at_random_sizes(seed):
    rng = np.random.default_rng(seed)
    local = [
        steps
        for name, steps in STEPS.items()
        if not name.startswith(("bicubic", "pillow", "crop", "resized", "scaled", "rescale", "blur and", "pad"))
    ]
    chain = [T.Compose(local[number]) for number in rng.integers(len(local), size=5)]
    chain.insert(rng.integers(6), T.Downscale([1, 2, 3, 1.5][seed % 4]))
    chain.insert(rng.integers(7), T.RandomFlip())
    channels, dtype = KINDS[seed % len(KINDS)]
    image = noise_image((*rng.integers(3, rng.choice([12, 150]), 2), *channels), dtype, seed)
    assert_patches_are_crops(Pipeline(chain, seed), image, seed)


def test_jpeg_windows_beside_a_narrow_last_block():
    for width in range(17, 38):
        assert_patches_are_crops(Pipeline(T.JPEG(40)), noise_image((35, width, 3)), width, count=25)


@pytest.mark.parametrize("name", RECIPES)
def test_appending_a_crop_changes_no_other_draw(name):
    image = textured_image((150, 170, 3))
    whole = Pipeline([RECIPES[name](2)], seed=4)(image, index=9, epoch=1)
    patch = Pipeline([RECIPES[name](2), T.CenterCrop(50)], seed=4)(image, index=9, epoch=1)
    np.testing.assert_array_equal(patch.lr, whole.lr[25:50, 30:55])


def test_a_crop_listed_first_is_the_whole_world():
    image = noise_image((60, 60, 3))
    first = Pipeline([T.CenterCrop(20), T.Downscale(2)])(image)
    np.testing.assert_array_equal(first.lr, srdata.resize(image[20:40, 20:40], factor=1 / 2))


@pytest.mark.parametrize("name", RECIPES)
def test_large_images_worked_in_strips_come_out_the_same(name, monkeypatch):
    pipeline, image = Pipeline([T.RandomFlip(), RECIPES[name](3)], seed=0), textured_image((200, 170, 3))
    expected = [pipeline(image, index=index) for index in range(3)]
    monkeypatch.setattr(run, "STRIP_VALUES", 15_000)
    for index, whole in enumerate(expected):
        strips = pipeline(image, index=index)
        assert np.array_equal(strips.hr, whole.hr) and np.array_equal(strips.lr, whole.lr)


def test_only_the_patch_and_its_margin_are_read():
    image = np.full((1000, 1000), np.inf, np.float32)  # an infinite value that is read is an error
    image[460:540, 460:540] = 0.5
    pair = Pipeline([T.GaussianBlur(2), T.Downscale(4), T.CenterCrop(40)])(image)
    np.testing.assert_allclose(pair.lr, 0.5, atol=1e-6)
