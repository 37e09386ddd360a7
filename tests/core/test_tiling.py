"""With `border="wrap"`, an image is degraded as one tile of an endless wall."""

import numpy as np
import pytest
from scipy import ndimage

import srdata
from srdata import Pipeline
from srdata import transforms as T
from srdata._tables.kernels import RADIUS
from tests.cases import LOPSIDED
from tests.core.test_patches import assert_patches_are_crops
from tests.reference import noise_image

FILTERS = {
    "downscale": lambda **border: T.Downscale(4, **border),
    "pillow": lambda **border: T.Downscale(2, like="pillow", kernel="lanczos3", **border),
    "down and up": lambda **border: T.DownUp(0.75, **border),
    "subsample": lambda **border: T.BlurSubsample(2, 1.3, **border),
    "gaussian": lambda **border: T.GaussianBlur(2, **border),
    "wide gaussian": lambda **border: T.GaussianBlur(8, **border),
    "motion": lambda **border: T.MotionBlur(9, 30, **border),
    "measured": lambda **border: T.KernelBlur(LOPSIDED, **border),
    "sharpen": lambda **border: T.UnsharpMask(1, 2, **border),
    "chroma shift": lambda **border: T.ChromaShift(2.5, -3.25, **border),
}


def middle_tile(make, image, count=5):
    wall = make(np.tile(image, (count, count, 1)))
    height, width = wall.shape[0] // count, wall.shape[1] // count
    return wall[count // 2 * height :, count // 2 * width :][:height, :width]


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(("channels", "dtype", "alpha"), [(3, np.uint8, None), (4, np.uint16, "premultiply")])
def test_a_wrapped_filter_gives_the_middle_of_a_tiling(name, channels, dtype, alpha):
    image = noise_image((20, 28, channels), dtype)
    wrapped, plain = (Pipeline(FILTERS[name](**border), alpha=alpha) for border in ({"border": "wrap"}, {}))
    np.testing.assert_array_equal(wrapped(image).lr, middle_tile(lambda wall: plain(wall).lr, image))
    assert not np.array_equal(wrapped(image).lr, plain(image).lr)


@pytest.mark.parametrize("kernel", RADIUS)
def test_resize_wraps_with_every_kernel(kernel):
    for shape, factor in (((12, 18, 3), 1 / 3), ((12, 18, 3), 2.5), ((2, 2, 1), 1 / 2), ((1, 3, 4), 3)):
        image = noise_image(shape, np.uint8)
        expected = middle_tile(lambda wall, by=factor: srdata.resize(wall, factor=by, kernel=kernel), image, 15)
        np.testing.assert_array_equal(srdata.resize(image, factor=factor, kernel=kernel, border="wrap"), expected)


def test_a_blur_wider_than_its_image_equals_scipys():
    image = noise_image((3, 5), np.float32)
    expected = ndimage.gaussian_filter(image, 4, mode="wrap", radius=12)
    np.testing.assert_allclose(Pipeline(T.GaussianBlur(4, border="wrap"))(image).lr, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_a_patch_at_the_edge_of_a_chain_fetches_the_far_side(seed):
    rng = np.random.default_rng(seed)
    chain = [FILTERS[name](border="wrap") for name in rng.permutation(list(FILTERS)[4:])[:3]]
    chain[1:1] = [T.GaussianNoise(), T.RandomFlip(), T.Rescale((0.4, 1.3), border="wrap"), T.JPEG()]
    image = noise_image((*rng.integers(4, 90, 2), 3))
    assert_patches_are_crops(Pipeline([*chain, T.Downscale(2, border="wrap")], seed), image, seed)


def test_a_patch_away_from_the_edge_reads_only_its_margin():
    image = np.full((400, 400), np.inf, np.float32)  # an infinite value that is read is an error
    image[160:240, 160:240] = 0.5
    pair = Pipeline([T.GaussianBlur(2, border="wrap"), T.Downscale(4, border="wrap"), T.CenterCrop(40)])(image)
    np.testing.assert_allclose(pair.lr, 0.5, atol=1e-6)


def test_padding_repeats_both_images_and_their_masks():
    image, labels = noise_image((8, 12, 3)), noise_image((8, 12))
    downscale = T.Downscale(2, border="wrap")
    pair = Pipeline([downscale, T.CenterCrop((24, 24), pad=True, border="wrap")])(image, masks={"labels": labels})
    np.testing.assert_array_equal(pair.hr, np.tile(image, (3, 2, 1)))
    np.testing.assert_array_equal(pair.lr, Pipeline(downscale)(pair.hr).lr)
    np.testing.assert_array_equal(pair.extras["labels"], np.tile(labels, (3, 2)))


def test_torch_wraps_too_and_has_gradients():
    torch = pytest.importorskip("torch")
    import srdata.torch

    image = noise_image((12, 18, 3), np.float64)
    tensor = torch.from_numpy(image).permute(2, 0, 1)[None]
    for layout in (tensor, tensor.contiguous()):
        for factor in (1 / 3, 2.5):
            made = srdata.torch.resize(layout, factor=factor, border="wrap")
            np.testing.assert_allclose(made[0].permute(1, 2, 0), srdata.resize(image, factor=factor, border="wrap"))
            assert made.is_contiguous() == layout.is_contiguous()
    kernel = noise_image((5, 3), np.float64)
    made = srdata.torch.filter2d(tensor, kernel, border="wrap")[0].permute(1, 2, 0)
    np.testing.assert_allclose(made, ndimage.correlate(image, kernel[..., None], mode="wrap"))
    small = tensor[:, :1, :4, :6].clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda each: srdata.torch.resize(each, factor=0.5, border="wrap"), small)
    assert torch.autograd.gradcheck(lambda each: srdata.torch.filter2d(each, kernel, border="wrap"), small)
