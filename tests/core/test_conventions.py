"""`like=` against the installed libraries."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
import torch
from PIL import Image

from srdata import resize
from tests.reference import noise_image

_RNG = np.random.default_rng(0)
SIZES = [
    *[((96, 96), (48, 24)), ((96, 100), (64, 37)), ((97, 50), (24, 49)), ((24, 32), (97, 48)), ((37, 24), (100, 72))],
    *[((200, 40), (50, 10)), ((31, 31), (31, 9)), ((30, 30), (1, 2))],
    *[(tuple(sizes[:2]), tuple(sizes[2:])) for sizes in _RNG.integers(2, 70, (25, 4)).tolist()],
]


def assert_reproduces(library, sizes=SIZES, **options):
    for size_in, size in sizes:
        image = noise_image((*size_in, 3), np.float32)
        expected = library(image, size)
        np.testing.assert_allclose(
            resize(image, size, **options), expected, rtol=0, atol=1e-4, err_msg=f"{size_in} {size}"
        )


@pytest.mark.parametrize("kernel", ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos3"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_pillow_bit_for_bit(kernel, channels):
    resample = Image.Resampling[kernel.rstrip("3").upper()]
    for size_in, size in [*SIZES, ((900, 700), (333, 3)), ((120, 130), (401, 517))]:
        image = noise_image(size_in + channels)
        expected = Image.fromarray(image).resize(size[::-1], resample)
        np.testing.assert_array_equal(resize(image, size, kernel=kernel, like="pillow"), expected, f"{size_in} {size}")


@pytest.mark.parametrize(
    ("flag", "options"),
    [
        (cv2.INTER_NEAREST, {"kernel": "nearest"}),
        (cv2.INTER_NEAREST_EXACT, {"kernel": "nearest", "grid": "center"}),
        (cv2.INTER_LINEAR, {"kernel": "bilinear"}),
        (cv2.INTER_CUBIC, {}),
        (cv2.INTER_LANCZOS4, {"kernel": "lanczos4"}),
        (cv2.INTER_AREA, {"kernel": "area"}),
    ],
)
def test_opencv(flag, options):
    # Where one axis shrinks and the other grows, OpenCV's area is no area.
    sizes = [(a, b) for a, b in SIZES if flag != cv2.INTER_AREA or (a[0] - b[0]) * (a[1] - b[1]) >= 0]
    assert_reproduces(
        lambda image, size: cv2.resize(image, size[::-1], interpolation=flag), sizes, like="opencv", **options
    )
    image = noise_image((102, 107, 3), np.float32)
    for factor in (1 / 4, 0.3, 1.7):
        expected = cv2.resize(image, None, fx=factor, fy=factor, interpolation=flag)
        np.testing.assert_allclose(resize(image, factor=factor, like="opencv", **options), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"mode": "nearest"}, {"kernel": "nearest"}),
        ({"mode": "nearest-exact"}, {"kernel": "nearest", "grid": "center"}),
        ({"mode": "area"}, {"kernel": "area"}),
        ({"mode": "lanczos", "antialias": True}, {"kernel": "lanczos3"}),
        *[
            (
                {"mode": mode, "antialias": antialias, "align_corners": corners},
                {"kernel": mode, "antialias": antialias, "grid": "corners" if corners else None},
            )
            for mode in ("bilinear", "bicubic")
            for antialias in (False, True)
            for corners in (False, True)
        ],
    ],
)
def test_torch(theirs, ours):
    def interpolate(image, size=None, **scale):
        batch = torch.from_numpy(image).permute(2, 0, 1)[None].contiguous()
        return torch.nn.functional.interpolate(batch, size, **scale, **theirs)[0].permute(1, 2, 0)

    assert_reproduces(interpolate, like="torch", **ours)
    image = noise_image((102, 107, 3), np.float32)
    for factor in (1 / 4, 0.3, 1.7):
        expected = interpolate(image, scale_factor=factor)
        np.testing.assert_allclose(resize(image, factor=factor, like="torch", **ours), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "kernel", ["nearest", "area", "bilinear", "bicubic", "mitchell", "gaussian", "lanczos3", "lanczos5"]
)
@pytest.mark.parametrize("antialias", [False, True])
def test_tensorflow(kernel, antialias):
    method = "mitchellcubic" if kernel == "mitchell" else kernel
    options = {"like": "tensorflow", "kernel": kernel, "antialias": antialias}
    assert_reproduces(lambda image, size: tf.image.resize(image, size, method, antialias=antialias), **options)


@pytest.mark.parametrize("kernel", ["nearest", "area", "bilinear", "bicubic"])
@pytest.mark.parametrize("grid", [None, "corners", "center"])
def test_tensorflow_1(kernel, grid):
    operation = getattr(tf.compat.v1.image, "resize_nearest_neighbor" if kernel == "nearest" else f"resize_{kernel}")
    flags = {"corners": {"align_corners": True}, "center": {} if kernel == "area" else {"half_pixel_centers": True}}
    for like in ["tf1", "tensorflow"] if grid else ["tf1"]:
        assert_reproduces(
            lambda image, size: operation(image[None], size, **flags.get(grid, {}))[0],
            like=like,
            kernel=kernel,
            grid=grid,
        )
