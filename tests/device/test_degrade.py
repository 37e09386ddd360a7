"""The contract between the CPU and the batched backends."""

import numpy as np
import pytest
import torch

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata.torch import degrade
from tests.cases import STEPS, per_channel_steps
from tests.reference import noise_image, textured_image

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot run on the device")

EXACT = ("crop", "pad", "bicubic", "pillow", "jpeg", "webp", "bc1", "function")


def as_batch(images, device):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).to(device)


def differences(pipeline, images, device):
    """For each sample and role, the absolute difference from the CPU's result, in the images' own units."""
    batch = as_batch(images, device)
    before = batch.cpu().clone()
    result = degrade(pipeline, batch, indices=range(5, 5 + len(images)), epoch=2, dtype=batch.dtype)
    np.testing.assert_array_equal(batch.cpu(), before)
    assert result["index"].tolist() == list(range(5, 5 + len(images)))
    for number, image in enumerate(images):
        pair = pipeline(image, index=5 + number, epoch=2)
        for role in ("hr", "lr"):
            got, expected = result[role][number], getattr(pair, role)
            assert got.device.type == device.type and got.shape == np.moveaxis(expected, 2, 0).shape
            yield role, np.abs(got.cpu().permute(1, 2, 0).numpy().astype(np.float64) - expected)


@pytest.mark.parametrize("name", STEPS)
def test_each_step_agrees_with_the_cpu_on_bytes(name, device):
    images = [textured_image((37, 43, 3), seed=seed) for seed in range(4)]
    for _, difference in differences(Pipeline(STEPS[name], seed=1), images, device):
        assert difference.max() <= (0 if name.startswith(EXACT) else 1)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(("channels", "dtype"), [(1, np.float32), (4, np.uint16)])
def test_each_step_agrees_for_other_channels_and_depths(name, channels, dtype, device):
    images = [textured_image((34, 33, channels), dtype, seed) for seed in range(2)]
    for _, difference in differences(Pipeline(STEPS[name], seed=2), images, device):
        assert difference.max() <= (1 if dtype == np.uint16 else 1e-5)


@pytest.mark.parametrize("name", per_channel_steps(1))
@pytest.mark.parametrize("alpha", [None, "premultiply"])
def test_each_step_agrees_per_channel(name, alpha, device):
    images = [textured_image((9, 14, 5), np.float32, seed) for seed in range(3)]
    steps = [T.RandomFlip(), *per_channel_steps(4 if alpha else 5)[name], T.RandomCrop(7)]
    for _, difference in differences(Pipeline(steps, seed=3, alpha=alpha), images, device):
        assert difference.max() <= 1e-5


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 4), (7, 5), (8, 16), (17, 18), (33, 15)])
@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_libjpegs_at_awkward_sizes(size, channels, device):
    pipeline = Pipeline([T.JPEG(T.Choice(1, 30, 75, 100), subsampling=["4:2:0", "4:2:2", "4:4:4"])], seed=0)
    images = [noise_image((*size, channels), seed=seed) for seed in range(6)]
    assert not any(difference.any() for _, difference in differences(pipeline, images, device))


@pytest.mark.parametrize("recipe", [recipes.realesrgan, recipes.bsrgan, recipes.bsrgan_plus])
def test_whole_recipes_reach_45_db(recipe, device, is_interpreted):
    side, count = (32, 3) if is_interpreted else (96, 12)
    pipeline = Pipeline([T.RandomCrop(side), recipe(4), T.RandomCrop(side // 2), T.RandomFlip()], seed=3)
    images = [textured_image((side + 9, side + 20, 3), seed=seed) for seed in range(count)]
    errors = [np.mean(difference**2) for role, difference in differences(pipeline, images, device) if role == "lr"]
    assert np.median(errors) <= 255**2 / 10**4.5
    assert max(errors) <= 255**2 / 10**3.5  # JPEG can magnify a last bit: one sample here is at 37 dB


def test_floats_come_out_as_the_adapters_give_them(device):
    image = textured_image((32, 40, 3), np.uint16) >> 4
    pipeline = Pipeline([T.Downscale(2)], white_level=4095)
    result = degrade(pipeline, as_batch([image], device))
    assert result["lr"].is_contiguous()
    np.testing.assert_array_equal(result["lr"][0].cpu().permute(1, 2, 0), pipeline(image).lr / np.float32(4095))


def test_autocast_and_tf32_change_nothing(device):
    pipeline = Pipeline([T.SincBlur(size=7), T.Downscale(2), T.PoissonNoise(), T.JPEG()], seed=0)
    batch = as_batch([textured_image((24, 24, 3), np.float32)] * 2, device)
    expected = degrade(pipeline, batch, indices=[0, 1], epoch=0)["lr"]
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device.type, torch.bfloat16):
            result = degrade(pipeline, batch, indices=[0, 1], epoch=0)["lr"]
    finally:
        torch.set_float32_matmul_precision("highest")
    assert result.dtype == torch.float32 and torch.equal(result, expected)


def test_bad_batches_are_explained(device):
    pipeline = Pipeline([T.GaussianNoise()], seed=0)
    images = torch.rand(2, 3, 20, 20, device=device)
    with pytest.raises(srdata.ImageError, match="white_level=255"):
        degrade(pipeline, images * 255, indices=[0, 1], epoch=0)
    with pytest.raises(ValueError, match="2 images and indices has 3"):
        degrade(pipeline, images, indices=[0, 1, 2], epoch=0)
    with pytest.raises(ValueError, match="Pass indices="):
        degrade(pipeline, images)
    with pytest.raises(ValueError, match=r"every epoch would draw the same\. Pass epoch="):
        degrade(pipeline, images, indices=[0, 1])
    with pytest.raises(srdata.ImageError, match="movedim"):
        degrade(pipeline, images.permute(0, 2, 3, 1), indices=[0, 1], epoch=0)
    with pytest.raises(srdata.ImageError, match="dtype=uint8"):
        degrade(pipeline, images, indices=[0, 1], epoch=0, dtype=torch.uint8)


def test_a_step_on_the_cpu_is_announced_once(device, recwarn):
    pipeline = Pipeline([T.Apply(np.sort, name=f"announced {device} {id(recwarn)}")])
    for _ in range(2):
        degrade(pipeline, torch.rand(3, 1, 8, 8, device=device))
    assert sum("runs on the CPU" in str(warning.message) for warning in recwarn) == 1


@pytest.mark.parametrize("name", ["bicubic x3", "pillow x1.5", "gaussian blur", "sharpen", "jpeg 4:2:0", "bit depth"])
def test_alpha_and_black_agree_with_the_cpu(name, device):
    images = [textured_image((24, 30, 4), seed=seed) for seed in range(2)]
    for image in images:
        image[..., 3] = np.where(image[..., 3] < 100, 0, image[..., 3])
    for _, difference in differences(Pipeline(STEPS[name], seed=1, alpha="premultiply"), images, device):
        assert difference.max() <= 1
    scans = [image[..., :1].astype(np.int16) * 16 - 1024 for image in images]
    for _, difference in differences(Pipeline(STEPS[name], seed=1, black_level=-1024, white_level=3071), scans, device):
        assert difference.max() <= 1
