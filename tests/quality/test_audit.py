import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import srdata
from srdata import audit
from tests.marks import slow


def pillow(method):
    return lambda image, size: Image.fromarray(image).resize(size[::-1], method)


def opencv(flag):
    return lambda image, size: cv2.resize(image, size[::-1], interpolation=flag)


@pytest.mark.parametrize(
    ("resize", "expected"),
    [
        (pillow(Image.Resampling.BICUBIC), ("center", 0, True, True, "renormalize", "bicubic")),
        slow(pillow(Image.Resampling.NEAREST), ("center", 0.5, False, False, None, "nearest")),
        slow(opencv(cv2.INTER_LANCZOS4), ("center", 0, True, False, "replicate", "lanczos4")),
        (opencv(cv2.INTER_NEAREST), ("origin", -1.5, False, False, None, "nearest")),
        (srdata.resize, ("center", 0, True, True, "symmetric", "bicubic")),
        slow(lambda i, s: srdata.resize(i, s, border="mirror"), ("center", 0, True, True, "mirror", "bicubic")),
        slow(lambda i, s: srdata.resize(i, s, like="tf1"), ("origin", -1.5, False, False, "replicate", "bicubic")),
    ],
)
def test_known_resizers(resize, expected):
    found = audit(resize)
    assert (found.grid, found.dx, found.flip_symmetric, found.antialias, found.border, found.kernel) == expected
    assert (found.dy, found.drift_y, found.drift_x, found.aligned) == (found.dx, 0, 0, found.dx == 0)
    image = np.random.default_rng(0).random((45, 53), np.float32)
    # float32 coordinates, in the libraries that use them
    np.testing.assert_allclose(srdata.resize(image, (17, 31), **found.options), resize(image, (17, 31)), atol=1e-4)


def test_corner_alignment_drifts():
    found = audit(lambda image, size: srdata.resize(image, size, like="torch", grid="corners"))
    assert (found.grid, found.dx, found.aligned) == ("corners", 0, False)
    assert (found.drift_y, found.drift_x) == pytest.approx((3 * 64 / 63,) * 2)
    assert "NOT ALIGNED" in str(found) and 'grid="corners"' in str(found)


@pytest.mark.slow
def test_a_function_that_takes_only_bytes():
    found = audit(lambda image, size: pillow(Image.Resampling.LANCZOS)(image.astype(np.uint8), size))
    assert (found.kernel, found.border, found.antialias, found.aligned) == ("lanczos3", "renormalize", True, True)
    assert "Same as" in str(found)


def test_a_function_that_knows_one_factor_and_treats_the_axes_differently():
    found = audit(lambda image, size: image[3::4, 1::4])
    assert (found.dy, found.dx) == pytest.approx((1.5, -0.5))
    assert (found.grid, found.antialias, found.flip_symmetric) == ("other", False, False)


@pytest.mark.slow
def test_an_unknown_kernel_with_a_black_border():
    def resize(image, size):
        blurred = ndimage.gaussian_filter(image, (2.5, 2.5, 0), mode="constant")
        return cv2.resize(blurred, size[::-1])

    found = audit(resize)
    assert (found.grid, found.aligned, found.antialias, found.border) == ("center", True, True, "zero")
    assert found.error > 0.01 and "Nearest" in str(found)


def test_functions_that_cannot_be_audited():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="not a weighted sum"):
        audit(lambda image, size: srdata.resize(image, size) + rng.normal(0, 0.05, (*size, 3)))
    with pytest.raises(ValueError, match=r"asked for the size \(64, 64\), it returned the shape \(256, 256, 3\)"):
        audit(lambda image, size: image)
    with pytest.raises(TypeError, match="resize_fn is of type str"):
        audit("bicubic")
