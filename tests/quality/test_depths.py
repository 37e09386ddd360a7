"""Values that fill only a part of their dtype, and stacks."""

import json

import numpy as np
import pytest
import tifffile

import srdata
from srdata import metrics
from srdata._quality.check.page import write_page
from srdata._quality.check.report import as_text
from tests.marks import slow
from tests.quality.pictures import check, degrade, faults, leaves, shrink, write_set


def twelve_bits(image):
    return np.rint(image * (4095 / 255)).astype(np.uint16)


def hounsfield(image):
    return twelve_bits(image[..., 1]).astype(np.int16) - 1024


DEEP = pytest.mark.parametrize("deepen", [twelve_bits, hounsfield, np.float32])


def deep_set(folder, deepen, make_lr):
    lrs = (deepen(make_lr(leaves(seed))) for seed in range(4))
    return write_set(folder, lambda _: next(lrs), [deepen(leaves(seed)) for seed in range(4)], ".tif")


@DEEP
def test_a_shift_is_measured(deepen):
    found = srdata.measure_shift(deepen(leaves()), deepen(shrink(leaves(), grid="origin")))
    assert (found.dy, found.dx) == pytest.approx((-1.5, -1.5), abs=0.05)


@DEEP
def test_the_resizer_is_named(tmp_path, deepen):
    report = check(*write_set(tmp_path, images=[deepen(leaves(seed)) for seed in range(3)], suffix=".tif"))
    assert not report.findings and report.origins[0].names[0].startswith("MATLAB bicubic")
    assert report.origins[0].differing == 0 and "--white-level" in as_text(report)
    write_page(tmp_path / "page.html", [report])


@pytest.mark.parametrize("deepen", [slow(twelve_bits), hounsfield, slow(np.float32)])
@pytest.mark.parametrize(
    ("make_lr", "kinds"),
    [
        (lambda image: degrade(image, 4, 0), []),
        (lambda image: shrink(image, grid="origin"), ["shift"]),
        (lambda image: shrink(image) * 0.9, ["brightness"]),
        (lambda image: shrink(leaves(99)), ["scene"]),
        (lambda image: image, ["copy"]),
    ],
)
def test_faults_are_those_of_eight_bits(tmp_path, deepen, make_lr, kinds):
    report = check(*deep_set(tmp_path, deepen, make_lr))
    assert list(faults(report)) == kinds and not report.origins


def test_given_levels_replace_the_apparent_ones(tmp_path):
    hr, lr = deep_set(tmp_path, twelve_bits, lambda image: shrink(image) * 0.95)
    assert not check(hr, lr).ok and check(hr, lr, white_level=65535).ok
    with pytest.raises(ValueError, match="white_level is 70000"):
        check(hr, lr, white_level=70000)


def test_every_page_of_a_stack_is_checked(tmp_path, cli):
    pages = [hounsfield(leaves(seed)) for seed in range(2)]
    for side, stack in {"hr": pages, "lr": [shrink(pages[0]), pages[1][::4, ::4]]}.items():
        (tmp_path / side).mkdir()
        tifffile.imwrite(tmp_path / side / "a.tif", np.array(stack), photometric="minisblack")
    assert check(tmp_path / "hr", tmp_path / "lr", pages="first").ok
    result = cli("check", tmp_path / "hr", tmp_path / "lr", "--pages", "items", "--json")
    (finding,) = json.loads(result.stdout)["sets"][0]["findings"]
    assert result.returncode == 1 and "first page" not in result.stderr
    assert (finding["kind"], [file["name"] for file in finding["files"]]) == ("shift", ["a.tif#2"])


def test_score_takes_a_white_level(tmp_path, cli):
    hr, sr = deep_set(tmp_path, twelve_bits, lambda image: degrade(image, 1, 0))
    given, guessed = (cli("score", hr, sr, "--scale", 1, "--rgb", "--json", *o) for o in (["--white-level", 4095], []))
    images = [srdata.read_image(side / "0.tif") for side in (hr, sr)]
    error = np.mean((images[0].astype(float) - images[1])[1:-1, 1:-1] ** 2)
    psnr = json.loads(given.stdout)["images"][0]["psnr"]
    assert psnr == pytest.approx(10 * np.log10(4095**2 / error)) == metrics.psnr(*images, shave=1, white_level=4095)
    assert (given.returncode, guessed.returncode) == (0, 2) and "--white-level" in guessed.stderr
