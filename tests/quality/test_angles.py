"""Rotation and shear, made by another library."""

import json

import cv2
import numpy as np
import pytest

import srdata
from srdata import recipes
from srdata._quality.check.report import as_json, as_text
from tests.marks import slow
from tests.quality.pictures import check, degrade, faults, leaves, shrink, write_set

SIZE = 384, 480


def warped(image, linear):
    """About the middle. `linear` takes (x, y) to its new place."""
    middle = (np.array(image.shape[1::-1]) - 1) / 2
    matrix = np.column_stack([linear, middle - linear @ middle])
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def turned(image, degrees):
    return warped(image, cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2])


def five():
    return [leaves(seed, SIZE) for seed in range(5)]


@pytest.mark.parametrize("scale", [slow(1), slow(2), 4])
@pytest.mark.parametrize("degrees", [0, 0.1, -0.3, 2, -10])
def test_a_rotation_is_measured_with_its_sign(degrees, scale):
    hr = leaves(0, SIZE)
    found = srdata.measure_shift(hr, shrink(turned(hr, degrees), scale))
    # OpenCV places its samples to 1/32 of a pixel, which is 0.006° at these corners.
    assert (found.rotation, found.shear) == pytest.approx((degrees, 0), abs=0.01)
    assert (found.dy, found.dx) == pytest.approx((0, 0), abs=0.05)


@pytest.mark.parametrize("make_lr", [shrink, lambda image: degrade(image, 4, 0)], ids=["clean", "degraded"])
@pytest.mark.parametrize(("degrees", "way"), [(0.3, "° counterclockwise"), slow(-3, "° clockwise")])
def test_turned_pairs_are_a_fault_of_rotation_alone(tmp_path, degrees, way, make_lr):
    report = check(*write_set(tmp_path, lambda image: make_lr(turned(image, degrees)), five()))
    assert list(faults(report)) == ["rotation"] and len(faults(report)["rotation"]) == 5
    assert way in report.findings[0].message and report.verdict == "Faults found: a rotation."
    assert json.loads(as_json([report]))["sets"][0]["shift"]["rotation"] == pytest.approx(degrees, abs=0.02)


def test_turns_that_cancel_out_are_found_pair_by_pair(tmp_path):
    angles = iter([0.3, 0, -0.3, 0, 0])
    report = check(*write_set(tmp_path, lambda image: shrink(turned(image, next(angles))), five()))
    assert {kind: sorted(names) for kind, names in faults(report).items()} == {"rotation": ["0.png", "2.png"]}


def test_a_shear_is_named(tmp_path):
    linear = np.array([[1, 0.004], [0.004, 1]])
    report = check(*write_set(tmp_path, lambda image: shrink(warped(image, linear)), five()))
    assert list(faults(report)) == ["shear"]
    assert abs(report.shift.shear) == pytest.approx(np.degrees(0.008), abs=0.01)


@pytest.mark.parametrize("recipe", [recipes.bicubic, recipes.realesrgan, recipes.bsrgan])
def test_aligned_photographs_raise_no_alarm(reference_data, tmp_path, recipe):
    srdata.generate(reference_data / "set5" / "HR", tmp_path / "out", srdata.Pipeline(recipe(4), seed=0), workers=1)
    report = check(tmp_path / "out")
    assert report.ok and not {"rotation", "shear"} & {finding.kind for finding in report.findings}


def test_the_verdict_says_how_far_it_reaches(tmp_path):
    flat = np.full((96, 96, 3), 70, np.uint8)
    text = as_text(check(*write_set(tmp_path, images=[leaves(0), leaves(1), flat])))
    assert "No faults found. Measured on only 2 of 3 pairs: shift within 0.05" in text
    assert "rotation within" in text and "local warps were not measured" in text and "is aligned" not in text


@pytest.mark.parametrize("degrees", [0.3, 1])
def test_a_rotation_under_an_empty_sky_is_no_shift(reference_data, degrees):
    roof = srdata.read_image(reference_data / "photos" / "clic_22ea12c9.png")[:500, :520]
    found = srdata.measure_shift(roof, shrink(turned(roof, degrees)))
    assert found.rotation == pytest.approx(degrees, abs=0.02) and (found.dy, found.dx) == pytest.approx((0, 0), abs=0.1)


def test_one_vague_pair_fails_a_small_set_only_if_it_is_far_off(reference_data, tmp_path):
    out = tmp_path / "out"
    srdata.generate(reference_data / "set5" / "HR", out, srdata.Pipeline(recipes.bsrgan(4), seed=0), workers=1)
    assert check(out / "hr", out / "lr_x4").ok
    woman = out / "lr_x4" / "woman.png"
    srdata.write_image(woman, np.roll(srdata.read_image(woman), 5, axis=1))
    assert faults(check(out / "hr", out / "lr_x4")) == {"shift": ["woman.png"]}
