"""Training files in the form of BasicSR's and Real-ESRGAN's, and the recipe's options under their names."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from tests.reference import textured_image

SYNTHETIC = Path(__file__).with_name("basicsr-training.yml").read_text()
PAIRED = """
model_type: SRModel
scale: 3
manual_seed: 10
datasets:
  train: {type: PairedImageDataset, dataroot_gt: hr, dataroot_lq: lr, gt_size: 24, use_hflip: true, use_rot: true}
  val: {type: PairedImageDataset}
"""
CHANGED = {"noise_range": (1, 15), "jpeg_range2": (60, 90), "kernel_list2": ("iso", "aniso"), "kernel_prob2": (3, 1)}
DEFAULTS = recipes.realesrgan.__kwdefaults__


@pytest.fixture
def read(tmp_path):
    def read(text, *changes):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "train.yml").write_text(text)
        return Pipeline.from_basicsr(tmp_path / "train.yml")

    return read


def sharpened(pipeline):
    return [step.on for step in pipeline.plan((400, 400, 3), index=0).steps if step.kind == "sharpen"]


def test_a_file_gives_its_pipeline_and_no_warning(read, told, tmp_path):
    pipeline = read(SYNTHETIC)
    flip, frame = T.RandomFlip(vertical=False, transpose=False), T.RandomCrop(400, pad=True)
    assert pipeline == Pipeline([flip, frame, recipes.realesrgan(2, **CHANGED), T.RandomCrop(128)], seed=7)
    assert not told()
    pipeline.save(tmp_path / "saved.yaml")
    assert repr(Pipeline.load(tmp_path / "saved.yaml")) == repr(pipeline)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([], ["both"]),
        ([("l1_gt_usm: True", "l1_gt_usm: off")], ["lr"]),
        ([("RealESRGANModel", "RealESRNetModel\ngt_usm: False")], []),
        ([("RealESRGANModel", "RealESRNetModel\ngt_usm: True")], ["both"]),
        (
            [("RealESRGANDataset", "RealESRGANPairedDataset"), ("scale: 2", "scale: 2\nhigh_order_degradation: no")],
            ["hr"],
        ),
    ],
)
def test_each_model_sharpens_what_it_does_in_the_release(read, changes, expected):
    assert sharpened(read(SYNTHETIC, *changes)) == expected


def test_a_paired_file_keeps_lr_and_checks_its_scale(read, told):
    pipeline, hr, lr = read(PAIRED), textured_image((60, 90, 3)), textured_image((20, 30, 3), seed=1)
    assert not told()
    expected = Pipeline([T.RandomCrop(24), T.RandomFlip()], seed=10)
    np.testing.assert_array_equal(pipeline(hr, lr, index=1).lr, expected(hr, lr, index=1).lr)
    bicubic = srdata.resize(hr, factor=1 / 3, rounding="once")
    np.testing.assert_array_equal(pipeline(hr, index=1).lr, expected(hr, bicubic, index=1).lr)
    with pytest.raises(srdata.AlignmentError, match="has scale 2"):
        pipeline(hr, hr[::2, ::2], index=1)
    assert read(PAIRED, ("use_hflip", "use_flip")) == pipeline
    tuned = read(PAIRED, ("SRModel", "RealESRGANModel"))(hr, lr, index=1)
    np.testing.assert_array_equal(tuned.lr, expected(hr, lr, index=1).lr)
    assert not np.array_equal(tuned.hr, expected(hr, lr, index=1).hr)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("noise_range:", "noise_rang:", "noise_rang: did you mean noise_range?"),
        ("noise_range:", "noise_rang:", "noise_range: no value is given"),
        ("use_rot: False", "use_rot: False\n    mean: [0.5, 0.5, 0.5]", "mean: give the loader value_range"),
        ("queue_size: 60", "speckle_prob: 0.1", "speckle_prob: it has no effect"),
        ("gt_size: *size", "gt_size: 64", "the release reads it from the other section"),
        ("&size 128", "&size 512", "exceeds the release's frame"),
        ("scale: 2", "scale: 4\nscale: 2", "scale in line 4: it is given again"),
    ],
)
def test_what_is_not_followed_is_named(read, told, old, new, words):
    read(SYNTHETIC, (old, new))
    assert words in told()[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 15]", "[15, 1]", r"line 13, column 14: noise_range is the reversed range"),
        ("[1, 15]", "(1, 15)", "round brackets"),
        ("[3, 1]", "[3, 1, 1]", "kernel_prob2 is .* Give 2 numbers"),
        ("'aniso']", "'skew']", "kernel_list2 is 'skew'"),
        ("scale: 2", "scale: 3", "gt_size is 128, which scale 3 does not divide. Give 129"),
        ("scale: 2", "", "scale is None"),
        ("RealESRGANDataset", "FFHQDataset", "type is 'FFHQDataset', a dataset that is not read"),
        ("scale: 2", "scale: 2\nhigh_order_degradation: False", "RealESRGANDataset cannot serve"),
        ("datasets:", "data:", "has no datasets"),
        ("!!float 2e-4", "!!python/name:math.pi ", "nothing is evaluated"),
        ("!!float 2e-4", "[" * 200, "levels deep"),
        (
            "name: mine",
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "aliases",
        ),
        ("name: mine", "#" * 2**22, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_explained(read, old, new, message):
    with pytest.raises(ValueError, match=f"train.yml.*{message}"):
        read(SYNTHETIC, (old, new))


def test_defaults_print_as_ever_and_every_option_counts():
    listed = {name: list(value) if isinstance(value, tuple) else value for name, value in DEFAULTS.items()}
    assert repr(recipes.realesrgan(**listed)) == "realesrgan(scale=4, sharpen=True)"
    assert list(inspect.signature(recipes.realesrgan).parameters)[2:] == list(DEFAULTS)
    made = {recipes.realesrgan()}
    for name, value in DEFAULTS.items():
        if isinstance(value, tuple):
            other = (value[0], value[1] + 1) if len(value) == 2 else value[1:] + value[:1]
        else:
            other = {21: 9, None: (1, 2, 3), "realesrgan": "trainner"}.get(value, 0.25)
        made.add(recipes.realesrgan(**{name: other}))
        with pytest.raises((TypeError, ValueError), match=f"realesrgan: {name} is"):
            recipes.realesrgan(**{name: "wide"})
    assert len(made) == 1 + len(DEFAULTS)


def test_the_options_are_what_is_drawn():
    options = {"gaussian_noise_prob": 1, "gaussian_noise_prob2": 0, "second_blur_prob": 0, "resize_prob": (0, 1, 0)}
    options |= {"resize_range": (0.5, 2), "blur_kernel_size": 9, "sinc_prob": 0, "final_sinc_prob": 1}
    pipeline = Pipeline(recipes.realesrgan(**CHANGED, **options), seed=0)
    for index in range(100):
        plan = pipeline.plan((200, 200, 3), index=index)
        drawn = plan.params
        assert 1 <= drawn["noise1.sigma"] <= 15 and 60 <= drawn["jpeg2.quality"] <= 90
        assert 100 <= drawn["resize1.height"] <= 200 and drawn["noise2.poisson_noise"] and drawn["sinc.applied"]
        assert "blur2.applied" not in drawn and plan.steps[1].values["side"] in (7, 9)
