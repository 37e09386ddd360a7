import numpy as np
import pytest
import torch

import srdata.torch
from srdata import ImageError, metrics
from tests.reference import noise_image, textured_image


def batches(dtype, channels):
    clean = np.stack([textured_image((37, 45, channels), dtype, seed) for seed in range(3)])
    return clean, (0.9 * clean + 0.1 * noise_image((37, 45, channels), dtype)).astype(dtype)


def tensor(images, device):
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2)


@pytest.mark.parametrize("name", ["psnr", "ssim"])
@pytest.mark.parametrize("options", [{}, {"y": True, "shave": 4}, {"y": True, "round_y": False}], ids=str)
@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.uint8, 1), (np.uint16, 4), (np.float32, 3)])
def test_scores_equal_those_of_numpy(name, options, dtype, channels, device):
    a, b = batches(dtype, channels)
    with torch.autocast(device.type):
        scores = getattr(srdata.torch, name)(tensor(a, device), tensor(b, device), **options)
    assert scores.device.type == device.type
    expected = [getattr(metrics, name)(*pair, **options) for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(scores.cpu(), expected, rtol=1e-11)  # both sum in float64, in another order


def test_levels_equal_images_and_gradients(device):
    a, b = (images.astype(np.int16) * 16 - 1024 for images in batches(np.uint8, 3))
    levels = {"black_level": -1024, "white_level": 3071, "y": True}
    score = srdata.torch.psnr(tensor(a, device), tensor(b, device), **levels)[0]
    assert score.item() == pytest.approx(metrics.psnr(a[0], b[0], **levels), rel=1e-11)
    assert srdata.torch.psnr(tensor(a, device), tensor(a, device), **levels).isinf().all()
    x, target = torch.rand(2, 1, 1, 12, 12, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).to(device)
    assert torch.autograd.gradcheck(lambda x: srdata.torch.ssim(x, target), x.requires_grad_())


def test_what_cannot_be_scored_is_refused():
    floats = torch.full((2, 3, 12, 12), 200.0)
    for a, b, options, message in (
        (floats, floats.byte(), {}, "the same shape and depth"),
        (floats, floats[:1], {}, "the same shape and depth"),
        (floats, floats, {}, "white_level"),
        (floats / 255, floats / 255, {"shave": 1}, "shave less"),
    ):
        with pytest.raises(ImageError, match=message):
            srdata.torch.ssim(a, b, **options)


@pytest.mark.parametrize("name", ["psnr", "ssim"])
def test_ranges_and_alpha_are_settled_on_every_device(name, device):
    score = getattr(srdata.torch, name)
    a, b = (tensor(images, device) for images in batches(np.float32, 3))
    with pytest.raises(ImageError, match="value_range"):
        score(2 * a - 1, 2 * b - 1)
    with pytest.raises(ImageError, match="one range"):
        score(a, 255 * b)
    with pytest.raises(ImageError, match="4095"):
        score(*(tensor(images.astype(np.uint16) * 16, device) for images in batches(np.uint8, 3)))
    torch.testing.assert_close(score(2 * a - 1, 2 * b - 1, value_range=(-1, 1)), score(a, b), rtol=1e-6, atol=0)
    opaque = torch.ones_like(a[:, :1])
    torch.testing.assert_close(score(torch.cat([a, opaque], 1), torch.cat([b, opaque], 1)), score(a, b))


def test_batches_of_clips(device):
    a, b = (tensor(images, device) for images in batches(np.uint8, 3))
    clips, results = torch.stack([a, a.flip(0)]), torch.stack([b, b])
    for score in (srdata.torch.psnr, srdata.torch.ssim):
        expected = torch.stack(
            [score(clip, result, y=True).mean() for clip, result in zip(clips, results, strict=True)]
        )
        torch.testing.assert_close(score(clips, results, y=True), expected)
    assert torch.equal(srdata.torch.resize(clips, factor=0.5)[1], srdata.torch.resize(clips[1], factor=0.5))
