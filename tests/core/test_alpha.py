"""With alpha="premultiply", no hidden colour shows, and alpha is only moved, blurred and resized."""

import numpy as np
import pytest
from PIL import Image

import srdata
from srdata import Pipeline, Plan, recipes
from srdata import transforms as T
from tests.cases import RECIPES, STEPS
from tests.reference import noise_image, textured_image

CHAINS = {**STEPS, **{name: [recipe(2)] for name, recipe in RECIPES.items()}}
del CHAINS["function"]  # it gets the image as it is
COLOUR_ONLY = (
    "noise",
    "speckle",
    "poisson",
    "photons",
    "salt",
    "jpeg",
    "webp",
    "chroma",
    "bit",
    "gray",
    "tone",
    "gamma",
)


def with_alpha(colours, seed=0):
    """Opaque, clear and soft regions."""
    white = np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1
    y, x = np.indices(colours.shape[:2])
    alpha = np.clip(3 * np.sin(y / 7 + seed) * np.cos(x / 9) + 0.5, 0, 1) * white
    return np.dstack([colours, alpha.astype(colours.dtype)])


def premultiplying(chain, **options):
    return Pipeline(chain, seed=0, alpha="premultiply", **options)


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint8), (1, np.float32)])
def test_hidden_colours_change_no_visible_pixel(name, channels, dtype):
    image = with_alpha(textured_image((48, 56, channels), dtype))
    other = np.where(image[..., -1:] == 0, np.dstack([noise_image((48, 56, channels), dtype), image[..., -1]]), image)
    for index in range(3):
        one, two = (premultiplying(CHAINS[name])(each, index=index) for each in (image, other))
        for ours, theirs in ((one.hr, two.hr), (one.lr, two.lr)):
            np.testing.assert_array_equal(ours[..., -1], theirs[..., -1])
            np.testing.assert_array_equal(ours[ours[..., -1] > 0], theirs[ours[..., -1] > 0])
        if any(word in name for word in (*COLOUR_ONLY, "sharpen")):
            np.testing.assert_array_equal(one.lr[..., -1], image[..., -1])
            assert not np.array_equal(one.lr, image) or (channels == 1 and name in ("chroma", "chroma shift", "gray"))


@pytest.mark.parametrize("like", ["matlab", "pillow", "opencv"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_white_on_transparent_black_has_no_fringe(like, dtype):
    image = with_alpha(np.zeros((64, 64, 3), dtype))
    image[image[..., 3] > 0, :3] = white = image.max()
    lr = premultiplying(recipes.bicubic(4, like=like))(image).lr
    np.testing.assert_allclose(lr[lr[..., 3] > white / 1000, :3], white, rtol=1e-4)
    banded = Pipeline(recipes.bicubic(4, like=like))(image).lr
    assert banded[banded[..., 3] > white / 1000, :3].min() < 0.6 * white  # the fringe


def test_opaque_alpha_stays_opaque_and_changes_no_benchmark_value():
    rgb = textured_image((72, 72, 3))
    rgba = np.dstack([rgb, np.full((72, 72), 255, np.uint8)])
    for scale in (2, 3, 4):
        lr = premultiplying(recipes.bicubic(scale))(rgba).lr
        np.testing.assert_array_equal(lr[..., :3], srdata.resize(rgb, factor=1 / scale))
    for index in range(20):
        assert premultiplying(recipes.realesrgan(4))(rgba, index=index).lr[..., 3].min() == 255


@pytest.mark.parametrize("kernel", ["bicubic", "bilinear", "lanczos3", "hamming"])
@pytest.mark.parametrize("channels", [1, 3])
def test_pillow(kernel, channels):
    pytest.importorskip("PIL", minversion="13", reason="earlier versions take the two passes in another order")
    resampling = getattr(Image.Resampling, kernel.rstrip("3").upper())
    for image in (with_alpha(noise_image((48, 60, channels))), noise_image((48, 60, channels + 1))):
        picture = Image.fromarray(image)
        lr = premultiplying(T.Downscale(4, like="pillow", kernel=kernel))(image).lr
        np.testing.assert_array_equal(lr, picture.resize((15, 12), resampling))
        for size in ((31, 77), (48, 20), (48, 60)):
            expected = picture.resize(size[::-1], resampling)
            options = {"like": "pillow", "kernel": kernel}
            np.testing.assert_array_equal(srdata.resize(image, size, alpha="premultiply", **options), expected)
            np.testing.assert_array_equal(srdata.resize(picture, size, **options), expected)


@pytest.mark.parametrize("name", ["realesrgan", "bsrgan", "bd"])
def test_a_patch_is_still_a_crop_and_replays(name):
    image = with_alpha(textured_image((96, 108, 3)))
    whole = premultiplying(RECIPES[name](2))(image, index=1)
    patch = premultiplying([RECIPES[name](2), T.CenterCrop(32)])(image, index=1)
    np.testing.assert_array_equal(patch.lr, whole.lr[16:32, 19:35])
    np.testing.assert_array_equal(srdata.apply(Plan.from_json(patch.plan.to_json()), image).lr, patch.lr)


def test_images_without_alpha_are_as_ever_and_the_setting_is_saved(tmp_path):
    pipeline = premultiplying(recipes.realesrgan(2))
    for shape in ((40, 40), (40, 40, 3)):
        assert pipeline.plan(shape, index=0) == Pipeline(pipeline.transforms, seed=0).plan(shape, index=0)
    pipeline.save(tmp_path / "a.yaml")
    assert Pipeline.load(tmp_path / "a.yaml") == pipeline != Pipeline(pipeline.transforms, seed=0)
    with pytest.raises(ValueError, match="Did you mean 'premultiply'"):
        Pipeline([], alpha="premultiplied")
