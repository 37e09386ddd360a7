"""VideoCodec, and the recipe that uses it."""

import sys

import numpy as np
import pytest

import srdata
from srdata import Pipeline, Plan, recipes
from srdata import transforms as T
from srdata._cpu import video
from tests.core.test_alignment import shift_field, without_noise_and_codecs
from tests.reference import ramps
from tests.video.footage import panning, pyav, shifts, smooth_colours

av = pyav()
CODECS = ["h264", "h265", "vp9", "av1", "mpeg2", "mpeg4"]


@pytest.mark.parametrize("codec", CODECS)
def test_nothing_moves_or_darkens(codec, capfd):
    clip = np.stack([smooth_colours(95, 97, at) for at in range(4)]).round().astype(np.uint8)
    lr = Pipeline(T.VideoCodec(codec, crf=8))(clip).lr
    assert np.abs(shifts(clip, lr)).max() < 0.05  # left siting would give 0.5
    assert (
        abs(((lr - clip.astype(float)) @ [0.299, 0.587, 0.114]).mean()) < 0.15
    )  # the default conversion would give 1.1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("codec", CODECS)
def test_the_rate_sets_the_loss(codec):
    clip = panning(8, 64, 96)
    for good, bad in [({"crf": 15}, {"crf": 45}), ({"bitrate": 2e6}, {"bitrate": 2e4})]:
        errors = [
            np.abs(Pipeline(T.VideoCodec(codec, **rate))(clip).lr - clip.astype(float)).mean() for rate in (good, bad)
        ]
        assert errors[0] < errors[1]


@pytest.mark.parametrize("codec", CODECS)
def test_any_size_depth_and_channels_repeat(codec):
    pipeline = Pipeline(T.VideoCodec(codec, crf=20))
    for image in [
        panning(3, 128, 48),
        panning(2, 64, 64, np.uint16),
        panning(1, 1, 1)[0],
        panning(1, 33, 5, np.float32)[0, ..., 0],
        np.concatenate([panning(2, 7, 9)] * 2, 3)[..., :4],
    ]:
        first, again = pipeline(image).lr, pipeline(image).lr
        assert (first.shape, first.dtype) == (image.shape, image.dtype) and np.array_equal(first, again)
        assert np.abs(first - image.astype(float)).mean() < 0.1 * (1 if image.dtype.kind == "f" else image.max())


def test_libx265_never_sees_a_narrow_frame(monkeypatch):
    encoder, sizes = video._encoder, []
    monkeypatch.setattr(video, "_encoder", lambda *given: sizes.append(given[2:]) or encoder(*given))
    Pipeline(T.VideoCodec("h265"))(panning(1, 128, 48))
    assert sizes == [(128, 136)]


def test_frames_are_coded_together_and_a_still_is_a_clip_of_one():
    clip, pipeline = panning(4), Pipeline([T.GaussianNoise(5), T.VideoCodec(crf=30), T.Downscale(2)], seed=0)
    pair = pipeline(clip, index=0)
    assert not np.array_equal(pair.lr[2], srdata.apply(pair.plan.frames[2], clip[2]).lr)
    assert np.array_equal(pipeline(clip[:1], index=0).lr[0], pipeline(clip[0], index=0).lr)


def test_alpha_is_spared():
    clip = np.concatenate([panning(3), panning(3, seed=1)[..., :1]], 3)
    assert np.array_equal(Pipeline(T.VideoCodec(), alpha="premultiply")(clip).lr[..., 3], clip[..., 3])


def test_without_pyav_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ModuleNotFoundError, match=r"srdata\[video\]"):
        Pipeline(T.VideoCodec())(panning(2))


@pytest.mark.parametrize("index", range(6))
def test_the_recipe_replays_and_its_patch_is_a_crop(index):
    clip, recipe = panning(4, 64, 80, [np.uint8, np.uint16, np.float32][index % 3]), recipes.realbasicvsr(4)
    whole, patch = (Pipeline([recipe, *end], seed=4)(clip, index=index) for end in ([], [T.CenterCrop(32)]))
    assert np.array_equal(patch.lr, whole.lr[:, 4:12, 6:14]) and np.array_equal(patch.hr, whole.hr[:, 16:48, 24:56])
    assert np.array_equal(srdata.apply(Plan.from_json(whole.plan.to_json()), clip).lr, whole.lr)
    assert np.array_equal(whole.hr[3], Pipeline(recipe, seed=4)(clip[3], index=index).hr)


def test_every_frame_of_the_recipe_is_aligned_while_its_sizes_drift():
    pipeline, image, sizes = Pipeline(recipes.realbasicvsr(4), seed=0), ramps(200, 200), set()
    for index in range(15):
        plan = pipeline.plan((4, *image.shape), image.dtype, index=index)
        sizes.add(len({frame.params["resize1.height"] for frame in plan.frames}))
        pair = srdata.apply(without_noise_and_codecs(plan.frames[3]), image)
        assert np.abs(shift_field(pair)[10:-10, 10:-10].mean(axis=(0, 1))).max() < 0.02
    assert max(sizes) > 1
