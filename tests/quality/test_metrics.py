import json
import math

import numpy as np
import pytest
from scipy import io, signal

import srdata
from srdata import metrics
from srdata._quality.score import Protocol, score_dataset
from tests.quality.pictures import degrade, leaves, shrink, write_set

PAPERS = Protocol(scale=4, y=True, shave=4, round_y=True)


def round_trip(image, scale=4, **options):
    return srdata.resize(shrink(image, scale, **options), image.shape[:2], **options)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_scores_match_matlab(reference_data, scale):
    saved = io.loadmat(reference_data / "matlab_scores" / f"result_Set5_SRF_{scale}.mat")
    psnrs, ssims = (next(saved[key] for key in saved if name in key.upper())[:, 0] for name in ("PSNR", "SSIM"))
    for image, psnr, ssim in zip(srdata.open_source(reference_data / "set5" / "HR"), psnrs, ssims, strict=False):
        hr = image[: image.shape[0] // scale * scale, : image.shape[1] // scale * scale]
        sr = round_trip(hr, scale, border="replicate")
        assert metrics.psnr(hr, sr, y=True, shave=scale) == pytest.approx(psnr, abs=1e-9)
        assert metrics.ssim(hr, sr, y=True, shave=scale) == pytest.approx(ssim, abs=1e-9)


@pytest.mark.parametrize(("round_y", "expected"), [(True, [33.66, 30.39, 28.42]), (False, [33.67, 30.40, 28.43])])
def test_the_baseline_on_set5_is_the_published_one(reference_data, round_y, expected):
    scores = [score_dataset(reference_data / "set5" / "HR", None, Protocol(s, True, s, round_y)) for s in (2, 3, 4)]
    assert [round(score.mean.psnr, 2) for score in scores] == expected


def test_psnr_by_hand():
    black, red = np.zeros((4, 4, 3), np.uint8), np.full((4, 4, 3), (255, 0, 0), np.uint8)
    assert metrics.psnr(black, red) == pytest.approx(10 * math.log10(3))
    assert metrics.psnr(black, red, y=True) == pytest.approx(20 * math.log10(255 / 65))
    assert metrics.psnr(black, red, y=True, round_y=False) == pytest.approx(20 * math.log10(255 / 65.481))
    assert metrics.psnr(red, red) == math.inf


def test_ssim_follows_its_formula():
    a, b = leaves()[:40, :50, 1].astype(float), degrade(leaves(), 1, 0)[:40, :50, 1].astype(float)
    window = np.outer(*[signal.windows.gaussian(11, 1.5)] * 2)
    ma, mb, aa, bb, ab = (signal.convolve2d(v, window / window.sum(), "valid") for v in (a, b, a * a, b * b, a * b))
    c1, c2 = 2.55**2, 7.65**2
    similarity = (2 * ma * mb + c1) * (2 * (ab - ma * mb) + c2) / (ma**2 + mb**2 + c1) / (aa - ma**2 + bb - mb**2 + c2)
    assert metrics.ssim(a.astype(np.uint8), b.astype(np.uint8)) == pytest.approx(similarity.mean(), abs=1e-12)


@pytest.mark.parametrize("score", [metrics.psnr, metrics.ssim])
def test_depth_gray_and_shave(score):
    a, b = leaves(), round_trip(leaves())
    for options in ({}, {"y": True, "round_y": False}):
        expected = pytest.approx(score(a, b, **options), abs=1e-9)
        assert score(a.astype(np.uint16) * 257, b.astype(np.uint16) * 257, **options) == expected
        assert score(a / 255, b / 255, **options) == expected
    assert score(a[..., 0], b[..., 0], y=True) == score(a[..., 0], b[..., 0])
    assert score(a, b, shave=3) == score(a[3:-3, 3:-3], b[3:-3, 3:-3])


def test_sixteen_bits_are_not_cut_to_eight():
    a = leaves().astype(np.uint16) * 256
    assert metrics.psnr(a, a + 1) == pytest.approx(20 * math.log10(65535))
    assert metrics.psnr(a, a + 10, y=True) == pytest.approx(20 * math.log10(65535 / 8.6), abs=0.1)  # 219/255 of 10


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (leaves(), leaves()[1:], {}, "same size"),
        (leaves(), leaves() / 255, {}, "uint8 and float64"),
        (leaves() * 1.0, leaves() * 1.0, {}, "white at 1"),
        (leaves() / 255, leaves() * np.nan, {}, "NaN"),
        (leaves(), leaves(), {"shave": 115}, "shave is 115"),
        (leaves(), leaves(), {"shave": -1}, "shave is -1"),
        (np.zeros((20, 20, 6)), np.zeros((20, 20, 6)), {"y": True}, "6 bands"),
    ],
)
def test_images_that_have_no_score(a, b, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.ssim(a, b, **options)


def test_score_command(tmp_path, cli):
    images = [leaves(0, (99, 130)), leaves(1)]
    hr, sr = write_set(
        tmp_path, lambda image: round_trip(image[: len(image) // 4 * 4, : image.shape[1] // 4 * 4]), images
    )
    expected = metrics.psnr(images[0][:96, :128], round_trip(images[0][:96, :128]), y=True, shave=4)
    report = json.loads(cli("score", hr, sr, "--scale", 4, "--json").stdout)
    assert (report["version"], report["baseline"], report["images"][0]["psnr"]) == (1, False, expected)
    assert report["psnr"] == pytest.approx(np.mean([image["psnr"] for image in report["images"]]))
    baseline = cli("score", hr, "--scale", 4, "--rgb", "--shave", 0).stdout
    assert "Bicubic baseline" in baseline and f"{metrics.psnr(images[1], round_trip(images[1])):.2f}" in baseline


def test_a_gray_reference_is_not_turned_into_luma(tmp_path):
    gray = leaves()[..., 1]
    hr, sr = write_set(tmp_path, lambda image: np.dstack([round_trip(image)] * 3), [gray])
    assert score_dataset(hr, sr, PAPERS).mean.psnr == metrics.psnr(gray, round_trip(gray), shave=4)


def test_equal_images_give_valid_json(tmp_path):
    hr, _ = write_set(tmp_path)
    report = json.loads(score_dataset(hr, hr, PAPERS).as_json())
    assert (report["psnr"], report["ssim"]) == (None, 1)


def test_no_mean_leaves_an_image_out(tmp_path):
    hr, sr = write_set(tmp_path, round_trip)
    (sr / "0.png").unlink()
    (sr / "1.png").write_bytes(b"")
    srdata.write_image(sr / "2.png", shrink(leaves(2)))
    with pytest.raises(
        srdata.ImageError, match=r"(?s)3 faults.*no SR image.*0\.png.*1\.png is empty.*2\.png: .*shapes"
    ):
        score_dataset(hr, sr, PAPERS)
