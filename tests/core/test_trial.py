"""The function of a `T.Apply` is tried for a shift."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import srdata
from srdata import AlignmentError, Pipeline
from srdata import transforms as T
from tests.adapters.common import images


def of_kind(dtype, channels):
    (image,) = images([(48, 48)], channels=channels)
    return (image / 255).astype(dtype) if dtype == np.float32 else image.astype(dtype) * (np.iinfo(dtype).max // 255)


def jitter(image, seed):
    return np.roll(image, np.random.default_rng(seed).integers(2), axis=0)


def noise(image):
    return np.clip(image + np.random.default_rng().normal(0, 30, image.shape), 0, 255).astype(np.uint8)


def only_of_its_own_size(image):
    return image * np.ones((12, 12, 1), np.uint8)


MOVING = {
    "even box": T.Apply(lambda image: cv2.blur(image, (2, 2))),
    "roll": T.Apply(lambda image: np.roll(image, 1, axis=1)),
    "far roll": T.Apply(lambda image: np.roll(image, 40, axis=1)),
    "flip": T.Apply(np.fliplr),
    "rare jitter": T.Apply(jitter, seeded=True, p=0.001),
    "both, at two scales": T.Apply(lambda image: np.roll(image, 1, axis=1), on="both"),
}
SOUND = {
    "odd box": T.Apply(lambda image: cv2.blur(image, (3, 3))),
    "wide blur": T.Apply(lambda image: ndimage.gaussian_filter(image, (15, 15, 0))),
    "median": T.Apply(lambda image: cv2.medianBlur(image, 5)),
    "bilateral": T.Apply(lambda image: cv2.bilateralFilter(image, 7, 40, 3)),
    "threshold": T.Apply(lambda image: (image > 128) * np.uint8(255)),
    "low threshold": T.Apply(lambda image: (image > 70) * np.uint8(255)),
    "posterise": T.Apply(lambda image: image & 0xE0),
    "negative": T.Apply(np.invert),
    "edges": T.Apply(lambda image: cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3)))),
    "jpeg": T.Apply(lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 10])[1], 1)),
    "black": T.Apply(np.zeros_like),
    "unseeded noise": T.Apply(noise),
    "one size": T.Apply(only_of_its_own_size),
    "flip of both": T.Apply(np.fliplr, on="both"),
}


@pytest.mark.parametrize("name", MOVING)
def test_a_function_that_moves_the_image_is_refused(name):
    steps, image = [T.Downscale(4), MOVING[name]], of_kind(np.uint8, (3,))
    with pytest.raises(AlignmentError, match=r"in T\.Apply.*allow_shift=True"):
        Pipeline(steps)(image)
    assert not Pipeline(steps, allow_shift=True)(image).plan.verified or MOVING[name].p < 1


@pytest.mark.parametrize("name", SOUND)
def test_a_function_that_leaves_it_in_place_passes(name):
    assert Pipeline([T.Downscale(4), SOUND[name]])(of_kind(np.uint8, (3,))).lr.shape == (12, 12, 3)


@pytest.mark.parametrize(("dtype", "channels"), [(np.float32, ()), (np.uint16, (1,)), (np.float32, (6,))])
def test_the_trial_is_on_the_sources_own_kind_of_image_and_before_training(dtype, channels):
    def moving(image):
        assert image.dtype == dtype and image.shape[2:] == channels
        return np.roll(image, 1, axis=0)

    with pytest.raises(ValueError, match=r"The function moving in T\.Apply moves the image"):
        srdata.batches([of_kind(dtype, channels)], Pipeline(T.Apply(moving)))


def test_a_function_is_tried_once_and_not_where_both_images_move_alike():
    calls, image = [], of_kind(np.uint8, (3,))
    pipeline = Pipeline(T.Apply(lambda image: calls.append(image.shape) or image))
    pipeline(image)
    calls.clear()
    pipeline(image[:20])
    assert calls == [(20, 48, 3)]
    pair = Pipeline([T.Apply(lambda image: np.roll(image, 1, axis=0), on="both"), T.Downscale(2)])(image)
    np.testing.assert_array_equal(pair.hr, np.roll(image, 1, axis=0))
