import numpy as np
import pytest
import torch

import srdata
from srdata.torch import resize
from tests.reference import KERNELS, noise_image

LAYOUTS = {
    "planar": lambda images: images.contiguous(),
    "channels last": lambda images: images.contiguous(memory_format=torch.channels_last),
    "window": lambda images: torch.nn.functional.pad(images.contiguous(), (3, 2, 1, 4))[..., 1:-4, 3:-2],
    "transposed": lambda images: images.transpose(2, 3).contiguous().transpose(2, 3),
}


def both(images, device, layout="planar", *size, **options):
    batch = LAYOUTS[layout](torch.from_numpy(images).permute(0, 3, 1, 2).to(device))
    result = resize(batch, *size, **options)
    assert result.dtype == batch.dtype
    assert result.is_contiguous(
        memory_format=torch.channels_last if layout == "channels last" else torch.contiguous_format
    )
    return result.cpu().permute(0, 2, 3, 1).numpy(), np.stack(
        [srdata.resize(image, *size, **options) for image in images]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("factor", [1 / 2, 1 / 3, 1 / 4, 1 / 6, 3])
def test_bicubic_bytes_are_exact_at_whole_scales(factor, layout, device):
    shape = (2, 12, 20, 3) if factor > 1 else (2, 48, 156, 3)
    np.testing.assert_array_equal(*both(noise_image(shape), device, layout, factor=factor))


@pytest.mark.parametrize("like", ["matlab", "pillow", "opencv", "torch", "tensorflow", "tf1"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_integers_follow_each_convention(like, dtype, device):
    for size in [(13, 17), (40, 9), (29, 70)]:
        np.testing.assert_array_equal(*both(noise_image((1, 29, 41, 2), dtype), device, "planar", size, like=like))


@pytest.mark.parametrize("like", ["matlab", "pillow", "opencv"])
def test_int16_keeps_its_negative_values_and_clips_at_both_ends(like, device):
    images = np.random.default_rng(0).choice(np.array([-32768, -1001, -2, 0, 7, 32767], np.int16), (1, 12, 20, 2))
    for factor in (1 / 2, (2, 3)):
        result, expected = both(images, device, factor=factor, like=like)
        np.testing.assert_array_equal(result, expected)
    assert (result.min(), result.max()) == (-32768, 32767)


@pytest.mark.parametrize("kernel", KERNELS)
def test_floats_agree_for_every_kernel(kernel, device):
    images = noise_image((2, 23, 31, 3), np.float32)
    for size, layout in [((9, 50), "planar"), ((37, 11), "channels last"), ((1, 1), "planar")]:
        np.testing.assert_allclose(*both(images, device, layout, size, kernel=kernel), rtol=0, atol=1e-6)


def test_a_kernel_wider_than_any_tile_still_works(device):
    images = noise_image((1, 3, 1500, 3), np.float32)
    np.testing.assert_allclose(*both(images, device, "channels last", (2, 3)), rtol=0, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32(dtype, device, is_interpreted):
    images = torch.rand(1, 2, 40, 40, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    error = (resize(images, factor=1 / 4).float() - resize(images.float(), factor=1 / 4)).abs().max()
    # One rounding of a value below 1. The interpreter truncates where a card rounds.
    assert error <= torch.finfo(dtype).eps / (2 if is_interpreted else 4) + 1e-6


@pytest.mark.parametrize("factor", [4, 5, 16, 61, 64])
def test_corner_aligned_enlargement_and_its_gradient_agree_with_float64(factor, device):
    side = 256 if device.type == "cuda" else 5
    generator = torch.Generator(device).manual_seed(0)
    images = torch.rand(1, 1, side, side, generator=generator, device=device, requires_grad=True)
    upstream = torch.rand(1, 1, side * factor, side * factor, generator=generator, device=device)
    result = resize(images, factor=factor, kernel="bilinear", grid="corners")
    (gradient,) = torch.autograd.grad(result, images, upstream)

    exact = images.detach().double().requires_grad_()
    expected = torch.nn.functional.interpolate(exact, scale_factor=factor, mode="bilinear", align_corners=True)
    (expected_gradient,) = torch.autograd.grad(expected, exact, upstream.double())
    assert (result - expected).abs().max() < 5e-7
    assert ((gradient - expected_gradient) / expected_gradient).abs().max() < 5e-6


@pytest.mark.parametrize(
    "options", [{"size": (4, 11)}, {"factor": 0.3, "antialias": False}, {"size": (9, 3), "kernel": "nearest"}]
)
def test_gradients_are_the_transposed_weights(options, device):
    images = torch.rand(1, 2, 7, 9, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: resize(x, **options), images, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda x: resize(x, **options) ** 2, images, fast_mode=True)


def test_backward_stores_nothing_and_repeats_exactly(device):
    images = torch.rand(2, 3, 20, 20, device=device, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda packed: packed):
        result = resize(images, factor=2.5)
    upstream = torch.rand_like(result)
    first, second = (torch.autograd.grad(result, images, upstream, retain_graph=True)[0] for _ in range(2))
    assert not saved and torch.equal(first, second)


def test_autocast_changes_nothing(device):
    images = torch.rand(3, 30, 30, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        inside = resize(images, (11, 12))
    assert torch.equal(inside, resize(images, (11, 12))) and inside.shape == (3, 11, 12)


def test_expanded_and_empty_batches(device):
    image = torch.rand(1, 1, 16, 16, device=device)
    assert torch.equal(resize(image.expand(2, 3, -1, -1), factor=0.5), resize(image, factor=0.5).expand(2, 3, -1, -1))
    assert resize(image[:0], factor=0.5).shape == (0, 1, 8, 8)
