"""The first axis of clips and volumes."""

import json

import numpy as np
import pytest

import srdata
from srdata import AlignmentError, ImageError, Pipeline
from srdata import transforms as T
from tests.science.support import Counting, assert_replays, first_batch, made, values_of, volume, window_of

STACK = volume((37, 20, 24, 2))


def numbered(length, size=(8, 8)):
    return np.broadcast_to(np.arange(length, dtype=np.float32)[:, None, None, None], (length, *size, 1))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("scale", "options"),
    [(4, {}), (3, {"kernel": "lanczos3"}), (1.5, {}), (2, {"border": "wrap"}), (4, {"kernel": "fourier"})],
)
def test_frames_shrink_as_a_height_does(dtype, scale, options):
    stack = volume((37, 5, 6, 1), dtype)
    pair = made([T.DownscaleFrames(scale, **options)], stack)
    assert np.array_equal(pair.hr, stack[:36]) and pair.lr.dtype == dtype
    expected = srdata.resize(stack[:36].reshape(36, -1), (round(36 / scale), 30), **options).reshape(pair.lr.shape)
    np.testing.assert_allclose(pair.lr, expected, rtol=0, atol=1e-6)


def test_a_box_averages_the_frames_that_a_new_one_covers():
    clip = volume((12, 6, 6, 3), np.float32)
    pair = made([T.DownscaleFrames(4, kernel="box")], clip)
    np.testing.assert_allclose(pair.lr, clip.reshape(3, 4, 6, 6, 3).mean(axis=1), atol=1e-6)
    assert pair.plan.weights[1] == dict.fromkeys(range(4, 8), 0.25)


@pytest.mark.parametrize("index", range(6))
def test_the_frames_of_both_sides_cover_the_same_times(index):
    steps = [T.DownscaleFrames(4, kernel="box"), T.RandomFrames(8), T.RandomReverse(), T.MirrorTime()]
    pair = made(steps, numbered(30), index=index)
    assert pair.hr[:, 0, 0, 0].tolist() == list(pair.plan.order) and len(pair.hr) == 16
    np.testing.assert_array_equal(pair.lr[:, 0, 0, 0], np.reshape(pair.plan.order, (4, 4)).mean(axis=1))


@pytest.mark.parametrize(
    "steps",
    [
        [T.GaussianNoise(9), T.DownscaleFrames(4), T.Downscale(2), T.PoissonNoise()],
        [T.GaussianBlur(T.Drift((0.5, 2), 0.3)), T.Downscale(2), T.DownscaleFrames(2), T.JPEG()],
        [T.DownscaleFrames(2, kernel="box"), T.Interlace(), T.GaussianNoise(5)],
        [T.Downscale(2), T.GaussianNoise(5), T.VideoCodec("mpeg4")],
    ],
    ids=["noise", "drift", "interlace", "codec"],
)
def test_a_patch_in_depth_is_a_crop_of_the_whole(steps):
    for index in range(4):
        whole = made(steps, STACK, index=index)
        patch = made([*steps, T.RandomFrames(8), T.RandomCrop(12)], STACK, index=index)
        for side in ("hr", "lr"):
            frames = values_of(patch.plan, "frame_window", side)
            window = slice(frames["first"], frames["first"] + frames["count"]), *window_of(patch.plan, side)
            np.testing.assert_array_equal(getattr(patch, side), getattr(whole, side)[window])
    assert_replays(patch, STACK)


def test_noise_is_averaged_only_if_it_comes_before_the_frames_are():
    flat, noise, shrink = (
        np.full((16, 32, 32, 1), 0.5, np.float32),
        T.GaussianNoise(10),
        T.DownscaleFrames(4, kernel="box"),
    )
    before, after = (255 * made(steps, flat).lr.std() for steps in ([noise, shrink], [shrink, noise]))
    assert before == pytest.approx(5, rel=0.05) and after == pytest.approx(10, rel=0.05)


def test_every_position_in_depth_is_drawn():
    pipeline = Pipeline([T.DownscaleFrames(2), T.RandomFrames(4)], seed=0)
    assert {pipeline.plan((11, 4, 4, 1), index=index).order[0] for index in range(60)} == {0, 2, 4, 6}


def test_a_volume_on_a_disk_is_read_once_under_the_window():
    stack, labels = Counting(volume((200, 64, 64, 1))), Counting(volume((200, 64, 64), np.uint8))
    steps = [T.RandomFlip(), T.DownscaleFrames(4), T.RandomFrames(16), T.RandomCrop(8)]
    pair = made(steps, stack, masks={"seg": labels}, index=2)
    assert stack.reads == [(28, 8, 8, 1)] and labels.reads == [(16, 8, 8)]
    same = made(steps, stack.array, masks={"seg": labels.array}, index=2)
    assert np.array_equal(pair.lr, same.lr) and np.array_equal(pair.extras["seg"], same.extras["seg"])


def test_a_volume_may_lie_in_memory_in_any_order():
    steps = [T.DownscaleFrames(2), T.RandomCrop(8)]
    for view in (STACK[::-1], STACK[:, :, ::-2], np.asfortranarray(STACK), STACK.astype(">u2")):
        np.testing.assert_array_equal(made(steps, view).lr, made(steps, np.array(view, np.uint16, order="C")).lr)


@pytest.mark.parametrize("index", range(4))
def test_a_ready_made_pair_may_differ_in_depth(index):
    hr = volume((24, 16, 16, 1), np.float32)
    lr = hr.reshape(8, 3, 8, 2, 8, 2, 1).mean(axis=(1, 3, 5))
    steps = [T.RandomFrames(6), T.RandomCrop(8), T.RandomFlip(), T.RandomReverse()]
    pair = made(steps, hr, lr, index=index, masks={"fine": hr[..., 0], "coarse": lr})
    np.testing.assert_allclose(pair.lr, pair.hr.reshape(2, 3, 4, 2, 4, 2, 1).mean(axis=(1, 3, 5)), atol=1e-6)
    assert np.array_equal(pair.extras["fine"], pair.hr[..., 0]) and np.array_equal(pair.extras["coarse"], pair.lr)
    assert_replays(pair, hr, lr)


def test_the_middle_frame_is_the_target_of_the_clip():
    clip = volume((11, 16, 16, 3), np.uint8)
    steps = [T.Downscale(2), T.RandomFrames(5), T.RandomCrop(8), T.RandomFlip(), T.RandomReverse()]
    for index in range(4):
        every = made(steps, clip, index=index)
        pair = made([*steps, T.MiddleFrame()], clip, index=index, masks={"red": clip[..., 0]})
        assert np.array_equal(pair.hr, every.hr[2]) and np.array_equal(pair.lr, every.lr)
        assert np.array_equal(pair.extras["red"], pair.hr[..., 0])
    assert_replays(pair, clip)


def test_a_ready_made_pair_may_have_one_target():
    lr = volume((7, 8, 8, 3), np.uint8)
    hr = lr[3].repeat(4, 0).repeat(4, 1)
    steps = [T.RandomCrop(16), T.RandomFlip(), T.RandomReverse(), T.MiddleFrame()]
    batch = first_batch([(hr, lr)], steps, 6, repeats=6)
    assert batch["lr"].shape == (6, 7, 4, 4, 3)
    np.testing.assert_array_equal(batch["hr"][:, ::4, ::4], batch["lr"][:, 3])


@pytest.mark.parametrize("first", ["top", "bottom"])
def test_fields_keep_their_order_through_crops_flips_and_reversal(first):
    clip = volume((9, 20, 20, 3), np.uint8)
    steps = [T.Interlace(first), T.RandomFrames(4), T.RandomCrop(9), T.RandomFlip(), T.RandomReverse()]
    early = int(first == "bottom")
    for index in range(16):
        pair = made(steps, clip, index=index)
        assert np.array_equal(pair.lr[:, early::2], pair.hr[::2, early::2])
        assert np.array_equal(pair.lr[:, 1 - early :: 2], pair.hr[1::2, 1 - early :: 2])
    assert_replays(pair, clip)


def test_short_clips_are_refused_skipped_or_padded(caplog):
    clips, steps = [numbered(3), numbered(9)], [T.RandomFrames(7)]
    with pytest.raises(ImageError, match="needs 7 frames, but the clip has 3"):
        first_batch(clips, steps)
    assert first_batch(clips, steps, small="skip")["hr"].max() >= 6
    assert first_batch(clips, steps, small="pad")["hr"][0, :, 0, 0, 0].tolist() == [0, 1, 2, 2, 1, 0, 0]
    assert "leaves out 1" in caplog.text and "pads 1" in caplog.text


def test_lr_up_has_the_frames_of_hr():
    batch = first_batch([STACK], [T.DownscaleFrames(4), T.RandomFrames(16)], fields=["lr_up"], dtype=np.uint16)
    expected = srdata.resize(batch["lr"][0].reshape(4, -1), (16, 20 * 24 * 2))
    np.testing.assert_array_equal(batch["lr_up"][0].reshape(16, -1), expected)


def test_hidden_colour_stays_hidden_across_frames():
    clip = np.zeros((8, 4, 4, 4), np.uint8)
    clip[::2], clip[1::2, ..., :3] = (200, 100, 50, 255), 255
    assert (made([T.DownscaleFrames(2, kernel="box")], clip, alpha="premultiply").lr == (200, 100, 50, 128)).all()


def test_labels_of_the_first_axis_reach_a_batch():
    steps = [T.DownscaleFrames(2, label="z"), T.RandomFrames(4, label="crop"), T.RandomReverse(label="back")]
    batch = first_batch([numbered(20)], steps, 8, repeats=8, fields=["params"])
    frames = batch["hr"][:, :, 0, 0, 0]
    assert np.array_equal(batch["params"]["crop.first"], frames.min(axis=1))
    assert np.array_equal(batch["params"]["back.applied"], frames[:, 0] > frames[:, 1])


@pytest.mark.parametrize(
    ("steps", "shapes", "error", "words"),
    [
        ([T.DownscaleFrames(2)], [(8, 8, 3)], ValueError, "needs a clip or a volume"),
        ([T.DownscaleFrames(4), T.RandomFrames(6)], [(16, 8, 8, 1)], AlignmentError, "Use 4 or 8"),
        ([T.RandomFrames(6), T.DownscaleFrames(4)], [(16, 8, 8, 1)], AlignmentError, "Use 4 or 8"),
        ([T.DownscaleFrames(2, kernel="nearest")], [(8, 8, 8, 1)], AlignmentError, r"0\.5 frames.*allow_shift=0\.5"),
        ([T.Rescale(0.5), T.Interlace(), T.Downscale(2)], [(4, 8, 8, 1)], AlignmentError, "Put Downscale between"),
        ([T.MiddleFrame()], [(6, 8, 8, 1)], AlignmentError, "none is in the middle"),
        ([T.MiddleFrame(), T.RandomFrames(3)], [(5, 8, 8, 1)], ValueError, "one image by then"),
        ([T.VideoCodec(), T.Interlace()], [(4, 16, 16, 3)], ValueError, "Put the codec after it"),
        ([T.Interlace(), T.MirrorTime()], [(4, 8, 8, 3)], ValueError, "before Interlace"),
        ([T.DownscaleFrames(2)], [(8, 8, 8, 1), (4, 8, 8, 1)], ValueError, "has fewer already"),
        ([], [(8, 8, 8, 1), (3, 8, 8, 1)], AlignmentError, "whole number"),
        ([T.RandomReverse(p=1)], [(8, 8, 1), (4, 8, 8, 1)], AlignmentError, "not the middle one"),
        (
            [T.MiddleFrame(), T.Brightness(T.Drift((0.5, 1), 0.1), on="both")],
            [(5, 8, 8, 1)],
            AlignmentError,
            "drifts on HR too",
        ),
    ],
)
def test_what_cannot_be_aligned_is_refused_by_name(steps, shapes, error, words):
    with pytest.raises(error, match=words):
        made(steps, *(np.zeros(shape, np.uint8) for shape in shapes))


def test_a_shift_along_the_frames_can_be_allowed():
    pair = made([T.DownscaleFrames(2, kernel="nearest")], numbered(8), allow_shift=0.5)
    assert pair.lr[:, 0, 0, 0].tolist() == [1, 3, 5, 7]


def test_a_stored_plan_whose_sides_show_other_frames_is_refused():
    document = json.loads(
        Pipeline([T.DownscaleFrames(2), T.RandomFrames(4)], seed=0).plan((40, 4, 4, 1), index=0).to_json()
    )
    window = next(
        step for step in document["plans"][0]["steps"] if (step["step"], step["on"]) == ("frame_window", "lr")
    )
    window["first"] += -1 if window["first"] else 1
    with pytest.raises(AlignmentError, match="2 frames of HR"):
        srdata.Plan.from_json(json.dumps(document))
