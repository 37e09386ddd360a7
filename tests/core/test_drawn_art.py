"""The degradations of drawn art and textures, against other people's decoders and formulas."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image
from scipy import interpolate, ndimage

import srdata
from srdata import Pipeline, Plan
from srdata import transforms as T
from srdata._cpu import bc1
from srdata._cpu.image import image_of
from srdata._jit.workspace import workspace
from srdata._showcase import pictures
from srdata._tables.kernels import evaluate
from tests.reference import noise_image, textured_image

LUMA = np.array([0.299, 0.587, 0.114])


def degraded(step, image):
    return Pipeline(step)(image).lr


def through(image, format, **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, **options)
    return np.asarray(Image.open(file).convert("RGB"))


def error(one, other):
    return np.mean((one.astype(float) - other) ** 2)


def test_jpeg_at_422_equals_libjpeg():
    sizes = itertools.product((1, 2, 7, 9, 16, 17, 35), (1, 2, 3, 4, 5, 6, 15, 16, 17, 18, 33, 70))
    for number, size in enumerate(sizes):
        image, quality = noise_image((*size, 3), seed=number), 1 + number * 37 % 100
        expected = through(image, "JPEG", quality=quality, subsampling="4:2:2")
        np.testing.assert_array_equal(degraded(T.JPEG(quality, subsampling="4:2:2"), image), expected, str(size))


def test_the_kernels_equal_their_definitions():
    t = np.linspace(0, 1, 41)[:-1]
    bspline = interpolate.BSpline.basis_element(np.arange(-2, 3))
    np.testing.assert_allclose(evaluate("bspline", 4 * t - 2), bspline(4 * t - 2), atol=1e-12)
    np.testing.assert_allclose(evaluate("hermite", t), interpolate.CubicHermiteSpline([0, 1], [1, 0], [0, 0])(t))
    pixels = np.arange(-2, 4)
    natural = interpolate.CubicSpline(pixels, np.eye(6), bc_type="natural")
    np.testing.assert_allclose(evaluate("spline36", t[:, None] - pixels), natural(t), atol=1e-12)


def test_point_is_nearest_but_for_ties():
    image = noise_image((24, 36), np.float32)
    np.testing.assert_array_equal(degraded(T.Downscale(3, kernel="point"), image), image[1::3, 1::3])
    ties = image.reshape(6, 4, 9, 4)[:, 1:3, :, 1:3].mean(axis=(1, 3))
    np.testing.assert_allclose(degraded(T.Downscale(4, kernel="point"), image), ties, atol=1e-6)
    np.testing.assert_array_equal(srdata.resize(image, factor=2, kernel="point"), image.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(("right", "down"), [(3, 0), (-1.25, 0.5), (0, -2), (0, 0), (60, -60)])
def test_a_chroma_shift_moves_the_colour_and_leaves_luma(right, down):
    image = 0.4 + 0.2 * noise_image((30, 40, 3), np.float32)
    lr = degraded(T.ChromaShift(right, down), image)
    np.testing.assert_allclose(lr @ LUMA, image @ LUMA, atol=1e-6)
    chroma, moved = (each - (each @ LUMA)[..., None] for each in (image, lr))
    np.testing.assert_allclose(moved, ndimage.shift(chroma, (down, right, 0), order=1, mode="nearest"), atol=1e-6)


@pytest.mark.parametrize("quality", [1, 2, 3])
def test_bc1_is_what_another_decoder_makes_of_its_blocks(quality):
    flat = np.full((5, 9, 3), (200, 31, 90), np.uint8)
    for image in (noise_image((13, 22, 3)), pictures.dead_leaves((64, 64)), flat, noise_image((1, 1, 3))):
        height, width, _ = image.shape
        blocks = np.empty((-(-height // 4) * -(-width // 4), 3), np.int64)
        with workspace() as space:
            space.call(bc1.encode, image_of(image), quality, blocks)
        data = np.rec.fromarrays(blocks.T, formats="<u2,<u2,<u4").tobytes()
        decoded = np.asarray(Image.frombytes("RGBA", (width, height), data, "bcn", 1))
        assert (decoded[..., 3] == 255).all()
        np.testing.assert_array_equal(degraded(T.BC1(quality), image), decoded[..., :3])


def test_bc1_gains_from_each_search_and_beats_pillows_encoder():
    image = pictures.dead_leaves((96, 96))
    errors = [error(degraded(T.BC1(quality), image), image) for quality in (1, 2, 3)]
    assert error(through(image, "DDS", pixel_format="DXT1"), image) > errors[0] > errors[1] > errors[2] > 0
    two_colours = np.array([(255, 0, 0), (0, 255, 0)], np.uint8)[noise_image((8, 8)) % 2]
    np.testing.assert_array_equal(degraded(T.BC1(2), two_colours), two_colours)


@pytest.mark.parametrize("colours", [2, 16, 256])
def test_a_palette_has_its_size_and_errs_less_than_median_cut(colours):
    image = pictures.dead_leaves((96, 96))
    lr = degraded(T.Palette(colours), image)
    assert 0.95 * colours <= len(np.unique(lr.reshape(-1, 3), axis=0)) <= colours
    assert error(lr, image) < error(np.asarray(Image.fromarray(image).quantize(colours).convert("RGB")), image)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [(), (3,), (5,)])
def test_a_drawing_with_few_colours_keeps_them(dtype, channels):
    image = noise_image((1, 11, *channels), dtype)[0][noise_image((30, 41)) % 11]
    np.testing.assert_array_equal(degraded(T.Palette(11, dither=1), image), image)


def test_dither_hides_the_bands_of_a_palette_and_a_fourth_channel_stays():
    ramp = np.dstack([np.tile(np.arange(256, dtype=np.uint8), (32, 1))] * 3 + [noise_image((32, 256))])
    plain, dithered = (degraded(T.Palette(8, dither=dither), ramp) for dither in (0, 1))
    afar = [ndimage.uniform_filter(each[..., 0].astype(float), 8)[:, 24:-24] for each in (ramp, plain, dithered)]
    assert error(afar[2], afar[0]) < error(afar[1], afar[0]) / 10
    np.testing.assert_array_equal(dithered[..., 3], ramp[..., 3])


def test_a_tolerance_lets_one_nearest_step_through_and_keeps_the_proof():
    nearest = T.Downscale(4, kernel="nearest")
    plan = Pipeline(nearest, allow_shift=0.5).plan((64, 64))
    assert plan.shift == (0.5, 0.5) and Plan.from_json(plan.to_json()) == plan
    with pytest.raises(srdata.AlignmentError, match=r"more than allow_shift=0\.4.*allow_shift=0\.5, or"):
        Pipeline(nearest, allow_shift=0.4)
    with pytest.raises(srdata.AlignmentError, match="more than"):
        Plan.from_json(plan.to_json().replace('"allow_shift":0.5', '"allow_shift":0.25'))
    for moving in (T.Downscale(4, grid="origin"), T.Downscale(4, grid="corners")):  # a shift, and a stretch
        with pytest.raises(srdata.AlignmentError, match=r"allow_shift=1\.5"):
            Pipeline(moving, allow_shift=1)
        assert Pipeline(moving, allow_shift=True)(noise_image((64, 64))).lr.shape == (16, 16)


def test_a_tolerance_holds_for_each_sample_and_is_saved(tmp_path):
    pipeline = Pipeline([T.DownUp(0.5, kernel="nearest")], allow_shift=0.6)
    pipeline.save(tmp_path / "saved.yaml")
    assert Pipeline.load(tmp_path / "saved.yaml") == pipeline and "allow_shift=0.6" in repr(pipeline)
    assert Pipeline([], allow_shift=1) != Pipeline([], allow_shift=True)
    on_odd_sides = Pipeline([T.DownUp(1 / 3, kernel="nearest")], allow_shift=0.01)
    with pytest.raises(srdata.AlignmentError, match="more than"):
        on_odd_sides(noise_image((8, 8)))
    for bad in (-1, "half", float("nan")):
        with pytest.raises((TypeError, ValueError), match="allow_shift is"):
            Pipeline([], allow_shift=bad)


def test_a_shrink_draws_its_factor_and_shrinks_both_images():
    image, pipeline = textured_image((200, 300, 3)), Pipeline([T.RandomShrink((0.5, 1)), T.Downscale(2)], seed=0)
    heights = np.array([pipeline.plan(image.shape, index=index).hr_shape[0] for index in range(400)])
    assert np.abs(np.quantile(heights, [0, 0.25, 0.5, 0.75, 1]) - [100, 125, 150, 175, 200]).max() < 8
    pair = Pipeline([T.RandomShrink(0.5), T.Downscale(2)])(image)
    np.testing.assert_array_equal(pair.hr, srdata.resize(image, (100, 150)))
    np.testing.assert_array_equal(pair.lr, srdata.resize(pair.hr, (50, 75)))
    ready = Pipeline(T.RandomShrink(0.37))(image, image[::4, ::4])
    assert (ready.hr.shape, ready.lr.shape) == ((72, 112, 3), (18, 28, 3))


@pytest.mark.parametrize(
    "rest",
    [
        [T.RandomCrop((96, 64)), T.Downscale(4)],
        [T.Downscale(4), T.RandomCrop((96, 64), pad=True)],
        [T.RandomFlip(), T.RandomShrink((0.2, 1)), T.GaussianBlur(), T.Downscale(3), T.CenterCrop(96)],
        [T.ScaledCrop(24, (2, 4))],
    ],
)
def test_a_shrink_stops_at_what_the_crop_needs(rest):
    pipeline = Pipeline([T.RandomShrink((0.05, 1)), *rest], seed=0)
    for index, shape in enumerate(itertools.product((96, 97, 131, 700), (96, 99, 250), (3,) * 5)):
        steps = pipeline.plan(shape, index=index).steps
        sizes = [step.values["size"] for step in steps if step.kind == "resample" and step.on == "both"]
        assert "pad" not in [step.kind for step in steps]
        assert all(96 <= size[0] <= shape[0] or rest[0] != T.RandomCrop((96, 64)) for size in sizes)


def test_a_shrink_goes_all_the_way_to_the_crop_and_does_not_save_a_small_image():
    pipeline = Pipeline([T.RandomShrink(0.1), T.CenterCrop(60)])
    assert pipeline.plan((200, 300)).steps[0].values["size"] == (60, 90)
    with pytest.raises(srdata.ImageError, match="the image is 50x300"):
        pipeline.plan((50, 300))
    assert Pipeline([T.RandomShrink(0.01), T.Downscale(4)]).plan((9, 40)).lr_shape == (1, 4)


@pytest.mark.parametrize("name", ["anime", "textures"])
def test_a_loader_gives_what_the_pipeline_does(name):
    pipeline = Pipeline([T.RandomShrink(), *Pipeline.load(name).transforms, T.RandomCrop(32)], seed=0)
    images = [pictures.dead_leaves((48, 64), seed=seed) for seed in range(8)]
    batch = next(iter(srdata.batches(images, pipeline, 8, dtype=np.uint8)))
    for index, lr in zip(batch["index"], batch["lr"], strict=True):
        np.testing.assert_array_equal(lr, pipeline(images[index], index=index).lr)


@pytest.mark.parametrize(("size", "border", "mode"), [(3, "mirror", "nearest"), (5, "wrap", "wrap")])
def test_thick_lines_blend_in_the_darkest_neighbour(size, border, mode):
    image = noise_image((19, 23, 3), np.float32)
    expected = 0.75 * image + 0.25 * ndimage.minimum_filter(image, (size, size, 1), mode=mode)
    np.testing.assert_allclose(Pipeline(T.ThickLines(size=size, border=border))(image).lr, expected, atol=1e-7)


def test_thick_lines_draw_no_outline_around_what_is_transparent():
    sprite = np.zeros((12, 12, 4), np.uint8)
    sprite[3:9, 4:8] = 200, 150, 100, 255
    assert np.array_equal(Pipeline(T.ThickLines(1), alpha="premultiply")(sprite).lr, sprite)
