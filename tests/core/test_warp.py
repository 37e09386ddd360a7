"""The warp, against its kernel applied by plain matrices."""

import numpy as np
import pytest

from srdata._cpu.warp import warp
from tests.reference import noise_image


def six_point_cubic(positions, length, width):
    """Keys (1981), as a matrix that reads an axis whose edges repeat."""
    pixels = np.arange(-20, length + 20)
    t = np.abs(pixels + 0.5 - positions[:, None]) / width
    near = 4 / 3 * t**3 - 7 / 3 * t**2 + 1
    middle = -7 / 12 * t**3 + 3 * t**2 - 59 / 12 * t + 5 / 2
    far = t**3 / 12 - 2 / 3 * t**2 + 7 / 4 * t - 3 / 2
    weights = np.select([t < 1, t < 2, t < 3], [near, middle, far])
    return weights / weights.sum(axis=1, keepdims=True) @ np.eye(length)[pixels.clip(0, length - 1)]


@pytest.mark.parametrize("width", [1, 1.7])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_a_warp_reads_through_its_kernel_up_to_the_edges(dtype, channels, width):
    image = (noise_image((23, 31, channels)).astype(int) - 100 * (dtype != np.uint8)).astype(dtype)
    ys, xs = np.arange(18) + 0.5, np.arange(41) + 0.5
    matrix = np.array([[0.75, 0, 3 / 64], [0, 1.25, -1 / 8], [0, 0, 1]])
    rows, columns = six_point_cubic(1.25 * ys - 1 / 8, 23, width), six_point_cubic(0.75 * xs + 3 / 64, 31, width)
    expected = np.einsum("ya,abc,xb->yxc", rows, image, columns, optimize=True)
    np.testing.assert_allclose(warp(image, matrix, ys, xs, width), expected, rtol=0, atol=1e-4)


def test_a_pixel_has_the_same_bits_near_an_edge_as_inside():
    image, grid = noise_image((20, 20, 3)), np.arange(20) + 0.75
    padded, moved = np.pad(image, ((16, 16), (16, 16), (0, 0)), "edge"), np.array([[1, 0, 16], [0, 1, 16], [0, 0, 1]])
    np.testing.assert_array_equal(warp(image, np.eye(3), grid, grid), warp(padded, moved, grid, grid))
