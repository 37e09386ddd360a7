"""Sizes, repeatability and errors."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import srdata
from srdata import AlignmentError, ImageError, Pipeline, recipes
from srdata import transforms as T
from tests.cases import STEPS
from tests.reference import noise_image, textured_image

IMAGE = textured_image((96, 120, 3))


def test_the_bottom_and_right_are_trimmed_to_the_scale():
    image = noise_image((301, 502, 3))
    pair = Pipeline(recipes.bicubic(4))(image)
    assert pair.lr.shape == (75, 125, 3) and pair.plan.scale == 4
    np.testing.assert_array_equal(pair.hr, image[:300, :500])
    np.testing.assert_array_equal(pair.lr, srdata.resize(image[:300, :500], factor=1 / 4))


@pytest.mark.parametrize("recipe", [recipes.realesrgan(4), T.Compose([T.GaussianBlur(), T.Downscale(T.Choice(2, 4))])])
def test_the_trim_comes_before_the_first_degradation(recipe):
    pipeline, image = Pipeline(recipe, seed=0), noise_image((71, 67, 3))
    for index in range(6):
        pair = pipeline(image, index=index)
        np.testing.assert_array_equal(pair.lr, pipeline(image[: len(pair.hr), : pair.hr.shape[1]], index=index).lr)


@pytest.mark.parametrize("order", [1, -1])
def test_a_patch_that_the_scale_does_not_divide_is_refused_when_built(order):
    with pytest.raises(AlignmentError, match="126 or 129"):
        Pipeline([recipes.bicubic(3), T.RandomCrop(128)][::order])


def test_a_frame_that_the_scale_does_not_divide_is_trimmed():
    pipeline = Pipeline([T.RandomCrop(400), recipes.realesrgan(3), T.RandomCrop(255)], seed=0)
    assert pipeline.plan((500, 600, 3), index=0).lr_shape == (85, 85, 3)


def test_real_esrgan_makes_patches_larger_than_its_published_frame():
    pair = Pipeline([recipes.realesrgan(4), T.RandomCrop(512)])(textured_image((520, 530, 3)))
    assert pair.hr.shape == (512, 512, 3) and pair.lr.shape == (128, 128, 3)


def test_a_small_image_is_an_error_or_is_padded_on_request():
    with pytest.raises(ImageError, match=r"needs 128x128.*96x120.*pad=True"):
        Pipeline([T.Downscale(2), T.RandomCrop(128)])(IMAGE)
    pair = Pipeline([T.RandomCrop(128, pad=True), T.Downscale(2)])(IMAGE)
    np.testing.assert_array_equal(pair.hr, np.pad(IMAGE, ((0, 32), (0, 8), (0, 0)), "symmetric"))
    assert "pad" in str(pair.plan)
    with pytest.raises(ImageError, match="3x9"):
        Pipeline(T.Downscale(4))(IMAGE[:3, :9])


def test_a_scaled_crop_that_might_not_fit_is_always_refused():
    for index in range(10):
        with pytest.raises(ImageError, match="needs 128x128"):
            Pipeline(T.ScaledCrop(32, (1, 4)), seed=0)(IMAGE, index=index)


def test_random_crops_reach_every_position_and_flips_every_orientation():
    image = np.arange(36, dtype=np.uint8).reshape(6, 6)

    def results(*transforms):
        pipeline = Pipeline(transforms, seed=0)
        return {pipeline(image, index=index).hr.tobytes() for index in range(200)}

    assert len(results(T.RandomCrop((4, 3)))) == 12
    assert len(results(T.Downscale(2), T.RandomCrop(4))) == 4
    assert results(T.RandomFlip()) == {np.rot90(side, turn).tobytes() for side in (image, image.T) for turn in range(4)}
    assert results(T.RandomFlip(vertical=False, transpose=False)) == {image.tobytes(), image[:, ::-1].tobytes()}


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,), (5,)])
def test_flips_move_whole_pixels_of_any_size(dtype, channels):
    pipeline = Pipeline(T.RandomFlip(), seed=0)
    for size in [(1, 1), (3, 70), (45, 67)]:
        image = noise_image(size + channels, dtype)
        turned = [np.rot90(side, turn) for side in (image, image.swapaxes(0, 1)) for turn in range(4)]
        for index in range(24):
            assert any(np.array_equal(pipeline(image, index=index).hr, each) for each in turned)


@pytest.mark.parametrize("scale", [1, 3, 1.5])
def test_ready_made_pairs_are_cut_alike(scale):
    lr = srdata.resize(IMAGE, factor=1 / scale, kernel="area")
    pipeline = Pipeline([T.RandomCrop(24), T.RandomFlip()], seed=0)
    for index in range(10):
        pair = pipeline(IMAGE, lr, index=index)
        assert pair.plan.scale == scale
        assert np.abs(pair.lr - srdata.resize(pair.hr.astype(float), factor=1 / scale, kernel="area")).max() <= 1


@pytest.mark.parametrize(("hr", "lr"), [((403, 403), (101, 101)), ((97, 96), (25, 24)), ((24, 24), (96, 96))])
def test_ready_made_pairs_that_fit_no_scale_are_refused(hr, lr):
    with pytest.raises(AlignmentError, match=f"HR is {hr[0]}x{hr[1]} and LR is {lr[0]}x{lr[1]}"):
        Pipeline(T.RandomCrop(8))(np.zeros(hr, np.uint8), np.zeros(lr, np.uint8))


def test_a_supplied_lr_is_not_downscaled_again():
    with pytest.raises(ValueError, match="ready-made LR"):
        Pipeline(T.Downscale(2))(IMAGE, IMAGE[::2, ::2])


@pytest.mark.parametrize("transforms", [[], *STEPS.values()], ids=["nothing", *STEPS])
def test_inputs_stay_and_outputs_are_the_callers_own(transforms):
    for dtype in (np.uint8, np.float32):
        image = textured_image((96, 120, 3), dtype)
        image.flags.writeable = False
        pipeline = Pipeline(transforms, seed=0)
        pair = pipeline(image, index=0)
        kept = pair.hr.copy(), pair.lr.copy()
        pipeline(image, index=1)
        for result, before in zip((pair.hr, pair.lr), kept, strict=True):
            assert result.flags.c_contiguous and result.flags.writeable and not np.shares_memory(result, image)
            np.testing.assert_array_equal(result, before)
        assert not np.shares_memory(pair.hr, pair.lr)


def test_a_sample_is_a_function_of_seed_epoch_and_index():
    def lr(seed, epoch, index):
        return Pipeline(recipes.dn(2), seed)(IMAGE, index=index, epoch=epoch).lr.tobytes()

    keys = [(seed, epoch, index) for seed in range(3) for epoch in range(3) for index in range(3)]
    assert len({lr(*key) for key in keys}) == 27
    assert lr(1, 2, np.int64(3)) == lr(1, 2, 3)


def test_threads_and_copies_give_the_same_bytes():
    pipeline = Pipeline([recipes.realesrgan(2), T.RandomCrop(32)], seed=5)
    expected = [pipeline(IMAGE, index=index).lr.tobytes() for index in range(40)]
    for other in (pipeline, pickle.loads(pickle.dumps(pipeline)), copy.deepcopy(pipeline)):
        assert other == pipeline
        with ThreadPoolExecutor(4) as pool:
            assert (
                list(pool.map(lambda index, other=other: other(IMAGE, index=index).lr.tobytes(), range(40))) == expected
            )


UNSEEDED = Pipeline(T.GaussianNoise())


def unseeded_plan(_):
    return UNSEEDED.plan((8, 8)).to_json()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_without_a_seed_every_call_is_fresh_also_after_a_fork():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert len({*pool.map(unseeded_plan, range(8), chunksize=1), unseeded_plan(0)}) == 9
    pair = UNSEEDED(IMAGE, index=0)
    np.testing.assert_array_equal(srdata.apply(pair.plan, IMAGE).lr, pair.lr)


def test_a_seeded_random_pipeline_needs_an_index():
    with pytest.raises(ValueError, match=r"index=.*leave the seed out"):
        Pipeline(T.RandomFlip(), seed=0)(IMAGE)
    assert Pipeline([recipes.bd(2), T.JPEG(50), T.CenterCrop(8)], seed=0)(IMAGE).lr.shape == (4, 4, 3)


def test_a_transform_of_another_kind_changes_no_draw_wherever_it_stands():
    def last_step(*transforms):
        return str(Pipeline([*transforms, T.JPEG()], seed=0).plan((64, 64, 3), index=3)).splitlines()[-1]

    assert last_step() == last_step(T.RandomCrop(32), T.GaussianBlur())


def test_the_random_stream_is_pinned():
    rng = T.Rng(0)
    assert rng.bits() == 0x6E789E6AA1B965F4  # SplitMix64's second output from seed 0
    assert (rng.integer(0, 999), round(rng.uniform(), 6), rng.shuffled(range(5))) == (26, 0.970882, [2, 3, 4, 1, 0])


def test_users_can_write_transforms():
    class Haze(T.Transform):
        p = 0.5

        def draw(self, rng):
            density = rng.choice([0.1, 0.5], np.array([1, 2])) + rng.integer(np.int64(0), np.int64(9)) / 100
            return [T.Contrast(1 - density), T.GaussianBlur(2 * density), T.Downscale(2)]

    pipeline = Pipeline([Haze(), T.RandomCrop(16)], seed=0)
    assert {pipeline(IMAGE[:95], index=index).plan.scale for index in range(20)} == {1, 2}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: T.GaussianBlur(sigma=-1), "GaussianBlur: sigma is -1"),
        (lambda: T.GaussianBlur(sigma=(3, 1)), r"reversed range.*\(1, 3\)"),
        (lambda: T.GaussianBlur(sigma=(1, 2, 3)), "or a Choice"),
        (lambda: T.GaussianBlur(sigma=T.Choice(1, "2")), "sigma is '2'"),
        (lambda: T.GaussianBlur(size=4), "Give 3 or 5"),
        (lambda: T.GaussianNoise(gray=0.7, correlated=0.7), "sum within 1"),
        (lambda: T.JPEG(quality=0), "from 1 to 100"),
        (lambda: T.JPEG(p=1.5), "p is 1.5"),
        (lambda: T.JPEG(subsampling="420"), "4:2:0"),
        (lambda: T.Downscale(0.25), "give 4"),
        (lambda: T.Downscale((2, 4)), "Choice of scales"),
        (lambda: T.Downscale(np.pi), "ScaledCrop"),
        (lambda: Pipeline([T.Downscale(T.Choice(2, 3, 4)), T.RandomCrop(64)]), "60 or 72"),
        (lambda: Pipeline([T.ScaledCrop(48), T.Downscale(4)]), "Keep one"),
        (lambda: T.ScaledCrop((45, 64)), "multiples of 8"),
        (lambda: T.KernelBlur(np.ones((7, 7, 3))), "kernel.mean"),
        (lambda: T.GaussianBlur(border="reflect"), "Did you mean 'mirror'"),
        (lambda: Pipeline([T.Apply(lambda x: x), T.Apply(lambda x: ~x)]).plan((4, 4)).to_json(), "Give each a name"),
        (lambda: T.Rescale(), "one of the two"),
        (lambda: T.RandomCrop((1, 2, 3)), "height, width"),
        (lambda: T.KernelBlur([[1, -1]]), "no blur"),
        (lambda: T.KernelBlur([[1, np.nan]]), "nan"),
        (lambda: T.OneOf([T.Gray()], weights=[1, 2]), "Give 1 numbers"),
        (lambda: T.Choice([]), "no values"),
        (lambda: recipes.realesrgan(2.5), "realesrgan: scale is 2.5"),
        (lambda: Pipeline([T.RandomFlip]), r"Call it: RandomFlip\("),
        (lambda: Pipeline([recipes.bd]), r"Call it: bd\("),
        (lambda: Pipeline([np.sort]), "T.Apply"),
        (lambda: Pipeline([], seed=-1), "seed is -1"),
        (lambda: Pipeline(T.Rescale(0.5)), "Follow it with Downscale"),
        (lambda: Pipeline([T.Rescale(0.5), T.RandomCrop(8), T.Downscale(2)]), "Put Downscale between"),
        (lambda: Pipeline([T.RandomCrop(400), T.RandomCrop(512)]), "needs 512x512"),
        (lambda: Pipeline(T.JPEG())(IMAGE.astype(np.float32)), "white_level=255"),
        (lambda: Pipeline([])(IMAGE.transpose(2, 0, 1)), "channels-first"),
        (lambda: Pipeline([])(np.full((4, 4), np.inf)), "infinite"),
        (lambda: Pipeline(T.JPEG(), white_level=4095)(np.full((4, 4), 5000, np.uint16)), "5000, where 0..4095 is"),
        (lambda: Pipeline([], white_level=4095)(IMAGE), "uint8 image cannot hold"),
        (lambda: Pipeline([])(IMAGE, IMAGE.astype(np.int16)), "same dtype"),
        (lambda: Pipeline([])(IMAGE, index=-1), "index is -1"),
        (lambda: Pipeline(T.Apply(lambda image: image[1:]))(IMAGE), r"shape \(95, 120, 3\)"),
        (lambda: Pipeline(T.Apply(lambda image: image / 255))(IMAGE), "returned float64"),
    ],
)
def test_nonsense_is_explained(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
