import csv

import numpy as np
import pytest
import torch
from PIL import Image

import srdata
from srdata import metrics
from srdata.torch import evaluate, upscale
from tests.quality.pictures import leaves, shrink, write_set


def lanczos(images):
    return srdata.torch.resize(images, factor=4, kernel="lanczos3")


def blocks(images):
    return images.repeat_interleave(4, -1).repeat_interleave(4, -2)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    images = [leaves(0, (99, 130)), leaves(1, (96, 96))[..., 1]]
    return write_set(tmp_path_factory.mktemp("set"), lambda hr: shrink(hr[:96, : hr.shape[1] // 4 * 4]), images)


@pytest.fixture(scope="module")
def table(folders):
    models = {"Lanczos": lanczos, "=a|b_c & d": blocks}
    return evaluate(models, {"Leaves": folders[0]}, scale=4, metrics={"l1": torch.nn.L1Loss()})


@pytest.mark.parametrize(("protocol", "expected"), [("matlab", 28.42), ("basicsr", 28.43)])
def test_the_bicubic_row_on_set5_is_the_published_one(reference_data, protocol, expected):
    found = evaluate({}, {"Set5": reference_data / "set5/HR"}, scale=4, protocol=protocol)
    assert round(found["Bicubic", "Set5", "psnr"], 2) == expected


@pytest.mark.parametrize("protocol", ["matlab", "basicsr"])
def test_scores_equal_those_of_saved_results(folders, tmp_path, protocol):
    hr, lr = folders
    for path in lr.iterdir():
        srdata.write_image(tmp_path / path.name, upscale(lanczos, srdata.read_image(path, mode="rgb")))
    saved = srdata.score(hr, tmp_path, protocol=protocol, scale=4)
    sets = {"HR": hr, "places": (hr, lr), "source": srdata.open_source(hr, lr, mode=None, trim=True)}
    found = evaluate({"Lanczos": lanczos}, sets, scale=4, protocol=protocol)
    for name in sets:
        assert found.scores("Lanczos", name, "psnr") == {score.name: score.psnr for score in saved.images}
        assert found["Lanczos", name, "ssim"] == saved.ssim
    assert found["bicubic", "HR", "psnr"] == srdata.score(hr, protocol=protocol, scale=4).psnr


def test_a_further_metric_gets_the_rounded_result():
    from torchmetrics.image import PeakSignalNoiseRatio

    further = {"theirs": PeakSignalNoiseRatio(data_range=1.0)}
    found = evaluate({"m": lanczos}, {"s": [leaves()]}, scale=4, y=False, shave=0, metrics=further)
    assert found["m", "s", "theirs"] == pytest.approx(found["m", "s", "psnr"], abs=1e-4)
    assert found.to_markdown().count("**") == 6


def test_markdown_latex_and_csv(table):
    psnr = table["Lanczos", "Leaves", "psnr"]
    lines = table.to_markdown().splitlines()
    assert [cell.strip() for cell in lines[0].split("|")[1:3]] == ["Method", "Leaves PSNR"]
    assert "Bicubic" in lines[2] and f"**{psnr:.2f}**" in lines[3] and r"=a\|b\_c \& d" in lines[4]
    assert "matlab protocol" in lines[-1]
    latex = table.to_latex()
    assert rf"Lanczos & \textbf{{{psnr:.2f}}}" in latex and r"=a\textbar{}b\_c \& d & " in latex
    rows = list(csv.DictReader(table.to_csv().splitlines()))
    assert [row["method"] for row in rows] == ["Bicubic", "Lanczos", "'=a|b_c & d"]
    assert float(rows[1]["psnr"]) == psnr
    with pytest.raises(KeyError, match="Did you mean 'Leaves'"):
        table["Lanczos", "leaves", "psnr"]


def test_the_figure_shows_true_pixels_and_replaces_only_itself(table, tmp_path):
    for images in (None, ["Leaves/0.png", "Leaves/1.png"]):
        table.figure(tmp_path / "crops.png", images)
    drawn = np.asarray(Image.open(tmp_path / "crops.png"))
    left = 20 + round(192 * 128 / 96) + 8
    crop = drawn[20 : 20 + 192 : 3, left : left + 192 : 3]
    windows = np.lib.stride_tricks.sliding_window_view(leaves(0, (99, 130)), crop.shape)
    assert (windows == crop).all(axis=(2, 3, 4, 5)).any()
    srdata.write_image(tmp_path / "mine.png", leaves())
    with pytest.raises(FileExistsError):
        table.figure(tmp_path / "mine.png")


def test_video_is_averaged_by_sequence(tmp_path):
    expected = []
    for seed, (name, count) in enumerate({"short": 2, "long": 4}.items()):
        (tmp_path / name).mkdir()
        frames = [leaves(seed)[:48, number : number + 64] // (1 + 3 * seed) for number in range(count)]
        for number, frame in enumerate(frames):
            srdata.write_image(tmp_path / name / f"{number:03}.png", frame)
        expected.append(metrics.psnr(np.stack(frames), upscale(blocks, srdata.resize(np.stack(frames), (12, 16)))))
    sets = {"frames": tmp_path, "clips": srdata.open_clips(tmp_path)}
    found = evaluate({"m": blocks}, sets, scale=4, y=False, shave=0)
    assert [found["m", name, "psnr"] for name in sets] == pytest.approx([np.mean(expected)] * 2)
    assert set(found.scores("m", "frames", "psnr")) == {"short", "long"}


def test_twelve_bits_are_refused_before_a_model_runs():
    sets = {"deep": [leaves().astype(np.uint16) * 16]}
    with pytest.raises(srdata.ImageError, match="4095"):
        evaluate({"m": lambda _: pytest.fail("It ran.")}, sets, scale=4)
    deep = evaluate({"m": blocks}, sets, scale=4, white_level=4080)
    plain = evaluate({"m": blocks}, {"deep": [leaves()]}, scale=4)
    assert deep["m", "deep", "psnr"] == pytest.approx(plain["m", "deep", "psnr"], abs=0.05)  # 8 bits round more


def test_refusals_name_the_model_and_the_file(folders):
    with pytest.raises(srdata.AlignmentError, match=r"m on 0\.png in s: .*model of scale 2"):
        evaluate({"m": blocks}, {"s": folders[0]}, scale=2)
    with pytest.raises(srdata.AlignmentError, match="does not fit scale=2"):
        evaluate({}, {"s": folders}, scale=2)
    with pytest.raises(TypeError, match="dict by name"):
        evaluate(blocks, {"s": folders}, scale=4)
    with pytest.raises(ValueError, match="Choose another"):
        evaluate({"Bicubic": blocks}, {"s": folders}, scale=4)
