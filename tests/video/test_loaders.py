"""Clips through the three loaders, and on a device."""

import numpy as np
import pytest

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from tests.programs import program_for
from tests.video.footage import panning, pyav, write_frames, write_video

STEPS = [T.RandomCrop(24), T.RandomFlip(), T.RandomReverse(), T.UnsharpMask(on="both"), recipes.dn(2)]
PIPELINE, CLIPS = Pipeline(STEPS, seed=0), [panning(3, 32, 40, seed=seed) for seed in range(4)]


def assert_equal(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected)


def test_numpy_batches_are_the_pipelines_clips(tmp_path):
    write_frames(tmp_path / "a", panning(6, 32, 40))
    clips, fields = srdata.open_clips(tmp_path, frames=3), ["name", "lr_up", "hr_plain", "params", "plan"]
    for batch in srdata.batches(clips, PIPELINE, 2, dtype=np.uint8, fields=fields):
        for row, index in enumerate(batch["index"]):
            pair = PIPELINE(clips[index], index=index)
            assert_equal(batch["hr"][row], pair.hr), assert_equal(batch["lr"][row], pair.lr)
            assert_equal(batch["lr_up"][row, 2], srdata.resize(pair.lr[2], factor=2))
            assert_equal(batch["hr_plain"][row], Pipeline(STEPS[:3], seed=0)(clips[index], index=index).hr)
            assert (batch["name"][row], batch["plan"][row]) == (clips.name(index), pair.plan)


def test_patches_small_clips_and_lengths_that_differ():
    options = {"patches": 2, "skip_flat": 1, "small": "skip"}
    loader = srdata.batches([*CLIPS, panning(3, 16, 40)], PIPELINE, 4, **options)
    assert [batch["lr"].shape for batch in loader] == [(4, 3, 12, 12, 3)] * 2
    with pytest.raises(srdata.ImageError, match="cannot share a batch"):
        srdata.batches(CLIPS, Pipeline(T.MirrorTime(p=0.5)), 2)


def test_forked_workers_read_a_video_that_their_parent_has_open(tmp_path):
    from srdata.torch import loader

    clips = srdata.open_clips(write_video(tmp_path / "a.mp4", panning(12, 32, 40)), frames=3)
    expected = list(srdata.batches(clips, PIPELINE, 2, num_workers=0))
    for batch, other in zip(loader(clips, PIPELINE, 2, num_workers=2), expected, strict=True):
        assert_equal(batch["lr"].movedim(2, 4), other["lr"])


@pytest.mark.parametrize(("check", "length"), [(True, 3), (False, None)])
def test_tensorflow(check, length):
    from srdata.tf import dataset

    made = dataset(CLIPS, PIPELINE, 2, check=check, rank=0, world_size=1)
    assert made.element_spec[0].shape.as_list() == [2, length, 12, 12, 3]
    for (lr, _), expected in zip(made, srdata.batches(CLIPS, PIPELINE, 2), strict=True):
        assert_equal(lr, expected["lr"])


@pytest.mark.filterwarnings("ignore:.*cannot run on the device")
@pytest.mark.parametrize(
    "steps",
    [
        [recipes.bicubic(2), T.RandomCrop(16), T.RandomReverse(), T.MirrorTime()],
        [T.RandomCrop(16), T.JPEG(T.Drift((30, 90), 10)), T.SaltAndPepper(), T.Downscale(2)],
        [T.ScaledCrop(8, T.Choice(1, 2, 4))],
        [T.RandomCrop(16), T.WebP(p=0.5), T.Downscale(2)],
        [T.RandomCrop(16), T.MirrorTime(), T.GaussianNoise(), T.VideoCodec(), T.Downscale(2)],
    ],
    ids=["one plan", "a plan a frame", "ragged", "host step", "codec"],
)
def test_the_device_path_equals_the_cpu(steps, monkeypatch):
    import torch

    from srdata.torch import degrade, loader

    if any(isinstance(step, T.VideoCodec) for step in steps):
        pyav()
    pipeline, options = Pipeline(steps, seed=0), {"dtype": torch.uint8, "shuffle": False, "fields": ["lr_up"]}
    (expected,) = loader(CLIPS, pipeline, 4, **options)
    monkeypatch.setenv("SRDATA_TORCH_BACKEND", "plain")
    (loaded,) = loader(CLIPS, pipeline, 4, device="cpu", **options)
    degraded = degrade(
        pipeline, torch.from_numpy(np.stack(CLIPS)).movedim(4, 2), indices=range(4), epoch=0, dtype=torch.uint8
    )
    for batch in (loaded, degraded):
        for name in batch:
            assert all(map(torch.equal, batch[name], expected[name])), name


def test_frames_share_their_tables_on_a_device():
    def table_sizes(clip):
        plan = Pipeline([T.Downscale(2), T.JPEG(50), T.GaussianNoise()]).plan(clip.shape)
        tables = program_for([plan]).tables
        return tables.integers.size, tables.doubles.size

    assert table_sizes(panning(5)) == table_sizes(panning(1))
