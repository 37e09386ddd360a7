import numpy as np
import pytest
import torch
from torch import nn

import srdata
from srdata.torch import upscale
from tests.quality.pictures import leaves


def network(scale=2, layers=3, channels=3):
    """It sees `layers` pixels to each side."""
    torch.manual_seed(0)
    body = [part for _ in range(layers - 1) for part in (nn.Conv2d(channels, channels, 3, padding=1), nn.Tanh())]
    return nn.Sequential(*body, nn.Conv2d(channels, channels * scale**2, 3, padding=1), nn.PixelShuffle(scale))


def nearest(images, scale=2):
    return images.repeat_interleave(scale, -1).repeat_interleave(scale, -2)


@pytest.mark.parametrize("seed", range(25))
def test_tiles_give_the_result_of_the_whole_picture(seed):
    rng = np.random.default_rng(seed)
    height, width, multiple, overlap = map(int, (*rng.integers(1, 60, 2), rng.choice([1, 2, 8]), rng.integers(3, 7)))
    tile = 2 * overlap + 2 * multiple + int(rng.integers(20))
    model, lr, sizes = network(int(rng.integers(1, 4))).double(), torch.rand(2, 3, height, width).double(), set()
    whole = upscale(model, lr, tile=None, multiple=multiple)
    if multiple == 1:
        torch.testing.assert_close(whole, model(lr))
    model.register_forward_pre_hook(lambda _, inputs: sizes.update(inputs[0].shape[2:]))
    torch.testing.assert_close(upscale(model, lr, tile=tile, overlap=overlap, multiple=multiple), whole)
    assert all(side <= tile and side % multiple == 0 for side in sizes)


def test_padding_is_mirrored_and_tiles_keep_the_phase_of_a_strided_model():
    model, lr = nn.Sequential(nn.PixelUnshuffle(4), network(4, 1, 48)[0], nn.PixelShuffle(8)), torch.rand(1, 3, 45, 70)
    expected = model(nn.functional.pad(lr, (0, 2, 0, 3), "reflect"))[..., :90, :140]
    torch.testing.assert_close(upscale(model, lr, tile=30, overlap=8, multiple=4), expected)


def test_a_model_that_sees_its_whole_tile_leaves_no_seam():
    ramp = torch.linspace(0, 1, 150).expand(1, 150, 150)
    for lr in (ramp, ramp.mT):
        steps = upscale(lambda x: nearest(x * 0 + x.mean()), lr, tile=64, overlap=12)[0]
        between_tiles = (64 - 3 * 12) / 149
        assert max(steps.diff(dim=axis).abs().max() for axis in (0, 1)) < 1.01 * between_tiles / 24


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("shape", [(37, 50), (37, 50, 3), (2, 37, 50, 3)])
def test_the_result_has_the_form_of_the_input(shape, dtype):
    lr = (np.random.default_rng(0).random(shape) * (1 if dtype == np.float32 else np.iinfo(dtype).max)).astype(dtype)
    axis = len(shape) // 4
    result = upscale(nearest, lr, tile=24, multiple=4)
    assert result.dtype == dtype and np.array_equal(result, lr.repeat(2, axis).repeat(2, axis + 1))


def test_integers_are_scaled_clipped_and_rounded():
    lr, seen = np.array([[0, 100, 4095]], np.uint16), []

    def brighten(images):
        seen.append((images.min().item(), images.max().item()))
        return {"loss": None, "reconstruction": images + 2 * 10.6 / 4095}

    assert upscale(brighten, lr, white_level=4095, value_range=(-1, 1)).tolist() == [[11, 111, 4095]]
    assert seen == [(-1, 1)]
    as_tensor = torch.from_numpy(leaves().copy()).permute(2, 0, 1)
    assert torch.equal(upscale(lambda x: (nearest(x), 0), as_tensor, tile=100), nearest(as_tensor))


def test_the_model_is_evaluated_and_left_as_it_was():
    model = nn.Sequential(nn.Dropout(0.9), nn.BatchNorm2d(3), nn.BatchNorm2d(3).eval()).to(torch.bfloat16)
    lr = torch.rand(1, 3, 20, 20, requires_grad=True)
    result = upscale(model, lr)
    torch.testing.assert_close(result, lr.bfloat16().float())
    assert not result.requires_grad and [part.training for part in model] == [True, True, False]
    upscale(lambda x: x.zero_(), lr)
    assert lr.any()


def test_a_fractional_scale_names_its_multiple():
    def model(images):
        return nn.functional.interpolate(images, scale_factor=1.5, mode="bilinear")

    lr = torch.rand(1, 1, 51, 64)
    with pytest.raises(srdata.AlignmentError, match="multiple=2"):
        upscale(model, lr, tile=24, overlap=3)
    whole = upscale(model, lr, tile=None, multiple=2)
    torch.testing.assert_close(upscale(model, lr, tile=24, overlap=3, multiple=2), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (nearest, {"tile": 32, "overlap": 16}, "tile of at least 65"),
        (lambda x: nearest(x)[..., 1:], {}, "`multiple`"),
        (lambda x: x * np.nan, {}, "NaN"),
        (lambda x: x.mean(), {}, "returned shape"),
        ("model.pth", {}, "Pass a torch module"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        upscale(model, leaves(), **options)
