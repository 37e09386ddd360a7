"""A factor for each axis, and the orders of a shuffle, mean the same in every framework."""

import itertools

import cv2
import numpy as np
import pytest
import torch

import srdata
import srdata.tf
import srdata.torch
from tests.reference import noise_image

CHANNEL = {
    "torch": lambda c, y, x, tall, wide: (c * tall + y) * wide + x,
    "tensorflow": lambda c, y, x, tall, wide: (y * wide + x) * 3 + c,
    "phase_shift": lambda c, y, x, tall, wide: (c * wide + x) * tall + y,
}


def in_torch(name, image, *arguments, **options):
    result = getattr(srdata.torch, name)(torch.from_numpy(image).permute(2, 0, 1), *arguments, **options)
    return result.permute(1, 2, 0).numpy()


def in_tensorflow(name, image, *arguments, **options):
    return getattr(srdata.tf, name)(image, *arguments, **options).numpy()


@pytest.mark.parametrize("call", [in_torch, in_tensorflow])
@pytest.mark.parametrize("order", CHANNEL)
@pytest.mark.parametrize("scale", [1, 3, (2, 3), (2, 1)])
def test_a_shuffle_reads_the_channel_that_its_order_names(scale, order, call):
    tall, wide = np.broadcast_to(scale, 2)
    small = noise_image((4, 5, 3 * tall * wide), np.float32)
    large = np.empty((4 * tall, 5 * wide, 3), np.float32)
    for c, y, x in itertools.product(range(3), range(tall), range(wide)):
        large[y::tall, x::wide, c] = small[..., CHANNEL[order](c, y, x, tall, wide)]
    np.testing.assert_array_equal(call("pixel_shuffle", small, scale, order=order), large)
    np.testing.assert_array_equal(call("pixel_unshuffle", large, scale, order=order), small)


@pytest.mark.parametrize("factor", [(2, 3), [0.3, 1.7], np.array([1, 0.5])])
def test_a_factor_for_each_axis(factor):
    image, (down, across) = noise_image((23, 31, 3), np.float32), map(float, factor)
    batch = torch.from_numpy(image).permute(2, 0, 1)[None]
    theirs = {
        "opencv": cv2.resize(image, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC),
        "torch": torch.nn.functional.interpolate(batch, None, (down, across), "bicubic")[0].permute(1, 2, 0),
    }
    for like, expected in theirs.items():  # these compute positions in float32
        np.testing.assert_allclose(srdata.resize(image, factor=factor, like=like), expected, rtol=0, atol=1e-4)
    image = noise_image((23, 31, 3))
    for call in (in_torch, in_tensorflow):
        np.testing.assert_array_equal(call("resize", image, factor=factor), srdata.resize(image, factor=factor))


@pytest.mark.parametrize("call", [in_torch, in_tensorflow])
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("resize", {"factor": (1, 2, 3)}, r"factor is \(1, 2, 3\). Give one number, or two"),
        ("resize", {"factor": (2, 0)}, "factor is 0"),
        ("pixel_shuffle", {"scale": (2, 1.5)}, "scale is 1.5. Give a whole number"),
        ("pixel_shuffle", {"scale": (2, 3)}, "4 channels.*multiple of 6"),
        ("pixel_unshuffle", {"scale": (3, 2)}, r"4x6.*\(3, 2\)"),
    ],
)
def test_bad_pairs_are_named(name, options, message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call(name, np.zeros((4, 6, 4), np.float32), **options)
