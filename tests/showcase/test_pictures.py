import numpy as np
import pytest

from srdata._showcase import pictures


@pytest.mark.parametrize("size", [(1, 1), (37, 90), (90, 37)])
@pytest.mark.parametrize(
    ("draw", "channels", "dtype"),
    [
        (pictures.dead_leaves, (3,), np.uint8),
        (pictures.zone_plate, (), np.uint8),
        (pictures.thin_lines, (3,), np.uint8),
        (pictures.shapes, (3,), np.uint8),
        (pictures.printed_page, (3,), np.uint8),
        (pictures.cells, (), np.uint16),
    ],
)
def test_a_picture_has_its_size_and_repeats(draw, channels, dtype, size):
    image = draw(size)
    assert (image.shape, image.dtype, image.flags.writeable) == (size + channels, dtype, True)
    np.testing.assert_array_equal(image, draw(size))


def test_seeds_give_unrelated_leaves():
    first, second = (pictures.dead_leaves((200, 200), seed=seed).ravel() for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.3


def test_leaves_have_the_spectrum_of_a_photograph():
    """In photographs, power falls with about the square of the frequency."""
    gray = pictures.dead_leaves((512, 512)).mean(axis=2)
    power = np.abs(np.fft.fft2(gray - gray.mean())) ** 2
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(512), np.fft.fftfreq(512)))
    bands = 2.0 ** np.arange(-7, -2)
    means = [power[(frequency >= low) & (frequency < 2 * low)].mean() for low in bands]
    assert -2.5 < np.polyfit(np.log(bands), np.log(means), 1)[0] < -1.5


def test_a_bad_size_is_named():
    with pytest.raises(ValueError, match="size is 0"):
        pictures.dead_leaves((0, 5))
