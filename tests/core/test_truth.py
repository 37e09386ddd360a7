"""Masks, guides and true labels, over random pipelines."""

import random

import numpy as np
import pytest
from scipy import ndimage

import srdata
from srdata import AlignmentError, Pipeline, recipes
from srdata import transforms as T
from srdata._pipeline.labels import ParamTable
from tests.cases import LOPSIDED, RECIPES
from tests.reference import noise_image, textured_image

BLURS = [T.GaussianBlur((0.3, 1.5), isotropic=False), T.MotionBlur((2, 6)), T.KernelBlur(LOPSIDED), T.SincBlur(size=7)]


def random_chain(rng, resizes=False):
    moves = [T.RandomFlip(), T.RandomCrop((24, 36), pad=True), T.CenterCrop((48, 12), pad=True), T.ModCrop(12)]
    before = rng.sample(moves + [T.RandomResizedCrop(24, enlarge=True)] * resizes, rng.randrange(3))
    middle = [rng.choice(BLURS), T.Downscale(rng.choice([2, 3, 4])), T.GaussianNoise(), T.JPEG(p=0.5)]
    return [*before, *middle, *rng.sample(moves + [T.RandomResizedCrop(24, enlarge=True)] * resizes, rng.randrange(3))]


@pytest.mark.parametrize("seed", range(40))
def test_a_copy_of_a_channel_still_equals_it_and_changes_no_draw(seed):
    rng = random.Random(seed)
    image = noise_image((rng.randint(20, 70), rng.randint(20, 70), 3), seed=seed)
    pipeline, channel = Pipeline(random_chain(rng), seed=seed), image[..., 1]
    masks = {"wide": channel.astype(np.int64) << 40, "flags": image > 99, "twice": channel.repeat(2, 0).repeat(2, 1)}
    pair = pipeline(image, index=1, masks=masks, guides={"depth": channel.astype(np.float16)})
    green = pair.hr[..., 1]
    expected = green.astype(np.int64) << 40, pair.hr > 99, green.repeat(2, 0).repeat(2, 1), green.astype(np.float16)
    for extra, wanted in zip(pair.extras.values(), expected, strict=True):
        np.testing.assert_array_equal(extra, wanted, strict=True)
    assert pair.plan == pipeline(image, index=1).plan and not pipeline(image, index=1).extras


@pytest.mark.parametrize("seed", range(20))
def test_a_resized_guide_equals_hr_and_a_resized_mask_gains_no_label(seed):
    image = textured_image((60, 72, 3), seed=seed)
    labels = (image[..., 0] // 64).astype(np.int32) * 1000
    pipeline = Pipeline([T.RandomResizedCrop(48), *random_chain(random.Random(seed), resizes=True)], seed=seed)
    pair = pipeline(image, index=0, masks={"seg": labels}, guides={"copy": image})
    np.testing.assert_array_equal(pair.extras["copy"], pair.hr)
    assert set(np.unique(pair.extras["seg"])) <= set(np.unique(labels))
    assert (pair.extras["seg"] == pair.hr[..., 0] // 64 * np.int32(1000)).mean() > 0.6


def test_a_mask_of_lrs_size_follows_lr_or_is_refused():
    image = noise_image((67, 83, 3))
    small = srdata.resize(image[:64, :80], factor=1 / 4)
    for index in range(10):
        pair = Pipeline([recipes.bicubic(4), T.RandomCrop(32), T.RandomFlip()], seed=0)(
            image, index=index, masks={"m": small}
        )
        np.testing.assert_array_equal(pair.extras["m"], pair.lr)
    with pytest.raises(AlignmentError, match=r"m has one pixel for every 4 of HR.*crops after the downscale"):
        Pipeline([T.RandomCrop(32), recipes.bicubic(4)], seed=0)(image, index=0, masks={"m": small})
    with pytest.raises(AlignmentError, match="m is 16x16 and HR is 67x83"):
        Pipeline([])(image, masks={"m": small[:, :16]})


@pytest.mark.parametrize("seed", range(20))
def test_hr_convolved_with_the_kernel_and_downscaled_gives_lr(seed):
    rng = random.Random(seed)
    chain = [T.RandomFlip(), rng.choice(BLURS), T.RandomFlip(), rng.choice(BLURS), T.Downscale(2), T.RandomFlip()]
    pair = Pipeline([T.RandomResizedCrop(64)] * (seed % 2) + chain, seed=seed)(
        noise_image((64, 80), np.float32), index=0
    )
    made = srdata.resize(ndimage.convolve(pair.hr, pair.plan.kernel(25)), factor=1 / 2)
    np.testing.assert_allclose(made[8:-8, 8:-8], pair.lr[8:-8, 8:-8], atol=2e-6)  # borders differ for two blurs in one


def test_a_kernel_is_not_cut_silently():
    plan = Pipeline(T.GaussianBlur(5)).plan((64, 64))
    with pytest.raises(ValueError, match=r"side is 11, which leaves out .* Give 31"):
        plan.kernel(11)
    assert Pipeline(T.Downscale(2)).plan((8, 8)).kernel(3).tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("scale", [2, 3, 4, 5])
def test_the_kernel_of_bd_is_its_gaussian(scale):
    hr = ndimage.gaussian_filter(noise_image((120, 120), np.float32), 1.5)
    pair = Pipeline([T.MotionBlur(5, 30), recipes.bd(scale)])(hr)
    middles = np.mgrid[: 120 // scale, : 120 // scale] * scale + (scale - 1) / 2
    made = ndimage.map_coordinates(ndimage.convolve(pair.hr, pair.plan.kernel()), middles, order=5)
    # At an even scale, the middles lie between pixels, and the spline that reads them is not exact.
    np.testing.assert_allclose(made[6:-6, 6:-6], pair.lr[6:-6, 6:-6], atol=2e-6 if scale % 2 else 1e-4)


def test_a_blur_that_no_kernel_describes_is_refused_before_training():
    image, late = noise_image((64, 64)), T.Compose([T.Downscale(2), T.GaussianBlur(p=0.001)])
    for steps in (recipes.bsrgan(4), recipes.realesrgan(4), late, [T.Rescale(0.5), T.GaussianBlur(), T.Downscale(2)]):
        with pytest.raises(ValueError, match=r"blurred after it is resized.*`params`"):
            srdata.batches([image], Pipeline(steps), fields=["kernel"])
    assert next(iter(srdata.batches([image], Pipeline(recipes.bsrgan(4)), fields=["params"])))["params"]
    with pytest.raises(ValueError, match="holds ready-made LR"):
        srdata.batches([(image, image)], Pipeline([]), fields=["kernel"])
    with pytest.raises(ValueError, match="LR is ready-made"):
        Pipeline([])(image, image).plan.kernel()


@pytest.mark.parametrize(
    ("steps", "side"),
    [
        (recipes.bd(3), 21),
        (recipes.classical(4), 25),
        ([T.GaussianBlur((0.2, 2), p=0.01), T.OneOf([T.DefocusBlur(2), T.SincBlur()], weights=[99, 1])], 33),
        (T.KernelBlur([np.ones((3, 3))] * 120 + [np.ones((27, 27))]), 27),
    ],
    ids=["bd", "classical", "rare", "measured"],
)
def test_the_kernels_side_follows_from_the_pipeline(steps, side):
    def kernels(**options):
        (batch,) = srdata.batches([noise_image((36, 36))], pipeline, 64, repeats=64, fields=["kernel"], **options)
        return batch["kernel"]

    pipeline = Pipeline(steps, seed=0)
    assert kernels().shape == (64, side, side)
    np.testing.assert_allclose(kernels(kernel_size=side + 2)[:, 1:-1, 1:-1], kernels(), atol=1e-7)
    with pytest.raises(ValueError, match=f"kernel_size is 5, which leaves out .* to get {side}"):
        srdata.batches([noise_image((36, 36))], pipeline, fields=["kernel"], kernel_size=5)


def test_measured_noise_matches_params():
    pipeline = Pipeline(T.OneOf([T.GaussianNoise((1, 20)), T.PoissonNoise((0.2, 2))], label="noise"), seed=0)
    for index in range(12):
        pair = pipeline(np.full((200, 200), 0.5, np.float32), index=index)
        params = pair.plan.params
        gaussian = "noise.gaussian_noise" in params
        sigma = params["noise.sigma"] / 255 if gaussian else params["noise.gain"] * (0.5 / params["noise.peak"]) ** 0.5
        assert pair.lr.std() == pytest.approx(sigma, rel=0.02)  # five standard errors


def test_labels_change_no_draw_and_are_saved(tmp_path):
    def chain(**label):
        return Pipeline([T.DownUp(**label), T.Downscale(3), T.RandomCrop(12, **label)], seed=0)

    plan = chain(label="a").plan((50, 50), index=0)
    assert plan.to_json() == chain().plan((50, 50), index=0).to_json()
    assert [(step.kind, step.label) for step in plan.steps if step.on != "lr"] == [("window", None), ("window", "a")]
    assert (plan.params["a.height_2"], plan.params["a.height_3"], plan.params["a.kernel"]) == (48, 12, "bicubic")
    with pytest.raises(TypeError):
        plan.steps[0].values["top"] = 1
    chain(label="a").save(tmp_path / "a.yaml")
    assert Pipeline.load(tmp_path / "a.yaml") == chain(label="a") != chain()
    with pytest.raises(ValueError, match=r"label is 'a\.b'"):
        T.JPEG(label="a.b")


@pytest.mark.parametrize("name", RECIPES)
def test_every_draw_of_a_recipe_fits_one_table(name):
    pipeline = Pipeline(RECIPES[name](4), seed=0)
    table = ParamTable([pipeline])
    rows = [table.row(pipeline.plan((96, 96, 3), index=index)) for index in range(400)]
    assert all(any(row[key] for row in rows) for key in table.dtypes if key.endswith(".applied")) and table.dtypes


def test_pairs_of_two_depths_and_of_scale_1():
    hr, lr = noise_image((30, 33, 3)), noise_image((30, 33, 3), np.uint16, seed=1)
    pair = Pipeline(T.Downscale(4))(hr, lr)
    np.testing.assert_array_equal(pair.hr, hr[:28, :32] * np.uint16(257), strict=True)
    np.testing.assert_array_equal(pair.lr, srdata.resize(lr[:28, :32], factor=1 / 4))
    np.testing.assert_array_equal(Pipeline([])(hr / np.float32(255), hr).lr, hr / np.float32(255), strict=True)
