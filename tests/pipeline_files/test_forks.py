"""Small training files in the dialect of each fork. What they must give was read from each trainer's source."""

from collections import Counter

import numpy as np
import pytest

import srdata
from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._cli import build_app
from srdata._pipeline.named import pipeline_named
from tests.reference import textured_image

REDUX = """
name: 2x_mine
scale: 2
use_amp: true
num_gpu: auto
manual_seed: 3
high_order_degradation: true
high_order_degradations_debug_limit: 100
lq_usm: false
lq_usm_radius_range: [2, 5]
thicklines_prob: 0.0
blur_prob: 0.3
resize_mode_list: ['bicubic', 'nearest-exact', 'lanczos']
resize_mode_prob: [0.5, 0.3, 0.2]
jpeg_prob: 0.6
blur_prob2: 0.0
resize_prob2: [0.1, 0.4, 0.5]
resize_mode_list3: ['nearest-exact', 'area']
resize_mode_prob3: [3, 1]
queue_size: 120
datasets:
  train:
    name: Mine
    type: realesrgandataset
    dataroot_gt: [
      one/hr,
      two/hr,
    ]
    blur_kernel_size: 12
    kernel_range: [3, 9]
    lq_size: 24
    accum_iter: 1
  val: {name: Val, type: pairedimagedataset}
train: {use_moa: false, optim_g: {lr: !!float 1e-4}}
"""
REDUX_PAIRED = "scale: 3\ndatasets:\n  train: {type: pairedimagedataset, lq_size: 16, use_rot: false}\n"
NEOSR_PAIRED = r"""
name = "mine"
model_type = "image"
scale = 4
bfloat16 = true
manual_seed = 5

[datasets.train]
type = "paired"
dataroot_gt = 'D:\frames\'
patch_size = 16
batch_size = 8
augmentation = ["none", "mixup"]
aug_prob = [0.5, 0.5]

[datasets.val]
type = "paired"
"""
OF_THE_FORKS = ("like", "blur_prob", "jpeg_prob", "resize_mode", "final_kernel")
DEGRADATIONS = {
    key: value for key, value in recipes.realesrgan.__kwdefaults__.items() if not key.startswith(OF_THE_FORKS)
}
DEGRADATIONS |= {"noise_range": (0, 2), "blur_kernel_size": 7, "second_blur_prob": 0.4}
NEOSR = NEOSR_PAIRED.replace('"paired"', '"otf"', 1) + "[degradations]\n"
NEOSR += "".join(
    f"{key} = {list(value) if isinstance(value, tuple) else value}\n" for key, value in DEGRADATIONS.items()
)
HAT = """
model_type: HATModel
scale: 2
datasets:
  train: {type: ImageNetPairedDataset, meta_info_file: list.txt, gt_size: 32, use_hflip: true, use_rot: true}
"""
VIDEO = """
model_type: VideoRecurrentModel
scale: 4
manual_seed: 0
datasets:
  train:
    type: Vimeo90KRecurrentDataset
    num_frame: -1
    interval_list: [1]
    gt_size: 16
    random_reverse: true
    flip_sequence: true
    use_hflip: false
    use_rot: false
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="train.yml"):
        (tmp_path / name).write_text(text)
        return Pipeline.from_basicsr(tmp_path / name)

    return read


def shares(drawn, key):
    return {value: count / len(drawn) for value, count in Counter(each.get(key) for each in drawn).items()}


def test_trainner_redux_gives_its_sizes_and_its_distribution(read, told, tmp_path):
    pipeline = read(REDUX)
    plans = [pipeline.plan((200, 300, 3), index=index) for index in range(2000)]
    assert not told() and pipeline.transforms[:2] == (T.RandomFlip(transpose=True), T.RandomCrop(80, pad=True))
    assert {(plan.hr_shape, plan.lr_shape, plan.shift) for plan in plans} == {((48, 48, 3), (24, 24, 3), (0, 0))}
    drawn = [plan.params for plan in plans]
    for key, expected in {
        "blur1.side": {None: 0.7, 3: 0.075, 5: 0.075, 7: 0.075, 9: 0.075},
        "resize1.kernel": {"bicubic": 0.5, "point": 0.3, "lanczos3": 0.2},
        "jpeg1.applied": {True: 0.6, None: 0.4},
        "resize2.kernel": {None: 0.5, "bilinear": 0.125, "bicubic": 0.125, "point": 0.125, "lanczos3": 0.125},
        "resize3.kernel": {"point": 0.75, "area": 0.25},
        "jpeg2.applied": {True: 1},
    }.items():
        assert shares(drawn, key) == pytest.approx(expected, abs=0.035), key  # three standard errors
    assert set(shares(drawn, "jpeg2.quality")) == set(range(75, 96))
    assert 32 <= min(shares(drawn, "resize1.height")) < 35 and 117 < max(shares(drawn, "resize1.height")) <= 120
    steps = [step for plan in plans for step in plan.steps]
    assert not {step.kind for step in steps} & {"sharpen", "gaussian_noise", "poisson_noise", "sinc_blur"}
    assert all(step.values["antialias"] for step in steps if step.values.get("kernel") == "bicubic")
    pipeline.save(tmp_path / "saved.yaml")
    assert Pipeline.load(tmp_path / "saved.yaml") == pipeline


def test_trainners_bicubic_is_torchs_with_antialiasing():
    torch = pytest.importorskip("torch")
    plain = dict.fromkeys(("blur_prob", "second_blur_prob", "jpeg_prob", "jpeg_prob2", "final_sinc_prob"), 0)
    plain |= {f"{key}{end}": (0, 0) for key in ("noise_range", "poisson_scale_range") for end in ("", "2")}
    plain |= {"resize_prob": (0, 0, 1), "resize_prob2": (0, 0, 1), "resize_mode_list3": ["bicubic"]}
    image = textured_image((48, 64, 3), np.float32)
    pipeline = Pipeline(recipes.realesrgan(4, False, like="trainner", **plain), seed=0)
    batch = torch.from_numpy(image).permute(2, 0, 1)[None]
    expected = torch.nn.functional.interpolate(batch, (12, 16), mode="bicubic", antialias=True).clamp(0, 1)
    for index in range(6):  # either order of the last steps
        np.testing.assert_allclose(pipeline(image, index=index).lr, expected[0].permute(1, 2, 0), atol=1e-5)


def test_trainners_unsharp_mask_is_on_lr_alone_with_opencvs_sigma(read):
    pipeline = read(REDUX.replace("lq_usm: false", "lq_usm: true"))
    steps = [step for n in range(40) for step in pipeline.plan((99, 99), index=n).steps if step.kind == "sharpen"]
    assert len(steps) == 40
    assert {(step.on, step.values["side"], step.values["sigma"]) for step in steps} == {("lr", 3, 0.8), ("lr", 5, 1.1)}


def test_trainners_thick_lines_come_between_its_sharpening_and_its_blur(read, told):
    plain = REDUX.replace("lq_usm: false", "lq_usm: true")
    without, pipeline = read(plain), read(plain.replace("thicklines_prob: 0.0", "thicklines_prob: 0.25"))
    count = 0
    for index in range(200):
        steps = list(pipeline.plan((99, 99), index=index).steps)
        after = steps[[step.kind for step in steps].index("sharpen") + 1]
        if after.kind == "thick_lines":
            assert (after.on, after.values["amount"], after.values["side"]) == ("lr", 0.25, 3)
            steps.remove(after)
            count += 1
        assert tuple(steps) == without.plan((99, 99), index=index).steps
    assert 32 <= count <= 68 and not told()  # three standard errors


def test_neosr_counts_lr_pixels_and_never_sharpens(read, told):
    degrade = recipes.realesrgan(4, False, noise_range=(0, 2), second_blur_prob=0.4)
    expected = Pipeline([T.RandomFlip(transpose=True), T.RandomCrop(512, pad=True), degrade, T.RandomCrop(64)], seed=5)
    assert read(NEOSR, "train.toml") == read(NEOSR, "renamed.txt") == expected and not told()


def test_paired_files_give_their_crops_and_flips(read, told):
    old = "scale: 2\ndatasets:\n  train: {mode: LQGT, GT_size: 20, use_flip: true, use_rot: true, color: RGB}\n"
    for pipeline, scale, size, flip in (
        (read(NEOSR_PAIRED, "train.toml"), 4, 64, T.RandomFlip(transpose=True)),
        (read(REDUX_PAIRED), 3, 48, T.RandomFlip(vertical=False, transpose=False)),
        (read(old), 2, 20, T.RandomFlip(transpose=True)),
    ):
        assert pipeline.transforms == (T.Downscale(scale, rounding="once", keep_lr=True), T.RandomCrop(size), flip)
    assert not told()


def test_hat_makes_lr_from_imagenet_and_takes_small_images(read, told):
    pair = read(HAT)(textured_image((21, 75, 3)))
    assert (pair.hr.shape, pair.lr.shape, told()) == ((32, 32, 3), (16, 16, 3), [])


def test_video_files_reverse_and_mirror_their_clips(read, told):
    clip = np.stack([np.full((24, 32, 3), frame, np.uint8) for frame in range(3)])
    pairs = [read(VIDEO)(clip, clip[:, ::4, ::4], index=index) for index in range(12)]
    assert {pair.lr.shape for pair in pairs} == {(6, 4, 4, 3)}
    assert {tuple(pair.hr[:, 0, 0, 0]) for pair in pairs} == {(0, 1, 2, 2, 1, 0), (2, 1, 0, 0, 1, 2)}
    plain = VIDEO.replace("flip_sequence: true", "val_partition: REDS4").replace("reverse: true", "reverse: false")
    for kind in ("REDSDataset", "REDSRecurrentDataset", "Vimeo90KDataset"):
        assert read(plain.replace("Vimeo90KRecurrentDataset", kind))(clip, index=0).lr[:, 0, 0, 0].tolist() == [0, 1, 2]
    assert not told()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("queue_size: 120", "dataroot_lq_prob: 0.5", "srdata.mix"),
        ("jpeg_prob:", "jepg_prob:", "did you mean jpeg_prob?"),
    ],
)
def test_what_is_not_followed_is_named(read, told, old, new, words):
    read(REDUX.replace(old, new))
    assert words in told()[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yml", REDUX.replace("[3, 9]", "[4, 9]"), r"line 30, column 19: kernel_range is 4"),
        ("a.yml", REDUX.replace("[3, 1]", "[1]"), "resize_mode_prob3 is .* Give 2 numbers"),
        ("a.yml", REDUX.replace("accum_iter: 1", "gt_size: 64"), "lq_size is 24 and gt_size is 64"),
        ("a.yml", REDUX.replace("lines_prob: 0.0", "lines_prob: 20"), r"line \d+, column 18: thicklines_prob is 20"),
        ("a.yml", REDUX.replace("lq_size: 24", ""), "the crop has no size"),
        ("a.yml", "scale: 4\ndatasets:\n  test_1: {type: PairedImageDataset}", "is a file for testing"),
        ("a.yml", HAT.replace("ImageNetPaired", "FFHQDegradation"), "recipes.face"),
        ("a.toml", NEOSR.replace("= 16", "= 16.5"), "patch_size is 16.5"),
        ("a.toml", NEOSR.replace('"mine"', '"mine'), r"not valid TOML \(.*line 2"),
        ("a.toml", "a = " + "[" * 5000, "not valid TOML"),
        ("a.toml", "[project]\nname = 'mine'", "has no datasets"),
        ("a.py", "_base_ = ['../default.py']\nscale = dict(a=1)", "is Python"),
        ("a.json", '{"task": "mine" // a comment\n, "datasets": {"train": {"dataset_type": "sr"}}}', "KAIR's"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_file_that_is_not_read_is_called_what_it_is(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    for reader in (Pipeline.from_basicsr, Pipeline.load):
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            reader(tmp_path / name)


@pytest.mark.parametrize(("name", "text"), [("a.yml", REDUX), ("a.toml", NEOSR_PAIRED)], ids=["yml", "toml"])
def test_the_commands_take_a_training_file(read, tmp_path, name, text, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read(text, name) == pipeline_named(name)
    (tmp_path / "photos").mkdir()
    srdata.write_image("photos/one.png", textured_image((96, 96, 3)))
    for command in (["preview", "photos"], ["generate", "photos", "pairs"]):
        assert not build_app()([*command, "--recipe", name], standalone_mode=False)
    assert srdata.open_source("pairs")[0][1].shape[0] in (16, 24)
