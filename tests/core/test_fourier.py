"""The kernel `fourier`, against NumPy's and SciPy's transforms."""

import json

import numpy as np
import pytest
import scipy.signal

import srdata
from srdata import transforms as T


def cropped_spectrum(image, size):
    """The k-space crop of MRI papers, with the phase ramp that moves its samples to the new pixels' centres."""
    spectrum = np.fft.fft2(image.astype(np.float64))
    for axis, (old, new) in enumerate(zip(image.shape, size, strict=True)):
        cycles = np.rint(np.fft.fftfreq(new, 1 / new)).astype(int)
        ramp = np.exp(2j * np.pi * cycles * (old / new - 1) / 2 / old)
        spectrum = np.moveaxis(np.moveaxis(spectrum.take(cycles, axis), axis, -1) * ramp * new / old, -1, axis)
    return spectrum


def truncated(image, size):
    """One axis after the other, so that each Nyquist term is made real by itself."""
    rows = np.fft.ifft2(cropped_spectrum(image, (size[0], image.shape[1]))).real
    return np.fft.ifft2(cropped_spectrum(rows, size)).real


@pytest.mark.parametrize(
    ("shape", "size"),
    [((64, 48), (16, 12)), ((45, 63), (15, 21)), ((36, 30), (9, 15)), ((50, 37), (20, 16)), ((8, 6), (1, 6))],
)
def test_it_equals_a_crop_of_the_spectrum(shape, size):
    image = np.random.default_rng(0).random(shape)
    expected = truncated(image, size)
    np.testing.assert_allclose(srdata.resize(image, size, kernel="fourier"), expected, atol=1e-13)
    np.testing.assert_allclose(srdata.resize(image.astype(np.float32), size, kernel="fourier"), expected, atol=2e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
@pytest.mark.parametrize("like", ["matlab", "opencv", "torch", "pillow"])
def test_integers_are_rounded_once_whatever_the_library(dtype, like):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    image = np.full((48, 40), low, dtype)
    image[11:30, 9:22] = high  # it rings past both ends
    expected = np.floor(truncated(image, (12, 10)) + 0.5).clip(low, high)
    assert np.array_equal(srdata.resize(image, factor=1 / 4, kernel="fourier", like=like), expected)
    assert np.array_equal(srdata.Pipeline(T.Downscale(4, kernel="fourier", like=like))(image).lr, expected)


@pytest.mark.parametrize("shape", [(16, 12), (15, 9)])
def test_enlarging_pads_the_spectrum(shape):
    image = np.random.default_rng(1).random(shape)
    size = (3 * shape[0], 3 * shape[1])
    padded = scipy.signal.resample(scipy.signal.resample(image, size[0], axis=0), size[1], axis=1)
    np.testing.assert_allclose(srdata.resize(image, size, kernel="fourier"), np.roll(padded, 1, (0, 1)), atol=1e-13)


@pytest.mark.parametrize("scale", [2, 3, 4, 1.5])
def test_nothing_moves(scale):
    image = np.random.default_rng(2).random((72, 48))
    pipeline = srdata.Pipeline(T.Downscale(scale, kernel="fourier"))
    pair = pipeline(image)
    assert pair.plan.shift == pair.plan.drift == (0, 0)
    np.testing.assert_allclose(pipeline(image[::-1, ::-1]).lr, pair.lr[::-1, ::-1], atol=1e-6)
    wave = np.cos(2 * np.pi * 5 * (np.arange(48) + 0.5) / 48 + 1)
    kept = np.cos(2 * np.pi * 5 * (np.arange(48 / scale) + 0.5) * scale / 48 + 1)
    np.testing.assert_allclose(pipeline(np.tile(wave, (72, 1))).lr[3], kept, atol=1e-6)


def test_the_usual_crop_without_a_ramp_is_refused_for_its_shift():
    with pytest.raises(srdata.AlignmentError, match=r"shifts LR by \(-1.5, -1.5\)"):
        srdata.Pipeline(T.Downscale(4, kernel="fourier", grid="origin"))


def test_it_has_no_other_border_and_a_largest_size():
    with pytest.raises(ValueError, match="border is 'mirror', but the kernel 'fourier' always wraps"):
        srdata.Pipeline(T.Downscale(4, kernel="fourier", border="mirror"))
    document = json.loads(srdata.Pipeline(T.Downscale(4, kernel="fourier")).plan((8, 8)).to_json())
    document["steps"][0]["border"] = "mirror"
    with pytest.raises(ValueError, match="always wraps"):
        srdata.Plan.from_json(json.dumps(document))
    with pytest.raises(srdata.ImageError, match=r"From 20,000 to 5,000 .* Crop the image first"):
        srdata.Pipeline(T.Downscale(4, kernel="fourier"))(np.zeros((4, 20_000), np.uint8))
    with pytest.raises(srdata.ImageError, match="From 20,000 to 5,000"):
        srdata.batches([np.zeros((8, 20_000), np.uint8)], srdata.Pipeline(T.Downscale(4, kernel="fourier")))


def test_torch_gives_the_same_with_gradients():
    torch = pytest.importorskip("torch")
    import srdata.torch

    image = torch.rand(1, 12, 18, dtype=torch.float64, generator=torch.manual_seed(0), requires_grad=True)
    small = srdata.torch.resize(image, factor=1 / 3, kernel="fourier")
    np.testing.assert_allclose(small.detach()[0], truncated(image.detach().numpy()[0], (4, 6)), atol=1e-13)
    small.sum().backward()
    np.testing.assert_allclose(image.grad, 1 / 9, atol=1e-13)
