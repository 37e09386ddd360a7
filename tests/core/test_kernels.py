"""The CPU kernels' special paths, each against plain NumPy, at sizes on either side of their tiles and strips."""

import itertools

import numpy as np
import pytest

from srdata import Pipeline
from srdata import transforms as T
from srdata._base.arrays import UINT8
from srdata._cpu import crop
from srdata._cpu.resample import resample
from srdata._images.formats import png_filters
from srdata._tables import fixed_point
from srdata._tables.borders import EXTENSIONS, fold
from srdata._tables.resample import Pass
from srdata._tables.taps import Taps


@pytest.mark.parametrize("shape", [(1, 51), (51, 1), (1, 3), (3, 1), (13, 7), (21, 21)])
@pytest.mark.parametrize("size", [(1, 1, 1), (7, 11, 3), (17, 150, 3), (58, 1100, 1), (9, 8, 70)])
@pytest.mark.parametrize("terms", [0, 1, 3, 7], ids="{} terms".format)
def test_correlating_sums_every_tap(shape, size, terms):
    """A kernel of few terms that is symmetric about its middle is factored, and any other is not."""
    rng = np.random.default_rng(0)
    image, weights = rng.random(size, np.float32), rng.random(shape)
    if terms:
        weights = rng.random((shape[0], terms)) @ rng.random((terms, shape[1]))
        weights += weights[::-1, ::-1]
    rows, columns = (fold(np.arange(n + k - 1) - k // 2, n, "mirror") for n, k in zip(size, shape, strict=False))
    padded, turned = image[rows][:, columns], weights[::-1, ::-1] / weights.sum()
    expected = sum(turned[y, x] * padded[y : y + size[0], x : x + size[1]] for y, x in np.ndindex(shape))
    found = Pipeline(T.KernelBlur(weights, recenter=False), allow_shift=True)(image).lr
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    ("numerators", "denominator", "form"),
    [
        ([-1, -2, 0, 9, 21, 27, 21, 9, 0, -2, -1], 81, fixed_point.FRACTION),
        ([1, 1], 2, fixed_point.FRACTION),
        ([1, 125], 126, fixed_point.FRACTION),
        ([-3, -9, 29, 111, 111, 29, -9, -3], 256, fixed_point.TWO_BYTES),
        ([*(half := [-7, -45, -75, -49, 93, 399, 745, 987]), *half[::-1]], 4096, fixed_point.TWO_BYTES),
        ([-1871, 2983, 2984, 0], 4096, fixed_point.TWO_BYTES),  # as far as 16 bits reach
        ([-1950, 3023, 3023, 0], 4096, fixed_point.ONE_WORD),
        ([1, 4095], 4096, fixed_point.ONE_WORD),
        ([-30, 80, 31], 81, fixed_point.TWO_WORDS),
    ],
)
def test_each_form_of_fixed_point_rounds_exactly(numerators, denominator, form):
    numerators, rng = np.array(numerators), np.random.default_rng(0)
    image = rng.integers(256, size=(len(numerators), 20000), dtype=np.uint8)
    image[:, 0], image[:, 1], image[:, 2:9999] = 255 * (numerators > 0), 255 * (numerators < 0), image[:, 2:9999] | 224
    expected = ((2 * numerators @ image + denominator) // (2 * denominator)).clip(0, 255)
    taps = Taps(len(image), np.zeros(1), numerators[None] / denominator)
    assert fixed_point.table(taps)[0, fixed_point.FORM] == form
    for axis, source in enumerate((image, image.T)):
        found = resample(source[..., None], (Pass(axis, taps, True, True),), UINT8)
        np.testing.assert_array_equal(found.ravel(), expected)


def test_turning_rgb_pixels():
    image, flip = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8), Pipeline(T.RandomFlip(), 0)
    turns = {tuple(step.values.values()): index for index in range(64) for step in flip.plan((4, 4), index=index).steps}
    assert len(turns) == 7
    for height, width, ((turn, up, back), index) in itertools.product(range(4, 23), range(4, 23), turns.items()):
        window = image[1 : 1 + height, :width]
        expected = (window.swapaxes(0, 1) if turn else window)[:: -1 if up else 1, :: -1 if back else 1]
        assert np.array_equal(flip(window, index=index).hr, expected)


@pytest.mark.parametrize("border", EXTENSIONS)
def test_extended_indices_fold_at_the_edges(border):
    for length, low, count in itertools.product(range(1, 9), range(-10, 12), range(1, 20)):
        expected = fold(np.arange(low, low + count), length, border)
        for first, end in ((0, length), (expected.min(), expected.max() + 1)):
            rows = crop.extended_indices((low, low + count), (first, end), length, EXTENSIONS.index(border))
            assert np.array_equal(rows + first, expected)


@pytest.mark.parametrize("step", [3, 4])
def test_png_rows_are_restored_in_bands_as_one_by_one(step):
    rng = np.random.default_rng(0)
    for height, width in itertools.product((1, 7, 8, 9, 21), (1, 2, 8, 13)):
        filtered = rng.integers(256, size=(height, 1 + width * step), dtype=np.uint8)
        filtered[:, 0] %= png_filters.PAETH + 1
        expected = np.empty((height, width * step), np.uint8)
        png_filters._restore(filtered, np.zeros(width * step, np.uint8), step, expected)
        np.testing.assert_array_equal(png_filters.restore_rows(filtered, step), expected)
