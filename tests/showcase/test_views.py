import numpy as np
import pytest

from srdata import Pipeline, recipes
from srdata import transforms as T
from srdata._showcase import pictures
from srdata._showcase.views import caption, view

PHOTO = pictures.dead_leaves((120, 168))


def viewed(image, transforms=(), size=500, **settings):
    return view(Pipeline(transforms, **settings).plan(image.shape, image.dtype), (image,), size)


@pytest.mark.parametrize(
    ("transform", "size", "hr_window", "lr_window"),
    [
        (recipes.realesrgan(4), 50, np.s_[36:84, 60:108], np.s_[9:21, 15:27]),
        (T.Downscale(1.5), 30, np.s_[45:75, 69:99], np.s_[30:50, 46:66]),
        (recipes.dn(3), 150, np.s_[:, 9:159], np.s_[:, 3:53]),
        (T.ScaledCrop(24, 101 / 24), 32, np.s_[:], np.s_[:]),  # no smaller window covers whole LR pixels
    ],
)
def test_the_view_is_the_middle_of_the_real_pair(transform, size, hr_window, lr_window):
    pair = Pipeline(transform, seed=0)(PHOTO, index=2)
    shown = view(pair.plan, (PHOTO,), size)
    np.testing.assert_array_equal(shown.hr, pair.hr[hr_window])
    np.testing.assert_array_equal(shown.lr, pair.lr[lr_window])
    assert shown.notes == []


@pytest.mark.parametrize(
    ("image", "settings"),
    [
        (PHOTO.astype(np.uint16) * 257, {}),
        (PHOTO.astype(np.uint16) * 16, {"white_level": 255 * 16}),
        (PHOTO / 255, {}),
        (PHOTO.astype(np.float32), {"white_level": 255}),
    ],
)
def test_every_depth_looks_the_same(image, settings):
    np.testing.assert_array_equal(viewed(image, **settings).hr, PHOTO)


def test_a_dark_deep_image_is_brightened_and_says_so():
    shown = viewed(np.full((8, 8), 4095, np.uint16), T.Brightness(0.2))
    assert (shown.hr.max(), shown.lr.max(), shown.notes) == (255, 51, ["both shown 16 times as bright"])
    assert viewed(np.zeros((8, 8), np.uint16)).notes == []


@pytest.mark.parametrize(("channels", "kept"), [(2, 1), (4, 3), (13, 3)])
def test_channels_that_are_left_out_are_counted(channels, kept):
    image = np.random.default_rng(0).integers(0, 256, (20, 20, channels), np.uint8)
    shown = viewed(image)
    np.testing.assert_array_equal(np.atleast_3d(shown.hr), image[..., :kept])
    assert shown.notes == [f"first {kept} of {channels} channels shown"]


@pytest.mark.parametrize(
    ("transforms", "words"),
    [
        ([T.RandomCrop(8), T.RandomFlip(), T.Clip()], "no degradation"),
        ([T.GaussianBlur(2), T.Downscale(4), T.JPEG(50)], "Gaussian blur 2.0 » bicubic to 4x6 » JPEG 50"),
        ([T.Gray(on="both"), T.Contrast(0.5), T.BitDepth(2)], "gray on both » contrast 0.50 » 4 levels"),
        ([T.SpeckleNoise(5, gray=1), T.PoissonNoise(2, peak=30)], "gray speckle 5.0 » Poisson peak 30 gain 2.0"),
        ([T.RandomResizedCrop(8), T.WebP(9)], "bicubic to 8x8 on both » WebP 9"),
        ([T.Downscale(4, like="tf1")], "bicubic to 4x6. Shift (-1.5, -1.5) HR pixels"),
    ],
)
def test_captions(transforms, words):
    assert caption(Pipeline(transforms, allow_shift=True).plan((16, 24, 3))) == words
