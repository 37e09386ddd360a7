import json
import math

import numpy as np
import pytest
from PIL import Image
from scipy import io, signal

import srdata
from srdata import metrics
from tests.quality.pictures import degrade, leaves, shrink, write_set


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


@pytest.mark.parametrize(("name", "expected"), [("matlab", [33.66, 30.39, 28.42]), ("basicsr", [33.67, 30.40, 28.43])])
def test_the_baseline_on_set5_is_the_published_one(reference_data, name, expected):
    scores = [srdata.score(reference_data / "set5" / "HR", protocol=name, scale=s) for s in (2, 3, 4)]
    assert [round(score.psnr, 2) for score in scores] == expected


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
    assert srdata.score(hr, sr, scale=4).psnr == metrics.psnr(gray, round_trip(gray), shave=4)


def test_equal_images_give_valid_json(tmp_path):
    hr, _ = write_set(tmp_path)
    report = json.loads(srdata.score(hr, hr, scale=4).to_json())
    assert (report["psnr"], report["ssim"]) == (None, 1)


def test_no_mean_leaves_an_image_out(tmp_path):
    hr, sr = write_set(tmp_path, round_trip)
    (sr / "0.png").unlink()
    (sr / "1.png").write_bytes(b"")
    srdata.write_image(sr / "2.png", shrink(leaves(2)))
    with pytest.raises(
        srdata.ImageError, match=r"(?s)3 faults.*no SR image.*0\.png.*1\.png is empty.*2\.png: .*shapes"
    ):
        srdata.score(hr, sr, scale=4)


def noisy(image, sigma=10, seed=0):
    return (image + np.random.default_rng(seed).normal(0, sigma, image.shape)).clip(0, 255).round().astype(np.uint8)


@pytest.mark.parametrize("score", [metrics.psnr, metrics.ssim])
@pytest.mark.parametrize("y", [False, True])
def test_a_loaders_signed_range_is_refused_until_it_is_given(score, y):
    pipeline = srdata.Pipeline(srdata.transforms.GaussianNoise(10), seed=0)
    plain, signed = (next(iter(srdata.batches([leaves()], pipeline, 1, value_range=r))) for r in (None, (-1, 1)))
    with pytest.raises(srdata.ImageError, match=r"value_range: \(-1, 1\)"):
        score(signed["hr"], signed["lr"], y=y)
    expected = pytest.approx(score(plain["hr"], plain["lr"], y=y), abs=1e-5)
    assert score(signed["hr"], signed["lr"], y=y, value_range=(-1, 1)) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda v: v / 255, lambda v: v * 1.0),
        (lambda v: v / 255, lambda v: v / 127.5 - 1),
        (lambda v: v / 127.5 - 1, lambda v: v * 1.0),
        (lambda v: v.astype(np.uint16) * 16, lambda v: v.astype(np.uint16) * 257),
    ],
)
def test_two_ranges_are_refused(first, second):
    a, b = first(leaves()), second(noisy(leaves()))
    for pair in ((a, b), (b, a)):
        with pytest.raises(srdata.ImageError, match="Bring both to one range"):
            metrics.psnr(*pair)


def test_poor_results_and_overshoot_are_still_scored():
    hr, rng = leaves() / 255, np.random.default_rng(0)
    untrained = [np.full_like(hr, level) for level in (-0.3, -0.1, 0)] + [rng.normal(0, 1, hr.shape), 0.01 * hr]
    for sr in (*untrained, hr + rng.normal(0, 0.3, hr.shape), 3 * hr):
        assert metrics.psnr(hr, sr) == pytest.approx(-10 * np.log10(np.mean((hr - sr) ** 2)))
    ringing = [srdata.resize(hr, factor=2, kernel=kernel) for kernel in ("bicubic", "lanczos3")]
    assert metrics.psnr(*ringing) > 35


def test_twelve_bits_in_uint16_are_refused_until_white_is_given():
    a, b = leaves().astype(np.uint16) * 16, noisy(leaves()).astype(np.uint16) * 16
    with pytest.raises(srdata.ImageError, match="4095 for 12 bits, or 65535"):
        metrics.psnr(a, b)
    true = metrics.psnr(leaves(), noisy(leaves()))
    assert metrics.psnr(a, b, white_level=4080) == pytest.approx(true)
    assert metrics.psnr(a, b, white_level=65535) == pytest.approx(true + 20 * np.log10(65535 / 4080))


def test_one_dark_picture_does_not_stop_a_set_of_16_bits(tmp_path):
    images = [leaves(0).astype(np.uint16) * 8, leaves(1).astype(np.uint16) * 256]
    hr, sr = write_set(tmp_path, lambda image: image + 1, images)
    assert srdata.score(hr, sr, scale=1, y=False).psnr == pytest.approx(20 * np.log10(65535))


@pytest.mark.parametrize("score", [metrics.psnr, metrics.ssim])
def test_alpha_is_not_scored_and_hides_what_is_transparent(score):
    a, b = leaves(), noisy(leaves())
    opaque = np.full(a.shape[:2], 255, np.uint8)
    assert score(np.dstack([a, opaque]), np.dstack([b, opaque])) == score(a, b)
    assert score(np.dstack([a, opaque]), np.dstack([b, opaque]), alpha="band") > score(a, b)
    alpha = opaque * (np.arange(a.shape[1]) < 100)
    hidden = np.where(alpha[..., None], b, 77).astype(np.uint8)
    expected = pytest.approx(score(a * (alpha[..., None] > 0), b * (alpha[..., None] > 0)))
    assert score(Image.fromarray(np.dstack([a, alpha])), Image.fromarray(np.dstack([hidden, alpha]))) == expected
    assert score(np.dstack([a, alpha]), np.dstack([hidden, alpha]), alpha="premultiply") == expected


@pytest.mark.parametrize("y", [False, True])
@pytest.mark.parametrize("modes", [("RGBA", "RGBA"), ("RGBA", "RGB"), ("RGB", "RGBA")])
def test_opaque_alpha_in_files_changes_no_score(tmp_path, modes, y):
    for side, image, mode in zip(("hr", "sr"), (leaves(), noisy(leaves())), modes, strict=True):
        (tmp_path / side).mkdir()
        Image.fromarray(image).convert(mode).save(tmp_path / side / "a.png")
    found = srdata.score(tmp_path / "hr", tmp_path / "sr", scale=4, y=y)
    assert (found.psnr, found.ssim) == tuple(
        score(leaves(), noisy(leaves()), y=y, shave=4) for score in (metrics.psnr, metrics.ssim)
    )


def test_basicsr_scores_gray_as_three_equal_channels(tmp_path, cli):
    gray = leaves()[..., 1]
    hr, sr = write_set(tmp_path, round_trip, [gray])
    error = np.mean((gray - round_trip(gray).astype(float))[4:-4, 4:-4] ** 2)
    expected = 10 * np.log10(255**2 / error) + 20 * np.log10(255 / 219)
    for option in (["--protocol", "basicsr"], ["--protocol", "BasicSR"], ["--no-round-y"]):
        report = json.loads(cli("score", hr, sr, "--scale", 4, "--json", *option).stdout)
        assert (report["protocol"], report["psnr"]) == ("basicsr", pytest.approx(expected))
    assert "matlab protocol" in cli("score", hr, sr, "--scale", 4).stdout
    assert "Leave --no-round-y out" in cli("score", hr, "--scale", 4, "--protocol", "matlab", "--no-round-y").stderr
    assert "Did you mean 'matlab'" in cli("score", hr, "--scale", 4, "--protocol", "mathlab").stderr


@pytest.mark.parametrize("is_video", [True, False])
def test_video_gets_the_mean_of_its_sequences(tmp_path, is_video):
    scores = {"hard": [], "easy": []}
    for name, count, sigma in (("hard", 2, 20), ("easy", 5, 2)):
        for number in range(count):
            frame = leaves()[: 48 if is_video else 48 + 4 * number, number : number + 64]
            for side, image in (("hr", frame), ("sr", noisy(frame, sigma))):
                (tmp_path / side / name).mkdir(parents=True, exist_ok=True)
                srdata.write_image(tmp_path / side / name / f"{number:08}.png", image)
            scores[name].append(metrics.psnr(frame, noisy(frame, sigma), y=True, shave=4))
    found = srdata.score(tmp_path / "hr", tmp_path / "sr", scale=4)
    means = {name: np.mean(each) for name, each in scores.items()} if is_video else {}
    assert {each["name"]: each["psnr"] for each in json.loads(found.to_json())["sequences"]} == pytest.approx(means)
    expected = np.mean(list(means.values()) or scores["hard"] + scores["easy"])
    assert f"{expected:.2f}" in str(found).splitlines()[-1]


@pytest.mark.parametrize("score", [metrics.psnr, metrics.ssim])
def test_clips_get_the_mean_of_their_frames(score):
    frames = np.stack([leaves(seed)[:40, :48] for seed in range(4)])
    results = np.stack([noisy(frame, 3 * number + 1) for number, frame in enumerate(frames)])
    expected = pytest.approx(np.mean([score(*pair, y=True) for pair in zip(frames, results, strict=True)]))
    assert score(frames, results, y=True) == expected
    assert score(frames.reshape(2, 2, 40, 48, 3), results.reshape(2, 2, 40, 48, 3), y=True) == expected
    small = srdata.resize(frames.reshape(2, 2, 40, 48, 3), factor=1 / 4, kernel="box")
    assert np.array_equal(small[1, 0], shrink(frames[2], kernel="box"))


def test_alpha_does_not_hide_two_depths(tmp_path):
    hr, sr = write_set(
        tmp_path, lambda image: image[..., :3].astype(np.uint16), [np.dstack([leaves(), leaves()[..., 0]])]
    )
    for places in ((hr, sr), (sr, hr)):
        with pytest.raises(srdata.ImageError, match="same depth"):
            srdata.score(*places, scale=1, white_level=255)
