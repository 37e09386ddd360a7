import numpy as np
import pytest
import torch

from srdata.torch import filter2d
from tests.reference import convolve, noise_image


@pytest.mark.parametrize("border", ["mirror", "symmetric", "replicate"])
@pytest.mark.parametrize("size", [(14, 19), (2, 3), (1, 1)])
def test_each_image_gets_its_own_kernel(border, size, device):
    images, kernels = noise_image((3, *size, 2), np.float32), noise_image((3, 5, 7), np.float32, seed=1) / 17
    result = filter2d(torch.from_numpy(images).permute(0, 3, 1, 2).to(device), torch.from_numpy(kernels), border=border)
    expected = [convolve(image, kernel[::-1, ::-1], border) for image, kernel in zip(images, kernels, strict=True)]
    np.testing.assert_allclose(result.cpu().permute(0, 2, 3, 1), expected, rtol=0, atol=1e-6)


def test_expanded_and_strided_arguments_equal_their_copies(device):
    images = torch.rand(1, 3, 24, 12, device=device).expand(4, -1, -1, -1).transpose(2, 3)[..., ::2]
    kernel = torch.rand(1, 5, 1, device=device).expand(4, 5, 3).transpose(1, 2)
    expected = filter2d(images.contiguous(), kernel.contiguous())
    assert torch.equal(filter2d(images, kernel), expected)
    assert torch.equal(filter2d(images, kernel[0]), expected)


@pytest.mark.parametrize("sides", [(4, 4), (2, 5), (3, 6)])
def test_even_kernels_are_centred(sides, device):
    impulse = torch.zeros(1, 15, 15, device=device)
    impulse[0, 7, 7] = 1
    response = filter2d(impulse, np.ones(sides) / np.prod(sides))[0].cpu().numpy()
    np.testing.assert_allclose((np.indices((15, 15)) * response).sum(axis=(1, 2)), [7, 7], atol=1e-5)


def test_bytes_are_rounded_and_clipped(device):
    images = torch.tensor([[[1, 2, 200]]], dtype=torch.uint8, device=device)
    assert filter2d(images, [[1.5]]).tolist() == [[[2, 3, 255]]]


def test_int16_is_rounded_half_up_and_clipped_at_both_ends(device):
    images = torch.tensor([[[-30000, -3, -2, 1, 30000]]], dtype=torch.int16, device=device)
    assert filter2d(images, [[1.5]]).tolist() == [[[-32768, -4, -3, 2, 32767]]]


@pytest.mark.parametrize("kernel_shape", [(3, 3), (2, 2, 3)])
def test_both_arguments_are_differentiable(kernel_shape, device):
    images, kernel = (
        torch.rand(shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in [(2, 2, 5, 4), kernel_shape]
    )
    assert torch.autograd.gradcheck(filter2d, (images, kernel), fast_mode=True)


def test_autocast_changes_nothing(device):
    images, kernel = torch.rand(2, 3, 9, 9, device=device), torch.rand(3, 3, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        inside = filter2d(images, kernel)
    assert torch.equal(inside, filter2d(images, kernel))


def test_a_wrong_number_of_kernels_is_refused(device):
    with pytest.raises(ValueError, match=r"shape \(3, 5, 5\).*\(2, h, w\)"):
        filter2d(torch.rand(2, 1, 8, 8, device=device), torch.rand(3, 5, 5))
