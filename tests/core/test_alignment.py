"""Promise 1, measured on pixels: the channels of a ramp say where each pixel came from."""

import json

import numpy as np
import pytest

import srdata
from srdata import AlignmentError, Pipeline, recipes
from srdata import transforms as T
from tests.cases import LOPSIDED, RECIPES
from tests.marks import slow_except
from tests.reference import RAMP_SCALE, ramps, weights


def shift_field(pair):
    """At each LR pixel, where its content comes from minus where it should, in source pixels as (y, x)."""
    (height, width), (lr_height, lr_width) = pair.hr.shape[:2], pair.lr.shape[:2]
    # HR is a ramp too, so a plane through its middle says what LR should hold.
    y, x = (np.indices((height, width)) + 0.5)[:, height // 4 : -height // 4, width // 4 : -width // 4]
    plane = np.linalg.lstsq(
        np.stack([y.ravel(), x.ravel(), np.ones(y.size)], 1),
        pair.hr[height // 4 : -height // 4, width // 4 : -width // 4].reshape(-1, 2).astype(np.float64),
        rcond=None,
    )[0]
    y, x = (np.indices((lr_height, lr_width)) + 0.5) * height / lr_height
    return (pair.lr - np.stack([y, x, np.ones_like(y)], 2) @ plane) * RAMP_SCALE


def without_noise_and_codecs(plan):
    document = json.loads(plan.to_json())
    changes_values = "noise", "jpeg", "tone", "codec"
    document["steps"] = [step for step in document["steps"] if not step["step"].endswith(changes_values)]
    return srdata.Plan.from_json(json.dumps(document))


def random_chain(rng):
    scale = [1, 2, 3, 4, 1.5, 2.5][rng.integers(6)]
    blurs = [T.GaussianBlur(isotropic=False), T.MotionBlur(), T.DefocusBlur(), T.SincBlur(), T.KernelBlur(LOPSIDED)]
    kernel = T.Choice("area", "bilinear", "bicubic", "mitchell", "lanczos3")
    moves = [T.RandomFlip(), T.RandomCrop((180, 240)), T.ModCrop(7), T.RandomResizedCrop(240, area=(0.6, 1))]
    before = [moves[rng.integers(4)], blurs[rng.integers(5)], T.RandomFlip(p=0.5), T.Rescale((0.4, 1.5), kernel=kernel)]
    down = T.Downscale(scale, kernel=kernel, like=str(rng.choice(["matlab", "pillow", "opencv", "tensorflow"])))
    after = [T.RandomFlip(), T.DownUp((0.6, 1), kernel=kernel)]
    return [*(step for step in before if rng.integers(2)), down, *(step for step in after if rng.integers(2))]


@pytest.mark.parametrize("seed", range(60))
def test_random_chains_do_not_move_lr(seed):
    rng = np.random.default_rng(seed)
    pair = Pipeline(random_chain(rng), seed)(ramps(*rng.integers(250, 330, 2)), index=0)
    assert pair.plan.verified and pair.plan.shift == pair.plan.drift == (0, 0)
    np.testing.assert_allclose(np.divide(pair.hr.shape[:2], pair.lr.shape[:2]), pair.plan.scale, rtol=1e-15)
    margin = len(pair.lr) // 5
    assert np.abs(shift_field(pair)[margin:-margin, margin:-margin].mean(axis=(0, 1))).max() < 0.005


@pytest.mark.parametrize("scale", [1, 2, 3, 4, 8, 1.5])
def test_crops_and_flips_after_the_downscale_keep_every_pixel_in_place(scale):
    pipeline = Pipeline(
        [T.CenterCrop(290), T.Downscale(scale), T.CenterCrop(240), T.RandomFlip(), T.RandomCrop(48)], seed=0
    )
    wobble = abs(weights(48, round(48 / scale))[2] @ np.arange(0.5, 48) - 2.5 * scale)  # zero at whole scales
    for index in range(16):
        assert np.abs(shift_field(pipeline(ramps(301, 333), index=index))).max() < wobble + 0.001


@pytest.mark.parametrize("lr_size", [24, (16, 24)])
def test_scaled_crops_are_aligned_at_any_scale(lr_size):
    pipeline = Pipeline([T.ScaledCrop(lr_size, (1, 4)), T.RandomFlip(transpose=False)], seed=0)
    pairs = [pipeline(ramps(120, 130), index=index) for index in range(60)]
    assert len({pair.plan.scale for pair in pairs}) > 12
    for pair in pairs:
        assert pair.lr.shape[:2] == tuple(np.broadcast_to(lr_size, 2)) and 1 <= pair.plan.scale <= 4
        assert np.abs(shift_field(pair).mean(axis=(0, 1))).max() < 0.001


@pytest.mark.parametrize("name", slow_except(RECIPES, "bicubic", "realesrgan"))
def test_recipes_do_not_move_lr_in_200_draws(name):
    pipeline, image = Pipeline(RECIPES[name](4), seed=0), ramps(200, 200)
    for index in range(200):
        pair = srdata.apply(without_noise_and_codecs(pipeline.plan(image.shape, image.dtype, index=index)), image)
        assert np.abs(shift_field(pair)[10:-10, 10:-10].mean(axis=(0, 1))).max() < 0.02


@pytest.mark.parametrize(
    ("transforms", "shift", "drift"),
    [
        ([recipes.bicubic(4, like="tf1")], -1.5, 0),
        ([T.Downscale(4, kernel="nearest")], 0.5, 0),
        ([T.Downscale(4, kernel="nearest", like="opencv")], -1.5, 0),
        ([T.Downscale(1.5, kernel="box")], 0.25, 0),
        ([T.Downscale(1.5, kernel="nearest", like="torch")], -0.5, 0),
        ([T.Downscale(4, kernel="bilinear", like="torch", grid="corners")], 0, 3 * 60 / 59),
        ([T.Downscale(4, kernel="bilinear", like="torch", grid="corners", antialias=True)], 90 / 59, 3 * 60 / 59),
        ([T.KernelBlur(np.ones((4, 4)), recenter=False), T.Downscale(2)], 0.5, 0),
        ([T.Downscale(2), T.KernelBlur(np.diag([0, 0, 1]), recenter=False)], -2, 0),
    ],
)
def test_a_shift_is_refused_unless_asked_for_and_is_stated_rightly(transforms, shift, drift):
    with pytest.raises(AlignmentError, match=r"(Downscale|KernelBlur)\(.*(shifts|stretches) LR by .*allow_shift=True"):
        Pipeline(transforms)
    pair = Pipeline(transforms, allow_shift=True)(ramps(240, 240))
    np.testing.assert_allclose([pair.plan.shift, pair.plan.drift], [[shift] * 2, [drift] * 2], atol=1e-9)
    field = shift_field(pair)
    np.testing.assert_allclose(field[10:-10, 10:-10].mean(axis=(0, 1)), shift, atol=0.01)
    slope = np.polyfit(np.arange(len(field) - 20), field[10:-10, 20, 0], 1)[0]
    np.testing.assert_allclose(slope * len(field), drift, atol=0.03)


def test_the_error_gives_the_amount():
    with pytest.raises(AlignmentError, match=r"like='tf1'\) shifts LR by \(-1.5, -1.5\) HR pixels"):
        Pipeline([T.Downscale(4, like="tf1"), T.RandomCrop(64)])


@pytest.mark.parametrize(
    "transform",
    [
        T.Downscale(3, kernel="nearest"),
        T.Downscale(4, kernel="box"),
        T.Downscale(4, kernel="area", like="tf1"),
        T.Downscale(4, kernel="area", like="torch"),
        T.BlurSubsample(2, 0.1),
        T.BlurSubsample(3),
        T.BlurSubsample(4, 2),
        T.KernelBlur(LOPSIDED),
        T.KernelBlur(np.ones((4, 4))),
        T.KernelBlur(np.ones((3, 5)), recenter=False),
        T.ChromaSubsample(),
    ],
)
def test_aligned_look_alikes_are_accepted(transform):
    assert np.abs(shift_field(Pipeline(transform)(ramps(120, 120)))[8:-8, 8:-8]).max() < 0.002


def test_a_rare_branch_that_shifts_is_found_when_the_pipeline_is_built():
    rare = T.OneOf([T.Downscale(2), T.Downscale(2, like="tf1")], weights=[1, 1e-9])
    for transform in (rare, T.KernelBlur([[0, 0, 1]], recenter=False, p=1e-9), T.DownUp(kernel="nearest")):
        with pytest.raises(AlignmentError):
            Pipeline(transform)


def test_a_subsampling_kernel_of_the_wrong_parity_is_refused():
    with pytest.raises(AlignmentError, match=r"0\.5 HR pixels. Give 14"):
        T.BlurSubsample(4, size=13)


def test_padding_is_aligned_too():
    pair = Pipeline([T.Downscale(4, kernel="area"), T.RandomCrop(64, pad=True)])(ramps(24, 41))
    np.testing.assert_allclose(pair.lr, pair.hr.reshape(16, 4, 16, 4, 2).mean(axis=(1, 3)), atol=1e-6)


def test_what_cannot_be_proven_is_marked():
    image = ramps(16, 16)
    assert not Pipeline([])(image, image[::2, ::2]).plan.verified
    plan = Pipeline(T.Apply(np.negative))(image).plan
    assert not plan.verified and "unverified" in str(plan)
