import json

import cv2
import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import recipes
from srdata import transforms as T
from srdata._base.levels import Levels
from srdata._quality.check.report import as_json, as_text
from srdata._quality.check.sets import check_dataset
from srdata._quality.resizers import KNOWN, identify
from tests.quality.pictures import check, degrade, faults, leaves, shrink, write_set


def brighter(image, levels):
    return np.clip(image + np.array(levels), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("border", ["symmetric", "replicate"])
def test_published_sets_pass_and_show_their_border(reference_data, border, scale):
    report = check(reference_data / "set5" / "HR", reference_data / "set5" / f"LR_uint8_{border}" / f"x{scale}")
    assert report.ok and report.scale == scale
    assert report.origins == [([f"MATLAB bicubic, {border} border"], 5, 0, True)]
    assert [finding.kind for finding in report.findings] == ["untrimmed"] * (scale == 3)


@pytest.mark.parametrize("name", ["LR_BD", "LR_DN"])
def test_published_degraded_sets_pass(reference_data, name):
    report = check(reference_data / "set5" / "HR", reference_data / "set5" / name / "x3")
    assert report.ok and report.shift.reliable and not report.origins


def tensorflow_1(image, size, **options):
    tf = pytest.importorskip("tensorflow")
    return tf.compat.v1.image.resize_bicubic(image[None], size, **options)[0].numpy().round().clip(0, 255).astype("u1")


def torch_corners(image, size):
    torch = pytest.importorskip("torch")
    batch = torch.tensor(image).permute(2, 0, 1)[None].float()
    small = torch.nn.functional.interpolate(batch, size, mode="bilinear", align_corners=True)
    return small[0].permute(1, 2, 0).round().byte().numpy()


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize(
    ("resize", "kinds", "name", "cause"),
    [
        (tensorflow_1, ["shift"], "TensorFlow 1 bicubic", "top left"),
        (lambda i, s: tensorflow_1(i, s, align_corners=True), ["drift"], "bicubic, align_corners", "corner pixels"),
        (torch_corners, ["drift"], "bilinear, align_corners", "corner pixels"),
        (lambda i, s: cv2.resize(i, s[::-1], interpolation=cv2.INTER_NEAREST), ["shift"], "OpenCV, PyT", "top left"),
        (lambda i, s: Image.fromarray(i).resize(s[::-1], 0), ["shift"], "TensorFlow nearest", "Nearest neighbour does"),
        (lambda i, s: Image.fromarray(i).resize(s[::-1]), [], "Pillow bicubic", "Measured on"),
        (lambda i, s: cv2.resize(i, s[::-1], interpolation=cv2.INTER_CUBIC), [], "cubic, no antialias", "Measured on"),
    ],
)
def test_real_resizers_are_named_with_their_fault(tmp_path, resize, kinds, name, cause, scale):
    images = [leaves(0), leaves(1)]
    report = check(*write_set(tmp_path, lambda image: resize(image, (240 // scale, 288 // scale)), images))
    assert list(faults(report)) == kinds
    assert name in as_text(report) and cause in as_text(report)
    options = json.loads(as_json([report]))["sets"][0]["resizers"][0]["options"]
    again = shrink(images[0], scale, **options).astype(int)
    assert np.abs(again - srdata.read_image(tmp_path / "lr" / "0.png")).max() <= 1  # the libraries' own rounding


@pytest.mark.parametrize(
    ("options", "kinds", "cause"),
    [
        ({"grid": "origin"}, ["shift"], "top left"),
        ({"grid": "corners"}, ["drift"], "corner pixels"),
        ({"like": "torch", "antialias": True, "grid": "corners"}, ["shift", "drift"], "while it antialiased"),
    ],
)
def test_the_cause_shows_through_noise_and_jpeg(tmp_path, options, kinds, cause):
    report = check(
        *write_set(
            tmp_path, lambda image: degrade(shrink(image, **options), 1, 0), [leaves(s, (480, 480)) for s in range(4)]
        )
    )
    assert list(faults(report)) == kinds and not report.origins
    assert cause in report.findings[0].remedy


def test_every_known_resizer_is_recognised():
    for name, options in KNOWN.items():
        hr = leaves(0, (96, 120))
        assert name in identify(hr, shrink(hr, **options), KNOWN, Levels(0, 255)).with_edges


def test_a_set_from_two_resizers_names_both_and_blames_one(tmp_path):
    hr, lr = write_set(tmp_path, images=[leaves(seed, (96, 96)) for seed in range(20)])
    for index in range(16, 20):
        srdata.write_image(lr / f"{index}.png", leaves(index, (96, 96))[::4, ::4])
    report = check(hr, lr, workers=3)
    assert [(o.names[0], o.pairs) for o in report.origins] == [(next(iter(KNOWN)), 16), ("TensorFlow 1 bicubic", 4)]
    assert faults(report) == {"shift": ["16.png", "17.png", "18.png", "19.png"]}
    assert as_json([report]) == as_json([check(hr, lr, workers=1)])


def test_pairs_that_are_off_in_different_ways(tmp_path):
    hr, lr = write_set(tmp_path)
    for index, move in enumerate([(9, 0), (-5, 3), (1, -14)]):
        srdata.write_image(lr / f"{index}.png", shrink(np.roll(leaves(index), move, (0, 1))))
    report = check(hr, lr)
    assert faults(report) == {"shift": ["2.png", "0.png", "1.png"]}
    assert "differ between pairs, up to y -1.00, x +14.00" in report.findings[0].message


def test_resizing_without_trimming_is_the_cause_of_its_drift(tmp_path):
    report = check(*write_set(tmp_path, images=[leaves(0, (243, 290)), leaves(1, (241, 291))]))
    assert "drift" in faults(report) and "without first being trimmed" in report.findings[0].remedy


@pytest.mark.slow
def test_heavily_degraded_tiles_pass(tmp_path):
    pipeline = srdata.Pipeline([recipes.realesrgan(4), T.RandomCrop(192)], seed=0)
    pairs = [pipeline(leaves(index % 4), index=index) for index in range(40)]
    lrs = (pair.lr for pair in pairs)
    report = check(*write_set(tmp_path, lambda _: next(lrs), [pair.hr for pair in pairs]))
    assert report.ok and report.shift.reliable


def test_tiles_too_small_to_measure_are_reproduced(tmp_path):
    lrs = (shrink(leaves(seed), like="tf1")[8:20, 8:20] for seed in range(3))
    report = check(*write_set(tmp_path, lambda _: next(lrs), [leaves(seed)[32:80, 32:80] for seed in range(3)]))
    assert list(faults(report)) == ["shift"] and report.shift.dx == -1.5


def test_tiles_cut_after_resizing_get_no_border(tmp_path):
    lrs = (shrink(leaves(seed))[8:40, 8:40] for seed in range(3))
    report = check(*write_set(tmp_path, lambda _: next(lrs), [leaves(seed)[32:160, 32:160] for seed in range(3)]))
    assert report.ok and "away from the edges" in as_text(report) and len(report.origins[0].names) == 2


def test_flat_pairs_are_not_called_aligned(tmp_path):
    report = check(*write_set(tmp_path, images=[np.full((96, 96, 3), 70, np.uint8)] * 2))
    assert report.ok and "cannot show" in report.verdict and not report.origins


def test_each_fault_names_its_own_pair(tmp_path):
    hr, lr = write_set(tmp_path, images=[leaves(seed) for seed in range(14)])
    (lr / "0.png").rename(lr / "stray.png")
    (lr / "1.png").write_bytes((lr / "1.png").read_bytes()[:900])
    changes = {
        2: lambda image: image[:-2],
        3: lambda image: image.astype(np.uint16) * 257,
        4: lambda image: Image.fromarray(image).convert("L"),
        5: lambda image: image[..., ::-1],
        6: lambda image: brighter(image, 12),
        7: lambda image: shrink(leaves(99)),
    }
    for index, change in changes.items():
        srdata.write_image(lr / f"{index}.png", change(shrink(leaves(index))))
    for name, image in {"8.png": leaves(8)[:100, :100], "9.png": leaves(9)[:239]}.items():
        srdata.write_image(hr / name, image)
        srdata.write_image(lr / name, srdata.resize(image, factor=1 / 4))
    assert faults(check(hr, lr, patch=128)) == {
        "orphan": ["0.png", "stray.png"],
        "unreadable": ["1.png"],
        "ratio": ["2.png", "9.png"],
        "depth": ["3.png"],
        "channels": ["4.png"],
        "swapped": ["5.png"],
        "brightness": ["6.png"],
        "scene": ["7.png"],
        "patch": ["8.png"],
    }


@pytest.mark.parametrize(("levels", "kind"), [(-3, "brightness"), ((3, 0, -2), "colour")])
def test_a_small_offset_throughout(tmp_path, levels, kind):
    report = check(*write_set(tmp_path, lambda image: brighter(shrink(image), levels)))
    assert faults(report) == {kind: ["0.png", "1.png", "2.png", "3.png"]}


def test_truncation_is_a_warning(tmp_path):
    report = check(*write_set(tmp_path, lambda image: shrink(image * 1.0).clip(0, 255).astype(np.uint8)))
    assert report.ok and "Round before casting" in as_text(report) and "on doubles" in report.origins[0].names[0]


def test_a_patch_that_the_scale_does_not_divide(tmp_path):
    assert "126 or 129" in check(*write_set(tmp_path, lambda image: shrink(image, 3)), patch=128).findings[0].remedy


@pytest.mark.parametrize("scale", [1, 1.5])
def test_other_scales(tmp_path, scale):
    report = check(*write_set(tmp_path, lambda image: degrade(srdata.resize(image, factor=1 / scale), 1, 0)))
    assert report.ok and report.scale == scale and report.shift.reliable


def test_folders_in_the_wrong_order(tmp_path):
    hr, lr = write_set(tmp_path)
    assert "HR images first" in check(lr, hr).findings[0].remedy


def test_other_ways_to_give_pairs(tmp_path):
    hr, lr = write_set(tmp_path, lambda image: image[::4, ::4])
    (tmp_path / "pairs.txt").write_text("hr/0.png, lr/0.png\nhr/1.png, lr/1.png\n")
    (tmp_path / "some.txt").write_text("hr/2.png\nhr/3.png\n")
    assert faults(check(tmp_path / "pairs.txt")) == {"shift": ["hr/0.png", "hr/1.png"]}
    assert faults(check(tmp_path / "some.txt", lr)) == {"shift": ["hr/2.png", "hr/3.png"]}
    assert faults(check(hr / "0.png", lr / "1.png")) == {"scene": ["0.png"]}
    (lr / "1.png").unlink()
    assert "lr/1.png" in as_text(check(tmp_path / "pairs.txt"))
    with pytest.raises(ValueError, match="give the LR images too"):
        check(hr)


def test_a_generated_dataset_is_held_against_its_manifest(tmp_path):
    hr, _ = write_set(tmp_path)
    out = tmp_path / "out"
    srdata.generate(hr, out, srdata.Pipeline([recipes.bicubic(4)]), workers=1)
    assert check(out).ok and check(out).origins[0].pairs == 4
    assert check(out / "hr", out / "lr_x4").ok
    scales = [
        srdata.Pipeline([recipes.bicubic(2)]),
        srdata.Pipeline([recipes.bicubic(4, like="tf1")], allow_shift=True),
    ]
    srdata.generate(hr, tmp_path / "two", scales, format="pack", workers=1)
    assert [(r.scale, list(faults(r))) for r in check_dataset(tmp_path / "two", None)] == [(2, []), (4, ["shift"])]
    victim = min((out / "lr_x4").rglob("*.png"))
    srdata.write_image(victim, brighter(srdata.read_image(victim), 1))
    assert faults(check(out))["changed"] == [victim.name]


def test_the_command_gives_json_and_a_status(tmp_path, cli):
    hr, lr = write_set(tmp_path, lambda image: image[::4, ::4])
    result = cli("check", hr, lr, "--json", "--html", tmp_path / "page.html")
    report = json.loads(result.stdout)
    assert (result.returncode, report["version"], report["ok"]) == (1, 1, False)
    assert (report["sets"][0]["shift"]["dy"], len(report["sets"][0]["pairs"])) == (-1.5, 4)
    assert "TensorFlow 1 bicubic" in (tmp_path / "page.html").read_text(encoding="utf-8")
    passed, missing = cli("check", hr, lr, "--accept", "shift"), cli("check", hr, tmp_path / "nowhere")
    assert passed.returncode == 0 and passed.stdout.splitlines()[-1].startswith("No faults found. Accepted: a shift.")
    assert missing.returncode == 2 and "nowhere does not exist" in missing.stderr
