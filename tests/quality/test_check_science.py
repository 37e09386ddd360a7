"""`check`, and the measuring when a source is opened, on scans, maps with gaps, raw frames and volumes."""

import numpy as np
import pytest
import tifffile

import srdata
from srdata import transforms as T
from tests.marks import slow
from tests.quality.pictures import leaves, shrink


def kinds(report):
    return sorted({fault.kind for fault in report.faults})


def train(pairs):
    return next(iter(srdata.batches(pairs, srdata.Pipeline([T.RandomCrop(48)]), 1, num_workers=0)))


def head(side, rng):
    """A bright skull around a dim brain with some spots, on black."""
    y, x = (np.indices((side, side)) + 0.5) / side * 2 - 1

    def ellipse(down, across, height, width):
        return ((y - down) / height) ** 2 + ((x - across) / width) ** 2 < 1

    height, width = rng.uniform(0.72, 0.9), rng.uniform(0.6, 0.75)
    slice_ = ellipse(0, 0, height, width) - rng.uniform(0.5, 0.8) * ellipse(-0.01, 0, height - 0.06, width - 0.05)
    for _ in range(6):
        slice_ += rng.uniform(0, 0.2) * ellipse(*rng.uniform(-0.4, 0.4, 2), *rng.uniform(0.04, 0.25, 2))
    return slice_


def truncated(side, lr_side, sigma, seed, *, ramp=True):
    """The magnitudes of a scan, and of the middle of its k-space. The ramp puts LR's samples at its pixels' centres."""
    rng = np.random.default_rng(seed)
    scan = head(side, rng) + sigma * (rng.normal(size=(side, side)) + 1j * rng.normal(size=(side, side)))
    middle = slice((side - lr_side) // 2, (side + lr_side) // 2)
    phase = np.exp(2j * np.pi * (np.arange(lr_side) - lr_side // 2) / side * (side / lr_side - 1) / 2 * ramp)
    kept = np.fft.fftshift(np.fft.fft2(scan))[middle, middle] * np.outer(phase, phase)
    low = np.fft.ifft2(np.fft.ifftshift(kept)) * (lr_side / side) ** 2
    if seed % 2:  # a scan of its own, with its own noise
        low += sigma * (rng.normal(size=low.shape) + 1j * rng.normal(size=low.shape))
    return np.abs(scan).astype("f") / 2, np.abs(low).astype("f") / 2


@pytest.mark.parametrize(
    ("side", "lr_side", "sigma"),
    [(128, 32, 0), (128, 32, 0.03), slow(128, 64, 0.03), slow(192, 64, 0), slow(256, 32, 0)],
)
def test_truncated_k_space_is_aligned(side, lr_side, sigma):
    pairs = [truncated(side, lr_side, sigma, seed) for seed in range(8)]
    assert not kinds(srdata.check(pairs, workers=1))
    train(pairs)


def test_truncated_k_space_without_the_ramp_is_shifted():
    pairs = [truncated(128, 32, 0.03, seed, ramp=False) for seed in range(4)]
    report = srdata.check(pairs, workers=1)
    assert kinds(report) == ["shift"] and (report.shifts[4].dy, report.shifts[4].dx) == pytest.approx(
        (-1.5, -1.5), abs=0.1
    )
    with pytest.raises(srdata.AlignmentError, match="shifted"):
        train(pairs)


def terrain(seed, marker, **options):
    """Heights with a lake and scattered pixels that lack data. LR has a cloud of its own."""
    hr = leaves(seed)[..., 1] * np.float32(8) + 100
    lr = shrink(hr, **options)
    hr[40:120, 80:200] = hr[::7, ::11] = lr[10:30, 20:50] = lr[40:55, 5:25] = marker
    return hr, lr


@pytest.mark.parametrize("marker", [np.nan, -9999, slow(-3.4e38)])
def test_gaps_neither_feign_a_fault_nor_hide_one(marker, tmp_path):
    report = srdata.check([terrain(seed, marker) for seed in range(2)], workers=1)
    assert report.ok and [finding.kind for finding in report.findings] == ["nodata"]
    assert abs(report.shifts[4].dx) < 0.03
    report.write_html(tmp_path / "page.html")
    shifted = [terrain(seed, marker, grid="origin") for seed in range(2)]
    assert kinds(srdata.check(shifted, workers=1)) == ["shift"]
    brighter = [(hr, lr + np.float32(200) * (lr > 0)) for hr, lr in shifted]
    assert kinds(srdata.check(brighter, workers=1)) == ["brightness", "shift"]
    assert srdata.measure_shift(*shifted[0]).dx == pytest.approx(-1.5, abs=0.03)


def test_a_marker_that_a_resizer_averaged_in_is_a_fault():
    hr = leaves()[..., 1] * np.float32(8)
    hr[40:120, 80:200] = -9999
    assert kinds(srdata.check([(hr, shrink(hr))])) == ["smeared"]


def packed(image, order, **options):
    """Linear 14-bit raw of a sensor with half the picture's size. `order` has the place of each channel in a block."""
    sensor = shrink((image / np.float32(255)) ** 2.2, 2, **options).clip(0) * (0.5, 1, 0.6) * 15000 + 512
    return np.dstack([sensor[y::2, x::2, y + x] for y, x in order]).astype(np.uint16)


@pytest.mark.parametrize("order", [((0, 0), (0, 1), (1, 0), (1, 1)), slow(((0, 0), (0, 1), (1, 1), (1, 0)))])
def test_packed_raw_is_measured_against_rgb(order):
    images = [leaves(seed, (384, 384)) for seed in range(3)]
    report = srdata.check([(image, packed(image, order)) for image in images], workers=1)
    assert not kinds(report) and report.shifts[4].reliable
    assert kinds(srdata.check([(image, packed(np.roll(image, 1, 1), order)) for image in images], workers=1)) == [
        "shift"
    ]
    assert kinds(srdata.check([(images[0], packed(images[1], order))])) == ["scene"]


def volume(seed):
    first, second, third = (leaves(seed + at)[:128, :128, 1].astype("f") for at in range(3))
    angle = np.arange(16)[:, None, None] / 3
    return (first + np.sin(angle) * second + np.cos(angle) * third + 400).astype(np.uint16)


@pytest.mark.parametrize(
    ("thinned", "options", "expected"),
    [
        (lambda hr: hr.reshape(4, 4, 128, 128).mean(1), {}, []),
        (lambda hr: hr.reshape(8, 2, 128, 128).mean(1), {"grid": "origin"}, ["shift"]),
        (lambda hr: hr[::2], {}, ["timing"]),
        (lambda hr: hr[:15].reshape(5, 3, 128, 128).mean(1), {}, ["ratio"]),
    ],
)
def test_volumes_whose_depths_differ(tmp_path, thinned, options, expected):
    for side in ("hr", "lr"):
        (tmp_path / side).mkdir()
    lr = np.stack([shrink(each.astype("f"), 2, **options) for each in thinned(volume(0))]).round().astype(np.uint16)
    for side, stack in (("hr", volume(0)), ("lr", lr)):
        tifffile.imwrite(tmp_path / side / "a.tif", stack, photometric="minisblack")
    report = srdata.check(tmp_path / "hr", tmp_path / "lr")
    assert kinds(report) == expected
    report.write_html(tmp_path / "page.html")


@pytest.mark.parametrize(("own", "options", "expected"), [(2, {}, []), (0, {}, []), (2, {"grid": "origin"}, ["shift"])])
def test_one_target_for_several_frames(tmp_path, own, options, expected):
    for seed in range(2):
        frames = [leaves(seed)[:128, 6 * at :][:, :128] for at in range(5)]
        for side in ("hr", "lr"):
            (tmp_path / side / str(seed)).mkdir(parents=True)
        srdata.write_image(tmp_path / f"hr/{seed}/im{own}.png", frames[own])
        for at, frame in enumerate(frames):
            srdata.write_image(tmp_path / f"lr/{seed}/im{at}.png", shrink(frame, **options))
    hr, lr = tmp_path / "hr", tmp_path / "lr"
    for given in ((hr, lr), (f"{hr}/{{a}}/im{own}.png", f"{lr}/{{a}}/{{b}}.png"), (srdata.open_clips(hr, lr),)):
        report = srdata.check(*given, workers=1)
        assert kinds(report) == expected and "2 at scale 4" in str(report)
