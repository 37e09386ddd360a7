"""Clips through a pipeline. None of this needs PyAV."""

import json
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, Plan, recipes
from srdata import transforms as T
from tests.cases import RECIPES, STEPS, sort_colours
from tests.core.test_plans import counted_image, digest
from tests.video.footage import panning

CHAINS = {**STEPS, **{name: [recipe(2), T.RandomCrop(16)] for name, recipe in RECIPES.items()}}
STORED = Path(__file__).with_name("clip-plan-version-1.json")
STORED_CHAIN = [
    T.MirrorTime(),
    T.GaussianBlur(T.Drift((1, 2), 0.1)),
    T.Downscale(2),
    T.GaussianNoise(),
    T.VideoCodec("mpeg4", crf=30),
]


@pytest.mark.parametrize("name", CHAINS)
def test_frame_0_is_the_still_and_the_plan_replays(name):
    clip, pipeline = panning(3, 50, 61), Pipeline(CHAINS[name], seed=0)
    pair, still = pipeline(clip, index=4), pipeline(clip[0], index=4)
    assert np.array_equal(pair.hr[0], still.hr) and np.array_equal(pair.lr[0], still.lr)
    for at, frame in enumerate(pair.plan.frames):
        assert np.array_equal(srdata.apply(frame, clip[at]).lr, pair.lr[at])
    plan = Plan.from_json(pair.plan.to_json(), functions={"sort": sort_colours})
    assert plan == pair.plan == pipeline.plan(clip.shape, index=4) != still.plan and hash(plan) == hash(pair.plan)
    assert (plan.hr_shape, plan.lr_shape) == (pair.hr.shape, pair.lr.shape)
    assert digest(srdata.apply(plan, clip)) == digest(pair)


@pytest.mark.parametrize("seed", [None, 0])
def test_frames_share_the_draw_and_not_the_noise(seed):
    steps = [T.RandomCrop(32), T.RandomFlip(), T.GaussianBlur(), T.Downscale(2)]
    frozen = panning(1).repeat(4, 0)
    pair = Pipeline(steps, seed)(frozen, index=1)
    assert (pair.hr == pair.hr[0]).all() and (pair.lr == pair.lr[0]).all()
    noise = Pipeline(T.GaussianNoise((5, 20)), seed)(np.full((4, 64, 64, 1), 128, np.uint8), index=1).lr.reshape(4, -1)
    assert np.abs(np.corrcoef(noise) - np.eye(4)).max() < 0.07 and np.ptp(noise.std(1)) < 0.1 * noise.std()


def test_a_patch_is_a_crop():
    clip, recipe = panning(3, 80, 96), recipes.realesrgan(2)
    whole, patch = (Pipeline([recipe, *end], seed=4)(clip, index=9) for end in ([], [T.CenterCrop(32)]))
    np.testing.assert_array_equal(patch.lr, whole.lr[:, 12:28, 16:32])


def test_a_drift_walks_within_its_range_and_changes_no_other_draw():
    def drawn(sigma, quality, shape):
        steps = [T.GaussianBlur(sigma, isotropic=False, label="blur"), T.JPEG(quality, label="jpeg")]
        return Pipeline(steps, seed=0).plan(shape, index=2)

    plan = drawn(T.Drift((1, 1.5), 0.2), T.Drift((30, 40), 3), (60, 8, 8, 3))
    assert plan.frames[0] == drawn((1, 1.5), (30, 40), (8, 8, 3))
    for name, low, high, step in [
        ("blur.sigma_x", 1, 1.5, 0.2),
        ("blur.sigma_y", 1, 1.5, 0.2),
        ("jpeg.quality", 30, 40, 3),
    ]:
        values = np.array([frame.params[name] for frame in plan.frames])
        assert low <= values.min() and values.max() <= high and step / 2 < np.abs(np.diff(values)).max() <= step
    assert len({frame.params["blur.angle"] for frame in plan.frames}) == 1


def test_time_moves_pick_frames_for_images_and_masks():
    clip = panning(3)
    pair = Pipeline([T.RandomReverse(p=1), T.MirrorTime(), T.RandomFlip()])(clip, masks={"red": clip[..., 0]})
    assert pair.plan.order == (2, 1, 0, 0, 1, 2) and np.array_equal(pair.extras["red"], pair.hr[..., 0])
    mirrored = Pipeline(T.MirrorTime())(clip, clip[:, ::2, ::2])
    assert np.array_equal(mirrored.lr, clip[[0, 1, 2, 2, 1, 0], ::2, ::2])
    reverse = Pipeline(T.RandomReverse(), seed=0)
    assert 70 < sum(reverse.plan(clip.shape, index=index).order[0] == 2 for index in range(200)) < 130
    assert np.array_equal(Pipeline([T.RandomReverse(), T.MirrorTime()])(clip[0]).hr, clip[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda clip: Pipeline([])(clip, clip[:2]), "same frames"),
        (lambda clip: Pipeline([])(clip, clip[0]), "same frames"),
        (lambda clip: Pipeline([])(clip[:0]), "1 to 10,000 frames"),
        (lambda clip: Pipeline([])(clip.transpose(0, 3, 1, 2)), "channels-first"),
        (lambda clip: Pipeline([])(clip, masks={"seg": clip[0, ..., 0]}), "with 3 frames"),
        (lambda clip: Pipeline(T.RandomResizedCrop(8, area=T.Drift((0.1, 1), 0.5)), 0)(clip, index=0), "one crop"),
        (lambda clip: Pipeline(T.VideoCodec(crf=T.Drift((1, 50), 40)), 0)(clip, index=0), "do not let crf"),
        (lambda clip: srdata.apply(Pipeline([]).plan(clip.shape), clip[0]), "was drawn for"),
        (lambda clip: srdata.apply(Pipeline([]).plan(clip.shape[1:]), clip), "was drawn for"),
        (lambda clip: T.GaussianBlur(T.Drift(1, 0.1)), "no room"),
        (lambda clip: T.VideoCodec(crf=20, bitrate=10**5), "only one"),
        (lambda clip: T.VideoCodec(["vp9", "h264"], crf=(20, 60)), "crf for h264 is 60"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(panning(3))


def test_the_stored_plan_is_still_drawn_and_read():
    plan = Pipeline(STORED_CHAIN, seed=1).plan((2, 16, 20, 3), index=2)
    assert Plan.from_json(STORED.read_bytes()) == plan
    without_codec = Pipeline(STORED_CHAIN[:-1], seed=1)(counted_image((2, 16, 20, 3), np.uint8), index=2)
    assert digest(without_codec) == "4d649d6cf68e9e86"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"order": [0, 1, 2, 0]}, "order is 2"),
        ({"order": [0]}, "plans is"),
        ({"x": 1}, "'x'"),
    ],
)
def test_a_changed_plan_is_checked(change, message):
    with pytest.raises(ValueError, match=message):
        Plan.from_json(json.dumps(json.loads(STORED.read_text()) | change))
