"""What is a fault, what is a warning, and what can be accepted."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import recipes
from srdata._quality.check.report import as_json, as_text
from tests.marks import slow
from tests.quality.pictures import check, degrade, faults, leaves, shrink, write_set


def dark(image):
    return np.rint(image * 0.15).astype(np.uint8)


def hazy(image):
    clear = np.linspace(0.25, 0.8, len(image))[:, None, None]
    return np.rint(image * clear + np.array([215, 225, 240]) * (1 - clear)).astype(np.uint8)


@pytest.mark.parametrize("make_lr", [dark, slow(hazy)])
def test_the_option_that_a_finding_names_accepts_it(tmp_path, make_lr):
    hr, lr = write_set(tmp_path, make_lr)
    (finding,) = check(hr, lr).findings
    assert finding.fault and f"--accept {finding.kind}" in finding.remedy and "make LR again" not in finding.remedy
    report = check(hr, lr, accept="brightness")
    assert report.ok and report.verdict.startswith("No faults found. Accepted: a ")
    assert json.loads(as_json([report]))["sets"][0]["findings"][0]["accepted"]


def test_accepting_one_kind_hides_no_other(tmp_path):
    hr, lr = write_set(tmp_path, lambda image: dark(shrink(image, grid="origin")))
    assert list(faults(check(hr, lr, accept=["brightness"]))) == ["shift"]
    assert check(hr, lr, accept=["brightness, shift"]).ok
    with pytest.raises(ValueError, match=r"(?s)accept is 'dark'.*brightness"):
        check(hr, lr, accept=["dark"])


@pytest.mark.parametrize("lr_mode", ["L", "RGB"])
def test_one_gray_pair_is_a_warning(tmp_path, lr_mode):
    images = [leaves(0), leaves(1), leaves(2)[..., 1]]
    hr, lr = write_set(tmp_path, images=images)
    Image.fromarray(shrink(images[2])).convert(lr_mode).save(lr / "2.png")
    report = check(hr, lr)
    assert report.ok and [(finding.kind, finding.files[0][0]) for finding in report.findings] == [("channels", "2.png")]


@pytest.mark.parametrize(
    "save",
    [lambda image: image, lambda image: image.astype(np.uint16) * 257, lambda i: Image.fromarray(i).convert("RGBA")],
)
def test_copies_of_hr_are_a_fault(tmp_path, save):
    hr, lr = write_set(tmp_path, lambda image: degrade(image, 1, 0))
    srdata.write_image(lr / "1.png", save(leaves(1)))
    assert faults(check(hr, lr))["copy"] == ["1.png"]


def test_a_copied_folder_is_a_fault(tmp_path):
    hr, _ = write_set(tmp_path)
    assert check(hr, shutil.copytree(hr, tmp_path / "copy")).verdict == "Faults found: copies of HR."


@pytest.mark.parametrize("image", [leaves(), np.zeros((32, 32), np.uint8)], ids=["picture", "blank"])
def test_one_folder_given_twice_never_passes(tmp_path, image):
    hr, lr = write_set(tmp_path, images=[image])
    (lr / "0.png").unlink()
    (lr / "0.png").hardlink_to(hr / "0.png")
    for other in (hr, lr / ".." / "hr", lr):
        assert faults(check(hr, other, accept="copy")) == {"same-file": ["0.png"]}
    with pytest.raises(ValueError, match="same-file"):
        check(hr, hr, accept="same-file")


@pytest.mark.parametrize(
    ("orientation", "size", "kind"), [(6, (240, 288), "ratio"), (8, (240, 240), "scene"), (3, (240, 288), "scene")]
)
def test_an_orientation_that_lr_ignored_is_named(tmp_path, orientation, size, kind):
    hr, lr = write_set(tmp_path, images=[leaves(0), leaves(1, size)])
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(leaves(1, size)).save(hr / "1.png", exif=exif)
    report = check(hr, lr)
    assert faults(report) == {kind: ["1.png"]} and f"EXIF orientation {orientation}" in as_text(report)


def test_an_interrupted_update_is_unfinished_however_it_is_opened(tmp_path, monkeypatch):
    hr, _ = write_set(tmp_path)
    out, pipeline = tmp_path / "out", srdata.Pipeline(recipes.bicubic(4))
    srdata.generate(hr, out, pipeline, workers=1)
    srdata.write_image(hr / "0.png", leaves(9))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("srdata._generate.workspace.move_atomically", interrupt)  # as the new files enter the dataset
    with pytest.raises(KeyboardInterrupt):
        srdata.generate(hr, out, pipeline, workers=1)
    lr = out / "lr_x4"
    for given in [
        (out,),
        (out, lr),
        (out / "hr", lr),
        (hr, lr),
        (hr, out),
        (out / "hr",),
        (out / "hr/0.png", lr / "0.png"),
    ]:
        report = check(*given, accept="unreadable")
        assert not report.ok and "is not finished" in as_text(report)


@pytest.mark.slow
def test_generated_photographs_give_no_warning(reference_data, tmp_path, told):
    srdata.generate(reference_data / "photos", tmp_path / "out", srdata.Pipeline(recipes.bicubic(4)), workers=1)
    assert not check(tmp_path / "out", workers=1).findings and not told()
