"""Bursts, and the motion that they report."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from srdata import AlignmentError, Pipeline, recipes
from srdata import transforms as T
from tests.reference import textured_image
from tests.science.support import assert_replays, first_batch, made, volume, window_of

PLACES = np.stack([*np.mgrid[:200, :240][::-1] + 0.5], axis=-1).astype(np.float32)  # each pixel holds its x and y


def middles(height, width, scale):
    rows, columns = (np.mgrid[:height, :width] + 0.5) * scale
    return np.stack([columns, rows, np.ones_like(rows)], axis=-1)


@pytest.mark.parametrize("kernel", ["bicubic", "bilinear"])
@pytest.mark.parametrize("moves_first", [True, False])
def test_motion_is_true_after_crops_and_flips(kernel, moves_first):
    degrade = [T.Burst(5, shift=12, rotation=3, kernel=kernel), T.Downscale(4)][:: 1 if moves_first else -1]
    steps = [T.RandomFlip(), *degrade, T.CenterCrop(120), T.RandomCrop(64), T.RandomFlip()]
    for index in range(8):
        pair = made(steps, PLACES, index=index)
        corner, across, down = pair.hr[0, 0], pair.hr[0, 1] - pair.hr[0, 0], pair.hr[1, 0] - pair.hr[0, 0]
        assert pair.plan.motion.shape == (5, 3, 3) and np.array_equal(pair.plan.motion[0], np.eye(3))
        for frame, matrix in zip(pair.lr, pair.plan.motion, strict=True):
            on_hr = middles(16, 16, 4) @ matrix.T - 0.5
            assert np.abs(corner + on_hr[..., :1] * across + on_hr[..., 1:2] * down - frame).max() < 1e-3


def test_the_moves_fill_their_ranges():
    motion = made([T.Burst(400, shift=5, rotation=2)], np.zeros((16, 16), np.uint8)).plan.motion
    shifts = (motion @ (8, 8, 1))[:, :2] - 8
    angles = np.degrees(np.arctan2(motion[:, 1, 0], motion[:, 0, 0]))
    for values, most in ((shifts[:, 0], 5), (shifts[:, 1], 5), (angles, 2)):
        assert -most <= values.min() < -0.95 * most and 0.95 * most < values.max() <= most


@pytest.mark.parametrize("channels", [1, 3, 6])
def test_a_frame_is_what_scipy_makes_of_its_matrix(channels):
    image = volume((21, 30, channels), np.float32)
    pair = made([T.Burst(4, shift=40, rotation=30, kernel="bilinear")], image)
    for frame, matrix in zip(pair.lr, pair.plan.motion, strict=True):
        x, y, _ = np.moveaxis(middles(21, 30, 1) @ matrix.T - 0.5, -1, 0)
        planes = [ndimage.map_coordinates(image[..., at], [y, x], order=1, mode="reflect") for at in range(channels)]
        np.testing.assert_allclose(frame, np.stack(planes, -1), atol=1e-5)


@pytest.mark.parametrize("steps", [[T.Burst(3), T.Downscale(2), T.GaussianNoise(5)], [recipes.burst(2, frames=3)]])
def test_a_patch_of_a_burst_is_a_crop_of_the_whole(steps):
    image = textured_image((90, 100, 3))
    for index in range(6):
        whole, patch = made(steps, image, index=index), made([*steps, T.RandomCrop(32)], image, index=index)
        np.testing.assert_array_equal(patch.hr, whole.hr[window_of(patch.plan, "hr")])
        np.testing.assert_array_equal(patch.lr, whole.lr[(slice(None), *window_of(patch.plan, "lr"))])
    assert_replays(patch, image)


def test_frame_0_is_the_lr_of_the_still():
    image = textured_image((40, 48, 3))
    pair = made([T.Burst(3), T.Downscale(4)], image, masks={"red": image[..., 0]})
    assert np.array_equal(pair.lr[0], made([T.Downscale(4)], image).lr) and np.array_equal(pair.hr, image)
    assert np.array_equal(pair.extras["red"], image[..., 0])


def test_the_recipe_follows_the_protocol():
    image = cv2.GaussianBlur(textured_image((384, 384, 3)), (0, 0), 2)
    pair = made([recipes.burst(4)], image, index=3)
    assert (pair.hr.shape, pair.lr.shape, pair.lr.dtype) == ((384, 384, 3), (14, 48, 48, 4), np.float32)
    params, residuals = pair.plan.params, []
    for frame, matrix in zip(pair.lr, pair.plan.motion, strict=True):
        on_indices = np.array([[1, 0, -0.5], [0, 1, -0.5]]) @ matrix @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        small = cv2.resize(cv2.warpAffine(pair.hr, on_indices, (384, 384), None, flags, cv2.BORDER_REFLECT), (96, 96))
        clean = np.stack([small[::2, ::2, 0], small[::2, 1::2, 1], small[1::2, ::2, 1], small[1::2, 1::2, 2]], -1)
        deviation = np.sqrt(clean / params["noise.peak"] + (params["noise.read_noise"] / 255) ** 2)
        residuals.append(((frame - clean) / deviation)[clean > 3 * deviation])
    assert np.concatenate(residuals).std() == pytest.approx(1, abs=0.03)
    assert abs(np.concatenate(residuals).mean()) < 0.02


def test_motion_is_a_field():
    steps = [recipes.burst(2, frames=3), T.RandomCrop(16), T.RandomFlip()]
    batch = first_batch([textured_image((40, 48, 3))] * 2, steps, 2, fields=["motion", "plan"])
    assert batch["lr"].shape == (2, 3, 4, 4, 4) and batch["motion"].dtype == np.float32
    np.testing.assert_allclose(batch["motion"], [plan.motion for plan in batch["plan"]], atol=1e-5)


def test_what_has_no_meaning_for_a_burst_is_refused():
    image = textured_image((32, 32, 3))
    with pytest.raises(ValueError, match=r"only T\.Burst gives"):
        first_batch([image], [T.Downscale(2)], fields=["motion"])
    with pytest.raises(ValueError, match='"lr_up", but no resize'):
        first_batch([image], [T.Burst(2)], fields=["lr_up"])
    with pytest.raises(ValueError, match="has frames already"):
        made([T.Burst(2)], image[None])
    with pytest.raises(AlignmentError, match="not the middle one"):
        Pipeline([T.Burst(3), T.RandomReverse()])
