"""The CPU kernels' special paths, each against plain NumPy, at sizes on either side of their tiles and strips."""

import itertools

import numpy as np
import pytest

from srdata._base.arrays import UINT8
from srdata._cpu import fixed_point, moves
from srdata._cpu.correlate import correlate
from srdata._cpu.resample import resample
from srdata._tables.borders import EXTENSIONS, fold
from srdata._tables.resampling import Pass
from srdata._tables.taps import Taps


@pytest.mark.parametrize("shape", [(1, 51), (51, 1), (1, 3), (3, 1), (13, 7), (21, 21)])
@pytest.mark.parametrize("size", [(1, 1, 1), (7, 11, 3), (17, 150, 3), (58, 1100, 1), (5, 9, 70)])
def test_correlating_sums_every_tap(shape, size):
    rng = np.random.default_rng(0)
    image, weights = rng.integers(256, size=size), rng.integers(-2, 4, size=shape)  # whole numbers sum exactly
    rows, columns = (fold(np.arange(n + k - 1) - k // 2, n, "mirror") for n, k in zip(size, shape, strict=False))
    padded = image[rows][:, columns]
    expected = sum(weights[y, x] * padded[y : y + size[0], x : x + size[1]] for y, x in np.ndindex(shape))
    found = correlate(image.astype(np.float32), weights.astype(np.float32), rows, columns, shape[1] // 2)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("numerators", "denominator", "form"),
    [
        ([-1, -2, 0, 9, 21, 27, 21, 9, 0, -2, -1], 81, fixed_point._FRACTION),
        ([1, 1], 2, fixed_point._FRACTION),
        ([1, 125], 126, fixed_point._FRACTION),
        ([-3, -9, 29, 111, 111, 29, -9, -3], 256, fixed_point._TWO_BYTES),
        ([*(half := [-7, -45, -75, -49, 93, 399, 745, 987]), *half[::-1]], 4096, fixed_point._TWO_BYTES),
        ([-1871, 2983, 2984, 0], 4096, fixed_point._TWO_BYTES),  # as far as 16 bits reach
        ([-1950, 3023, 3023, 0], 4096, fixed_point._ONE_WORD),
        ([1, 4095], 4096, fixed_point._ONE_WORD),
        ([-30, 80, 31], 81, fixed_point._TWO_WORDS),
    ],
)
def test_each_form_of_fixed_point_rounds_exactly(numerators, denominator, form):
    numerators, rng = np.array(numerators), np.random.default_rng(0)
    image = rng.integers(256, size=(len(numerators), 20000), dtype=np.uint8)
    image[:, 0], image[:, 1], image[:, 2:9999] = 255 * (numerators > 0), 255 * (numerators < 0), image[:, 2:9999] | 224
    expected = ((2 * numerators @ image + denominator) // (2 * denominator)).clip(0, 255)
    taps = Taps(len(image), np.zeros(1), numerators[None] / denominator)
    assert fixed_point.table(taps)[0, fixed_point._FORM] == form
    for axis, source in enumerate((image, image.T)):
        found = resample(source[..., None], Pass(axis, taps, True, True), 0, 1, UINT8, 255)
        np.testing.assert_array_equal(found.ravel(), expected)


def test_turning_rgb_pixels():
    image = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)
    for height, width, turn, up, back in itertools.product(range(4, 23), range(4, 23), *[(False, True)] * 3):
        window = image[1 : 1 + height, :width]
        expected = (window.swapaxes(0, 1) if turn else window)[:: -1 if up else 1, :: -1 if back else 1]
        assert np.array_equal(moves.orient(window, turn, up, back), expected)


@pytest.mark.parametrize("border", EXTENSIONS)
def test_extended_indices_fold_at_the_edges(border):
    for length, low, count in itertools.product(range(1, 9), range(-10, 12), range(1, 20)):
        expected = fold(np.arange(low, low + count), length, border)
        for first, end in ((0, length), (expected.min(), expected.max() + 1)):
            rows, _ = moves.extended_indices((low, low + count, 0, 1), (first, end, 0, 1), (length, 1), border)
            assert np.array_equal(rows + first, expected)
