import math

import cv2
import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import measure_shift
from srdata._showcase import pictures
from tests.marks import slow
from tests.quality.pictures import degrade, leaves, shrink

# The options of a resize, and its shift and drift at scale s with n LR pixels.
CLEAN = {
    "matlab": ({}, lambda s, n: (0, 0)),
    "area": ({"kernel": "area"}, lambda s, n: (0, 0)),
    "aliased cubic": ({"like": "opencv"}, lambda s, n: (0, 0)),
    "aliased linear": ({"like": "opencv", "kernel": "bilinear"}, lambda s, n: (0, 0)),
    "nearest": ({"like": "pillow", "kernel": "nearest"}, lambda s, n: (0.5, 0)),
    "tf1": ({"like": "tf1"}, lambda s, n: (-(s - 1) / 2, 0)),
    "antialiased origin": ({"grid": "origin"}, lambda s, n: (-(s - 1) / 2, 0)),
    "corners": ({"like": "torch", "grid": "corners"}, lambda s, n: (0, (s - 1) * n / (n - 1))),
    "linear corners": (
        {"like": "torch", "kernel": "bilinear", "grid": "corners"},
        lambda s, n: (0, (s - 1) * n / (n - 1)),
    ),
}


@pytest.fixture(scope="module", params=["drawn", slow("reference")])
def images(request):
    if request.param == "drawn":
        size = 384, 448
        return [leaves(0, size), leaves(1, size), pictures.chart(384), pictures.printed_page(size)]
    folder = request.getfixturevalue("reference_data")
    paths = [*sorted((folder / "set5" / "HR").iterdir()), min((folder / "photos").iterdir())]
    whole = [srdata.read_image(path, mode="rgb") for path in paths]
    return [image[: image.shape[0] // 4 * 4, : image.shape[1] // 4 * 4] for image in whole]


@pytest.mark.parametrize("scale", [slow(2), 4])
@pytest.mark.parametrize("kind", CLEAN)
def test_clean_pairs_give_shift_and_drift(images, kind, scale):
    options, truth = CLEAN[kind]
    for hr in images:
        lr = shrink(hr, scale, **options)
        found = measure_shift(hr, lr)
        (dy, drift_y), (dx, drift_x) = (truth(scale, side) for side in lr.shape[:2])
        assert found.reliable
        assert (found.dy, found.dx) == pytest.approx((dy, dx), abs=0.05)
        assert (found.drift_y, found.drift_x) == pytest.approx((drift_y, drift_x), abs=0.25)


@pytest.mark.parametrize("scale", [slow(2), 4])
def test_blur_noise_and_jpeg_leave_a_small_median_error(images, scale):
    found = [measure_shift(hr, degrade(hr, scale, seed)) for hr in images for seed in range(2)]
    assert np.median([abs(value) for shift in found for value in (shift.dy, shift.dx)]) <= 0.05


def test_the_stated_error_is_the_real_scatter():
    found = [measure_shift(leaves(seed), degrade(leaves(seed), 4, seed)) for seed in range(24)]
    in_errors = [(s.dy / s.dy_error, s.dx / s.dx_error, s.drift_y / s.drift_y_error) for s in found]
    assert 2 / 3 < np.std(in_errors) < 3 / 2


@pytest.mark.parametrize(("row", "column"), [(0, 3), (3, 3), (1, 0), (2, 1)])
def test_each_axis_has_its_own_sign(row, column):
    hr = pictures.printed_page((192, 384), letter_height=11)  # fine enough for aliasing to offer false optima
    found = measure_shift(hr, hr[row::4, column::4])
    assert (found.dy, found.dx) == pytest.approx((row - 1.5, column - 1.5), abs=0.05)


@pytest.mark.parametrize("scale", [1, 1.5, 2, 2.7, 3, 4, 8])
def test_offsets_of_many_pixels_at_any_scale(scale):
    scene = leaves(0, (600, 600))
    size = round(480 / scale), round(432 / scale)
    found = measure_shift(scene[50:530, 50:482], srdata.resize(scene[13:493, 111:543], size))
    assert found.reliable
    assert (found.dy, found.dx) == pytest.approx((-37, 61), abs=0.05)


@pytest.mark.parametrize("kind", ["aliased cubic", "tf1", "corners"])
def test_small_print_that_aliasing_ruins(kind):
    options, truth = CLEAN[kind]
    hr = pictures.printed_page((384, 384), letter_height=9)
    found = measure_shift(hr, shrink(hr, **options))
    shift, drift = truth(4, 96)
    assert (found.dy, found.dx) == pytest.approx((shift, shift), abs=0.05)
    assert (found.drift_y, found.drift_x) == pytest.approx((drift, drift), abs=0.25)


def test_a_stretch_of_many_pixels():
    hr = leaves(0, (600, 600))
    found = measure_shift(hr, srdata.resize(hr[10:-10, :-16], (300, 300)))
    assert (found.dy, found.dx, found.drift_y, found.drift_x) == pytest.approx((0, -8, -20, -16), abs=0.05)


def test_a_fraction_of_a_pixel_at_scale_one():
    hr = leaves()
    spectrum = np.fft.fft(cv2.GaussianBlur(hr, (0, 0), 1.5) / 255, axis=1)
    moved = np.fft.ifft(spectrum * np.exp(2j * np.pi * 0.3 * np.fft.fftfreq(hr.shape[1]))[:, None], axis=1).real
    found = measure_shift(hr, moved)
    assert (found.dy, found.dx) == pytest.approx((0, 0.3), abs=0.02)


def test_an_untrimmed_hr_is_measured_at_the_whole_scale():
    hr = leaves(0, (243, 290))
    assert measure_shift(hr, shrink(hr[:240, :288])).drift_y == pytest.approx(0, abs=0.05)
    squeezed = measure_shift(hr, shrink(hr))
    assert (squeezed.drift_y, squeezed.drift_x) == pytest.approx((3, 2), abs=0.05)


def test_a_given_scale_replaces_the_ratio_of_the_sizes():
    hr = leaves()
    found = measure_shift(hr, srdata.resize(hr, factor=1 / 2.7), scale=2.7)
    assert (found.dy, found.dx, found.drift_y, found.drift_x) == pytest.approx((0, 0, 0, 0), abs=0.05)


@pytest.mark.parametrize(
    "change",
    [
        lambda lr: lr.astype(np.uint16) * 16,
        lambda lr: (lr / 255) ** 0.6,
        lambda lr: lr[..., ::-1],
        lambda lr: Image.fromarray(lr).convert("L"),
        lambda lr: np.dstack([lr, np.full(lr.shape[:2], 255, np.uint8)]),
    ],
)
def test_depth_tone_and_channels_do_not_matter(change):
    found = measure_shift(leaves(), change(shrink(leaves(), grid="origin")))
    assert (found.dy, found.dx) == pytest.approx((-1.5, -1.5), abs=0.05)


def test_inputs_are_left_alone():
    hr = leaves()[..., 0] / np.float32(255)
    before = hr.copy()
    assert measure_shift(hr, hr).dx == pytest.approx(0, abs=1e-3)
    np.testing.assert_array_equal(hr, before)


@pytest.mark.parametrize(
    "draw",
    [
        lambda y, x: 0 * x + 90,
        lambda y, x: x,
        lambda y, x: (x + y) / 2,
        lambda y, x: 128 + 99 * np.sin(x / 5),
        lambda y, x: 128 + 99 * np.sin((x + y) / 7),
        lambda y, x: 200 * (x + y > 200),
    ],
    ids=["flat", "ramp", "diagonal ramp", "stripes", "diagonal stripes", "one edge"],
)
def test_a_picture_that_cannot_tell_is_unreliable(draw):
    hr = np.rint(draw(*np.indices((256, 256)))).astype(np.uint8)
    for lr in (shrink(hr), hr[::4, ::4], hr):
        found = measure_shift(hr, lr)
        assert not found.reliable
        assert "unreliable" in str(found)


@pytest.mark.slow
def test_different_scenes_give_no_figure():
    for seed in range(1, 11):
        found = measure_shift(leaves(), shrink(leaves(seed)))
        assert not found.reliable and math.isnan(found.dx) and found.dx_error == math.inf


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (3, 2), (15, 60)])
def test_tiny_images_are_unreliable(size):
    hr = leaves()[: 4 * size[0], : 4 * size[1]]
    assert not measure_shift(hr, shrink(hr)).reliable


def test_bad_input_is_named():
    hr = leaves()
    with pytest.raises(srdata.AlignmentError, match="HR comes first"):
        measure_shift(shrink(hr), hr)
    assert not measure_shift(hr, np.full((60, 72), np.nan)).reliable
    with pytest.raises(ValueError, match=r"scale is 0\.25"):
        measure_shift(hr, shrink(hr), scale=0.25)


def test_a_shift_between_the_samples_of_a_shrunk_copy_is_not_biased():
    """Cubic interpolation at a quarter of a sample would give -1.49."""
    hr = leaves(0, (256, 256))
    found = measure_shift(hr, shrink(hr, 4, grid="origin"))
    assert (found.dy, found.dx) == pytest.approx((-1.5, -1.5), abs=0.003)
