"""Values are what the data says: which steps need black and white, and what becomes of values beyond them."""

import numpy as np
import pytest
import torch
from PIL import Image

import srdata
from srdata import ImageError, Pipeline, recipes
from srdata import transforms as T
from tests.reference import textured_image

PICTURE = textured_image((64, 64, 3))
RANGE_FREE = [T.GaussianBlur(1), T.Downscale(2), T.RandomCrop(32), T.RandomFlip()]


def first(source, pipeline, **options):
    return next(iter(srdata.batches(source, pipeline, num_workers=0, **options)))


def logo():
    image = np.zeros((64, 64, 4), np.uint8)
    image[17:45, 17:45] = 255
    return image


def has_fringe(lr):
    return lr[lr[..., 3] > 0, :3].min() < 255


def test_declared_alpha_is_premultiplied_everywhere(tmp_path):
    pipeline, picture = Pipeline(T.Downscale(4)), Image.fromarray(logo())
    picture.save(tmp_path / "a.png")
    source = srdata.open_source(tmp_path, mode="rgba")
    collated = srdata.torch.Collate(pipeline, dtype=torch.uint8)([picture])["lr"][0].permute(1, 2, 0).numpy()
    on_device = next(iter(srdata.torch.loader(source, pipeline, 1, dtype=torch.uint8, device="cpu")))["lr"][0]
    made = [
        pipeline(picture).lr,
        srdata.resize(picture, factor=1 / 4),
        first(source, pipeline, dtype=np.uint8)["lr"][0],
    ]
    assert not any(map(has_fringe, [*made, collated, on_device.permute(1, 2, 0).numpy()]))
    assert has_fringe(pipeline(logo()).lr) and has_fringe(Pipeline(T.Downscale(4), alpha="band")(picture).lr)


def test_declared_alpha_gets_no_noise(tmp_path):
    Image.fromarray(PICTURE).convert("RGBA").save(tmp_path / "a.png")
    batch = first(srdata.open_source(tmp_path, mode="rgba"), Pipeline(recipes.dn(4), seed=0), dtype=np.uint8)
    assert batch["lr"][..., 3].min() == 255


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1 / 40, -3), (1e4, 0)], ids=["to 255", "z-scores", "HDR"])
def test_steps_without_levels_take_floats_of_any_range(gain, offset):
    pipeline = Pipeline(RANGE_FREE, seed=0)
    plain, moved = (pipeline(image, index=1) for image in (PICTURE / 255, PICTURE * float(gain) + offset))
    np.testing.assert_allclose((moved.lr - offset) / gain, 255 * plain.lr, atol=1e-3)


@pytest.mark.parametrize("levels", [{}, {"black_level": -1024, "white_level": 3071}])
def test_steps_without_levels_take_any_int16(levels):
    scan = PICTURE.astype(np.int16) * 50 - 3024
    pipeline = Pipeline(RANGE_FREE, seed=0, **levels)
    pair, exact = pipeline(scan, index=1), Pipeline(RANGE_FREE, seed=0)(scan.astype(np.float64), index=1)
    assert np.array_equal(pair.hr, exact.hr) and np.abs(pair.lr - exact.lr).max() < 0.51
    assert pair.lr.min() < -1024 and pair.lr.max() > 3071
    np.testing.assert_array_equal(srdata.apply(srdata.Plan.from_json(pair.plan.to_json()), scan).lr, pair.lr)
    tensor = torch.from_numpy(scan).permute(2, 0, 1)[None]
    on_device = srdata.torch.degrade(pipeline, tensor, indices=[1], epoch=0, dtype=torch.int16)["lr"]
    assert np.abs(on_device[0].permute(1, 2, 0).numpy() - pair.lr).max() <= 1


def test_int16_needs_levels_only_for_noise_or_for_floats():
    scan, pipeline = PICTURE.astype(np.int16), Pipeline(T.Downscale(2))
    assert first([scan], pipeline, dtype=np.int16)["lr"].dtype == np.int16
    for call in (lambda: first([scan], pipeline), lambda: Pipeline(T.GaussianNoise())(scan)):
        with pytest.raises(ImageError, match="black_level"):
            call()


@pytest.mark.parametrize("step", [T.GaussianNoise(1), T.JPEG(95), T.Gamma(1), T.UnsharpMask(0.01)], ids=repr)
@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_highlight_neither_ends_a_run_nor_is_clipped_in_lr_alone(step, device):
    image = np.full((64, 64, 3), 0.5, np.float32)
    image[30:34, 30:34] = 3
    pipeline = Pipeline([T.RandomCrop(32), step], seed=0)
    batches = list(srdata.torch.loader([image], pipeline, 8, repeats=32, device=device))
    assert max(batch["hr"].max() for batch in batches) == 1
    assert max((batch["lr"] - batch["hr"]).abs().max() for batch in batches) < 0.05


def test_a_highlight_stays_where_nothing_clips():
    image = np.full((64, 64, 3), 0.5, np.float32)
    image[24:40, 24:40] = 3
    pair = Pipeline([T.Downscale(2), T.GaussianNoise(1, clip=False)])(np.pad(image, [(32, 32)] * 2 + [(0, 0)]))
    assert pair.hr.max() == 3 and pair.lr.max() > 3


@pytest.mark.parametrize("image", [PICTURE / np.float32(1), PICTURE / np.float32(255) - 0.7], ids=["255", "signed"])
def test_another_range_is_refused_up_front_and_the_advice_works(image, tmp_path):
    np.save(tmp_path / "a.npy", image)
    noise = Pipeline(T.GaussianNoise(5), seed=0)
    for call in (lambda: srdata.batches(tmp_path, noise), lambda: noise(image, index=0)):
        with pytest.raises(ImageError, match="white_level"):
            call()
    low, high = float(image.min()) - 20, float(image.max()) + 20
    pair = Pipeline(T.GaussianNoise(5), black_level=low, white_level=high)(image)
    assert (pair.lr - pair.hr).std() == pytest.approx(5 / 255 * (high - low), rel=0.05)
    assert Pipeline([T.Clip(on="both"), T.GaussianNoise(5)])(image).hr.max() <= 1


def test_twelve_bits_need_their_white(tmp_path):
    (tmp_path / "src").mkdir()
    srdata.write_image(tmp_path / "src" / "a.png", image := PICTURE.astype(np.uint16) * 16)
    noise, tensor = Pipeline(T.GaussianNoise(10)), torch.from_numpy(image).permute(2, 0, 1)[None]
    for call in (
        lambda: noise(image),
        lambda: srdata.batches(tmp_path / "src", noise),
        lambda: srdata.generate(tmp_path / "src", tmp_path / "out", noise),
        lambda: srdata.torch.Collate(noise)([image]),
        lambda: srdata.torch.degrade(noise, tensor),
    ):
        with pytest.raises(ImageError, match="white_level=4095"):
            call()
    batch = first(tmp_path / "src", Pipeline(T.GaussianNoise(10), white_level=4095))
    assert (batch["lr"] - batch["hr"]).std() == pytest.approx(10 / 255, rel=0.1)
    assert Pipeline(T.Downscale(2))(image).lr.shape == (32, 32, 3)


def test_a_dark_picture_among_bright_ones_is_only_dark():
    bright, noise = PICTURE.astype(np.uint16) * 257, Pipeline(T.GaussianNoise(1))
    assert len(list(srdata.batches([bright // 32, bright], noise))) == 2
    assert noise(bright).lr.max() > 4095 > noise(bright // 32).hr.max()


def test_a_dark_frame_keeps_its_read_noise():
    pipeline = Pipeline(T.SensorNoise(2, read_noise=3), seed=0, black_level=100, white_level=4095)
    for dtype in (np.uint16, np.float32):
        dark = pipeline(np.full((300, 300), 100, dtype), index=0).lr
        assert dark.mean() == pytest.approx(100, abs=0.05) and dark.var() == pytest.approx(9, rel=0.03)
        again = pipeline(dark, index=1)  # a real dark frame has values below black already
        assert dark.min() < 92 and np.array_equal(again.hr, dark)


def test_the_shallower_side_is_scaled_to_the_levels():
    hr, lr = np.full((8, 8), 30, np.uint8), np.full((8, 8), 1176, np.uint16)
    pipeline = Pipeline([], white_level=10000)
    pair, batch = pipeline(hr, lr), first([(hr, lr)], pipeline)
    assert np.array_equal(pair.hr, lr) and np.array_equal(srdata.apply(pair.plan, hr, lr).hr, lr)
    np.testing.assert_allclose(batch["hr"], 30 / 255, atol=1e-4)


def test_twelve_bits_beside_eight_need_their_white():
    with pytest.raises(ImageError, match="white_level=4095"):
        srdata.batches([(PICTURE.astype(np.uint16) * 16, srdata.resize(PICTURE, factor=0.5))], Pipeline([]))


def test_a_resized_crop_enlarges_only_if_asked():
    def least_window(**options):
        pipeline = Pipeline(T.RandomResizedCrop((400, 360), **options), seed=0)
        sizes = [pipeline.plan((680, 1024, 3), index=index).steps[0].values["size"] for index in range(300)]
        return tuple(np.min(sizes, axis=0))

    assert least_window() == (400, 360) and least_window(enlarge=True) < (300, 300)
    with pytest.raises(ImageError, match="enlarge=True"):
        Pipeline(T.RandomResizedCrop(400)).plan((300, 1024, 3))


def test_a_flip_keeps_the_shape_of_a_crop_that_is_not_square():
    def shapes(*steps):
        return {Pipeline(steps, seed=0).plan((64, 80), index=index).hr_shape for index in range(20)}

    assert shapes(T.RandomCrop((32, 48)), T.RandomFlip()) == {(32, 48)}
    assert shapes(T.RandomCrop((32, 48)), T.RandomFlip(transpose=True)) == {(32, 48), (48, 32)}
    assert shapes(T.RandomFlip()) == {(64, 80), (80, 64)}


def test_an_array_of_three_axes_is_no_choice_of_kernels():
    kernels = np.ones((3, 5, 5))
    with pytest.raises(ValueError, match=r"list\(kernels\)"):
        T.KernelBlur(kernels)
    assert len(T.KernelBlur(list(kernels)).kernel.values) == 3
