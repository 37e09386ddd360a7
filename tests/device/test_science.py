"""Volumes, bursts, raw data and no-data on a device, against the CPU."""

import numpy as np
import pytest
import torch

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._plan import ops
from srdata._plan.operation import OPS
from srdata.torch import _device, degrade
from tests.reference import textured_image
from tests.science.support import Counting, volume

PHOTO = textured_image((20, 24, 3))
STACK = volume((14, 10, 12, 2), np.uint8)
SCENE = np.where(np.add(*np.mgrid[:20, :24])[..., None] < 14, -9999, volume((20, 24, 2)) // 16).astype(np.int16)
LOST = np.where(np.arange(14)[:, None, None, None] % 7 < 3, np.nan, STACK / np.float32(255))
PATCH = [T.RandomCrop(8), T.RandomFlip()]
CODEC = T.VideoCodec("mpeg4")
# The items, the steps, and the pipeline's settings.
CASES = {
    "slices": ([STACK], [T.DownscaleFrames(2), T.RandomFrames(2), T.RandomCrop(4)], {}),
    "burst": ([PHOTO], [T.Burst(2, shift=9, rotation=9), T.Mosaic("GRBG"), *PATCH], {}),
    "raw pair": ([(PHOTO, volume((10, 12, 4), np.uint8))], [T.Mosaic("GRBG"), *PATCH], {}),
    "no-data": ([SCENE], [T.Downscale(2), T.CenterCrop(12)], {"nodata": -9999, "black_level": 0, "white_level": 4095}),
    "recipe": ([PHOTO], [recipes.burst(2, frames=3, shift=4), *PATCH], {}),
    "unprocessed": ([PHOTO], [T.Unprocess(), T.Gamma(), T.Burst(2, kernel="bilinear")], {}),
    "noise between": ([STACK], [T.GaussianNoise(), T.DownscaleFrames(2), T.GaussianNoise(), T.RandomReverse()], {}),
    "interlace": ([STACK], [T.Interlace(), T.RandomFrames(4), T.RandomReverse(), *PATCH], {}),
    "middle": ([STACK], [T.Downscale(2), T.RandomFrames(5), T.MiddleFrame(), *PATCH], {}),
    "one target": ([(volume((20, 24, 3), np.uint8), STACK)], [T.GaussianNoise(), *PATCH], {}),
    "thin and thick": ([(STACK, STACK[::2])], [T.RandomFrames(4), T.MirrorTime(), *PATCH], {}),
    "on a disk": ([Counting(STACK)], [T.Palette(4), T.DownscaleFrames(2), T.RandomFrames(4), *PATCH], {}),
    "codec": ([STACK[..., :1]], [CODEC, T.Downscale(2), T.RandomFrames(3), T.MirrorTime(), T.RandomReverse()], {}),
    "percentiles": ([SCENE], [T.Normalize(), T.GaussianBlur(1), T.GaussianNoise(), *PATCH], {"nodata": -9999}),
    "window": ([SCENE], [T.Downscale(2), T.Window(100, 3000), T.JPEG(100)], {}),
    "masked": ([np.ma.masked_less(PHOTO, 90), PHOTO], [T.UnsharpMask(), T.Downscale(2), *PATCH], {}),
    "lost slices": ([LOST], [T.DownscaleFrames(2), T.RandomFrames(4)], {}),
    "holes before the host": ([LOST[..., :1]], [T.Dither(method="jarvis"), T.Downscale(2)], {}),
}
CASE_OF = {ops.Accumulate: "slices", ops.Affine: "burst", ops.PackMosaic: "burst", ops.UnpackMosaic: "raw pair"}
CASE_OF |= dict.fromkeys((ops.MarkMissing, ops.Replace, ops.Where, ops.Divide), "no-data")
pytestmark = pytest.mark.filterwarnings("ignore:The step .* cannot run on the device")


def batch_of(name, **options):
    items, steps, settings = CASES[name]
    pipeline = Pipeline(steps, seed=0, **settings)
    loader = srdata.torch.loader(items, pipeline, 2, repeats=2, shuffle=False, num_workers=0, **options)
    return next(iter(loader))


def assert_alike(name, device, most, **options):
    on_device, on_cpu = batch_of(name, device=device, **options), batch_of(name, **options)
    assert on_device.keys() == on_cpu.keys()
    for key in on_cpu.keys() - {"index"}:
        assert on_device[key].device.type == device.type
        np.testing.assert_allclose(on_device[key].cpu(), on_cpu[key], rtol=0, atol=most)


@pytest.mark.parametrize("name", sorted(set(CASE_OF.values())))
def test_each_operation_agrees_with_the_cpu(name, device, monkeypatch):
    programs, execute = [], _device.execute
    monkeypatch.setattr(_device, "execute", lambda program, *rest: programs.append(program) or execute(program, *rest))
    # An interpolated value that lies within float32's error of a half may be rounded either way.
    most = {"burst": 1, "no-data": 1}.get(name, 0)
    assert_alike(name, device, most, dtype=torch.int16 if name == "no-data" else torch.uint8)
    assert {op for op in CASE_OF if CASE_OF[op] == name} <= {OPS[launch[0]] for launch in programs[0].launches}


@pytest.mark.parametrize("name", CASES)
def test_crossed_cases_agree_with_the_cpu(name, device):
    # One photon of the brightest noise is 1/83 of white.
    assert_alike(name, device, 0.013 if name == "recipe" else 1.001 / 255, fields=["valid"])


def test_crossed_fields_reach_the_device(device):
    assert_alike("thin and thick", device, 0, fields=["lr_up", "hr_plain"], dtype=torch.uint8)
    assert_alike("burst", device, 1.001 / 255, fields=["motion"])
    with pytest.raises(ValueError, match="a device cannot make of an LR with no-data"):
        batch_of("no-data", device=device, fields=["lr_up"])


@pytest.mark.parametrize("name", ["slices", "recipe", "interlace", "middle", "percentiles", "lost slices"])
def test_crossed_cases_are_degraded_where_they_lie(name, device):
    (image,), steps, settings = CASES[name]
    pipeline = Pipeline(steps, seed=0, **settings | ({"nodata": np.nan} if name == "lost slices" else {}))
    batch = degrade(
        pipeline, torch.from_numpy(np.stack([image] * 2)).movedim(-1, -3).to(device), indices=[0, 1], epoch=0
    )
    for role in ("hr", "lr"):
        np.testing.assert_allclose(
            batch[role].cpu(), batch_of(name)[role], atol=0.013 if name == "recipe" else 1.001 / 255
        )
