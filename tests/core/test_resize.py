"""`srdata.resize` against the published files and a plain reference."""

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import resize
from tests import reference
from tests.reference import KERNELS, noise_image

SET5 = ("baby", "bird", "butterfly", "head", "woman")


@pytest.mark.parametrize(
    ("folder", "scales", "options"),
    [
        ("LR_uint8_symmetric", (2, 3, 4), {}),
        ("LR_uint8_replicate", (2, 3, 4, 8), {"border": "replicate"}),
        ("LR_double_symmetric", (8,), {"rounding": "once"}),
    ],
)
def test_equals_matlabs_published_files(folder, scales, options, reference_data):
    for name in SET5:
        hr = np.asarray(Image.open(reference_data / f"set5/HR/{name}.png"))
        for scale in scales:
            trimmed = hr[: len(hr) // scale * scale, : hr.shape[1] // scale * scale]
            expected = Image.open(reference_data / f"set5/{folder}/x{scale}/{name}.png")
            np.testing.assert_array_equal(resize(trimmed, factor=1 / scale, **options), expected)


@pytest.mark.parametrize("scale", [3, 4])
def test_equals_matlabs_published_enlargements(scale, reference_data):
    for name in SET5:
        lr = Image.open(reference_data / f"set5/LR_uint8_symmetric/x{scale}/{name}.png")
        expected = Image.open(reference_data / f"set5/UP_uint8_symmetric/x{scale}/{name}.bmp")
        np.testing.assert_array_equal(resize(lr, factor=scale), expected)


@pytest.mark.parametrize(
    ("scale", "half", "over"), [(2, [-3, -9, 29, 111], 256), (4, [-7, -45, -75, -49, 93, 399, 745, 987], 4096)]
)
def test_bicubic_weights_are_the_exact_fractions(scale, half, over):
    weights = resize(np.eye(9 * scale), (9, 9 * scale))[4]
    assert (weights[weights != 0] * over).tolist() == half + half[::-1]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_agrees_with_the_reference_on_random_cases(kernel, dtype):
    rng = np.random.default_rng(KERNELS.index(kernel))
    for case in range(25):
        height, width, *size = rng.integers(1, rng.choice([6, 90]), 4).tolist()
        image = noise_image((height, width, int(rng.choice([1, 2, 3, 4, 7]))), dtype, case)
        options = {
            "kernel": kernel,
            "antialias": kernel != "nearest" and bool(rng.integers(2)),
            "border": str(rng.choice(list(reference.PADDING))),
            "rounding": str(rng.choice(["each", "once"])),
        }
        result, expected = resize(image, size, **options), reference.resize(image, size, **options)
        assert result.dtype == dtype and result.flags.c_contiguous
        if kernel == "hamming" and image.dtype.kind == "u":
            # Its constants are Pillow's float32 ones, 4e-8 from the reference's, which can tip a rounding.
            assert np.abs(result - expected).max() <= 1 and np.mean(result != expected) < 0.02
        else:
            tolerance = 2e-6 if dtype == np.float32 else 1e-7 if kernel == "hamming" else 1e-12
            np.testing.assert_allclose(
                result, expected, rtol=0, atol=tolerance, err_msg=f"{image.shape} {size} {options}"
            )


@pytest.mark.parametrize("scale", [5, 6, 7, 10, 12, 16, 70, 1.5, 2.7])
def test_bytes_are_exact_at_other_scales_too(scale):
    image = noise_image((round(10 * scale), round(20 * scale), 3)) & 0xF0  # coarse values make ties common
    np.testing.assert_array_equal(resize(image, factor=1 / scale), reference.resize(image, (10, 20)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_any_strides_give_the_same_result(dtype):
    base = noise_image((60, 90, 4), dtype)
    unaligned = np.ndarray(base.shape, dtype, b"\0" + base.tobytes(), offset=1)
    views = [
        *(base[::-1], base[:, ::-1], base[..., ::-1], base[::2, ::3], base[5:40, 7:80], base[..., :3], base[..., 1]),
        *(base.transpose(1, 0, 2), np.asfortranarray(base), np.broadcast_to(base[:1, :, :1], base.shape), unaligned),
        base.astype(base.dtype.newbyteorder()),
    ]
    for view in views:
        for size in [(17, 23), (view.shape[0], 100)]:
            np.testing.assert_array_equal(resize(view, size), resize(np.array(view, dtype, order="C"), size))
    np.testing.assert_array_equal(base, noise_image((60, 90, 4), dtype))


def test_the_same_size_gives_a_copy():
    image = noise_image((9, 8))
    for kernel in set(KERNELS) - {"mitchell", "gaussian"}:
        result = resize(image, factor=1, kernel=kernel)
        assert np.array_equal(result, image) and not np.shares_memory(result, image)


def test_a_factor_keeps_its_own_spacing():
    ramp = np.tile(np.arange(103.0), (4, 1))
    result = resize(ramp, factor=1 / 4)
    assert result.shape == (1, 26)
    assert resize(np.zeros((300, 3)), factor=np.float32(1 / 3)).shape == (100, 1)
    np.testing.assert_allclose(result[0, 2:-3], np.arange(2, 23) * 4 + 1.5)


@pytest.mark.parametrize("border", reference.PADDING)
def test_samples_beyond_the_edge_still_get_a_value(border):
    result = resize(np.full((17, 17), 9, np.uint8), factor=1 / 16, antialias=False, border=border)
    assert result.tolist() == [[9, 9], [9, 9]]


def test_pil_images_are_taken_by_their_colours():
    picture = Image.fromarray(noise_image((20, 20, 3))).quantize(16)
    np.testing.assert_array_equal(resize(picture, (5, 5)), resize(np.asarray(picture.convert("RGB")), (5, 5)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either size"),
        ({"size": (2, 2), "factor": 2}, "either size"),
        ({"size": 0.5}, "factor=0.5"),
        ({"size": (0, 3)}, "size is 0"),
        ({"size": (2.5, 3)}, "whole number"),
        ({"factor": -1}, "factor is -1"),
        ({"factor": float("nan")}, "factor is nan"),
        ({"factor": 0.01, "like": "torch"}, "leaves nothing"),
        ({"factor": 2, "kernel": "cubic"}, "Did you mean 'bicubic'"),
        ({"factor": 2, "kernel": ["bicubic"]}, "kernel is"),
        ({"factor": 2, "like": "PIL"}, "pillow"),
        ({"factor": 2, "antialias": "no"}, "True or False"),
        ({"factor": 1e4}, "SRDATA_MAX_PIXELS"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        resize(np.zeros((8, 8), np.uint8), **arguments)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((8, 8), np.int64), "int64"),
        (np.zeros(8, np.uint8), "one image at a time"),
        (np.zeros((3, 32, 32), np.uint8), "channels-first"),
        (np.zeros((0, 8), np.uint8), "no pixels"),
        ("photo.png", "read_image"),
    ],
)
def test_bad_images_are_explained(image, message):
    with pytest.raises((TypeError, srdata.ImageError), match=message):
        resize(image, factor=2)


def test_the_pixel_limit_is_adjustable(monkeypatch):
    monkeypatch.setenv("SRDATA_MAX_PIXELS", "100")
    assert resize(np.zeros((5, 5)), factor=2).shape == (10, 10)
    with pytest.raises(srdata.ImageError, match="limit of 100 pixels"):
        resize(np.zeros((5, 5)), factor=3)
