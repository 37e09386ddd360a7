import numpy as np
import pytest
from scipy import ndimage

import srdata
from benchmarks.camera_pairs import known_pairs, point_spread
from srdata import transforms as T
from srdata._quality.measures.jpeg import find_jpeg
from tests.marks import slow
from tests.quality.pictures import leaves, shrink


def images(count=3):
    return [leaves(seed) for seed in range(count)]


def kernel_error(true, fitted, scale):
    wanted = point_spread(true, scale)
    return np.linalg.norm(point_spread(fitted, scale) - wanted) / np.linalg.norm(wanted)


def deviation(pipeline, level):
    return pipeline(np.full((512, 512, 3), level, np.uint8), index=0).lr.std()


@pytest.mark.parametrize(
    ("scale", "noise"), [(2, [T.PoissonNoise(peak=1000), T.GaussianNoise(2)]), slow(4, [T.GaussianNoise(5, gray=1.0)])]
)
def test_a_known_kernel_and_its_noise_are_recovered(scale, noise, tmp_path):
    true, pairs = known_pairs(images(4), scale, noise)
    fitted = srdata.fit_recipe(pairs)
    fitted.save(tmp_path / "recipe.yaml")
    assert srdata.Pipeline.load(tmp_path / "recipe.yaml") == fitted and kernel_error(true, fitted, scale) < 0.15
    assert fitted.transforms[-1].gray == noise[-1].gray and fitted.plan((64, 64, 3)).verified
    seeded = srdata.Pipeline(fitted.transforms, seed=0)
    for level in (60, 190):
        assert deviation(seeded, level) == pytest.approx(deviation(true, level), rel=0.05)


@pytest.mark.slow
def test_jpeg_is_found_and_not_taken_for_blur(reference_data):
    photos = [photo[300:812, 500:1012] for photo in srdata.open_source(reference_data / "photos")[:3]]
    true, pairs = known_pairs(photos, 2, [T.GaussianNoise(6), T.JPEG(80)])
    fitted = srdata.fit_recipe([(hr[6:, 10:], lr[3:, 5:]) for hr, lr in pairs])
    assert fitted.transforms[-1] == T.JPEG(80) and kernel_error(true, fitted, 2) < 0.15


@pytest.mark.slow
def test_the_grain_of_a_real_camera_is_matched(reference_data):
    """City100's LR was enlarged, so its noise is smooth. White noise of that strength has twice the grain or more."""
    hr, lr = (srdata.read_image(reference_data / f"city100/NikonD5500_020{side}.png") for side in "HL")
    found = srdata.align(hr[200:600, 300:800], lr[200:600, 300:800], scale=1, match="colour")
    fitted = srdata.fit_recipe([(found.hr, found.lr)])
    made = srdata.Pipeline(fitted.transforms, seed=0)(found.hr, index=0).lr
    slopes = ndimage.gaussian_gradient_magnitude(found.lr.mean(axis=2), 3)
    is_plain = slopes < np.quantile(slopes, 0.4)
    for sigma in (0.6, 2):
        theirs, ours = (
            (image - ndimage.gaussian_filter(image.astype(float), (sigma, sigma, 0)))[is_plain].std()
            for image in (found.lr, made)
        )
        assert ours == pytest.approx(theirs, rel=0.25)


def test_jpeg_is_found_on_any_grid_and_only_where_it_is():
    for quality, subsampling in ((30, "4:2:0"), (75, "4:4:4"), (85, "4:2:2"), (95, "4:2:0")):
        corner = {"4:2:0": (13, 10), "4:2:2": (5, 10), "4:4:4": (5, 2)}[subsampling]
        coded = srdata.Pipeline([T.JPEG(quality, subsampling=subsampling)])(leaves()).lr
        assert find_jpeg(coded[3:100, 6:120].astype(float)) == (quality, subsampling, corner)
    for sigma in (0, 3):
        assert find_jpeg(srdata.Pipeline([T.GaussianBlur(sigma)])(leaves()).lr.astype(float)) is None


@pytest.mark.slow
def test_two_lenses_give_two_kernels():
    sharp, soft = (known_pairs(images(2), 2, [T.GaussianNoise(1)], (sigma, sigma))[1] for sigma in (0.3, 0.9))
    assert len(srdata.fit_recipe(sharp + soft).transforms[0].kernel.values) == 2


@pytest.mark.slow
def test_one_deep_gray_pair_is_enough():
    hr = leaves()[..., 1].astype(np.uint16) * 16
    pair = srdata.Pipeline([T.GaussianBlur(1), T.GaussianNoise(3)], seed=0, white_level=4095)(hr, index=0)
    fitted = srdata.fit_recipe([(pair.hr, pair.lr)], white_level=4095)
    assert fitted.white_level == 4095 and fitted.transforms[-1].sigma == pytest.approx(3, rel=0.05)


@pytest.mark.slow
def test_what_cannot_be_learned_from_is_named(told):
    hr, flat = leaves(), np.full((240, 288, 3), 99, np.uint8)
    with pytest.raises(srdata.AlignmentError, match=r"item 0 is not aligned.*srdata align"):
        srdata.fit_recipe([(hr, shrink(np.roll(hr, 1, axis=1), 2))])
    with pytest.raises(srdata.AlignmentError, match="srdata align"):
        srdata.fit_recipe([(hr, shrink(leaves(1), 2))])
    with pytest.raises(ValueError, match="holds no pairs"):
        srdata.fit_recipe([hr])
    srdata.fit_recipe([(image, shrink(image, 2)) for image in (hr, flat, leaves(1))])
    assert any("left out" in message and "item 1" in message for message in told())
