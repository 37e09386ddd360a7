"""Small items and pipelines that between them hold every step for volumes, bursts, raw data and no-data."""

import numpy as np

from srdata import Pipeline, recipes
from srdata import transforms as T
from tests.reference import textured_image
from tests.science.support import Counting, volume

PHOTO = textured_image((20, 24, 3))
STACK = volume((14, 10, 12, 2), np.uint8)
SCENE = np.where(np.add(*np.mgrid[:20, :24])[..., None] < 14, -9999, volume((20, 24, 2)) // 16).astype(np.int16)
LOST = np.where(np.arange(14)[:, None, None, None] % 7 < 3, np.nan, STACK / np.float32(255))
PATCH = [T.RandomCrop(8), T.RandomFlip()]
CODEC = T.VideoCodec("mpeg4")
# The items, the steps, and the pipeline's settings.
CASES = {
    "slices": ([STACK], [T.DownscaleFrames(2), T.RandomFrames(2), T.RandomCrop(4)], {}),
    "burst": ([PHOTO], [T.Burst(2, shift=9, rotation=9), T.Mosaic("GRBG"), *PATCH], {}),
    "raw pair": ([(PHOTO, volume((10, 12, 4), np.uint8))], [T.Mosaic("GRBG"), *PATCH], {}),
    "no-data": ([SCENE], [T.Downscale(2), T.CenterCrop(12)], {"nodata": -9999, "black_level": 0, "white_level": 4095}),
    "recipe": ([PHOTO], [recipes.burst(2, frames=3, shift=4), *PATCH], {}),
    "unprocessed": ([PHOTO], [T.Unprocess(), T.Gamma(), T.Burst(2, kernel="bilinear")], {}),
    "noise between": ([STACK], [T.GaussianNoise(), T.DownscaleFrames(2), T.GaussianNoise(), T.RandomReverse()], {}),
    "interlace": ([STACK], [T.Interlace(), T.RandomFrames(4), T.RandomReverse(), *PATCH], {}),
    "middle": ([STACK], [T.Downscale(2), T.RandomFrames(5), T.MiddleFrame(), *PATCH], {}),
    "one target": ([(volume((20, 24, 3), np.uint8), STACK)], [T.GaussianNoise(), *PATCH], {}),
    "thin and thick": ([(STACK, STACK[::2])], [T.RandomFrames(4), T.MirrorTime(), *PATCH], {}),
    "on a disk": ([Counting(STACK)], [T.Palette(4), T.DownscaleFrames(2), T.RandomFrames(4), *PATCH], {}),
    "codec": ([STACK[..., :1]], [CODEC, T.Downscale(2), T.RandomFrames(3), T.MirrorTime(), T.RandomReverse()], {}),
    "percentiles": ([SCENE], [T.Normalize(), T.GaussianBlur(1), T.GaussianNoise(), *PATCH], {"nodata": -9999}),
    "window": ([SCENE], [T.Downscale(2), T.Window(100, 3000), T.JPEG(100)], {}),
    "masked": ([np.ma.masked_less(PHOTO, 90), PHOTO], [T.UnsharpMask(), T.Downscale(2), *PATCH], {}),
    "lost slices": ([LOST], [T.DownscaleFrames(2), T.RandomFrames(4)], {}),
    "holes before the host": ([LOST[..., :1]], [T.Dither(method="jarvis"), T.Downscale(2)], {}),
}


def case(name):
    """Its pipeline, and the one or two images of its first item."""
    (item, *_), steps, settings = CASES[name]
    return Pipeline(steps, seed=0, **settings), item if isinstance(item, tuple) else (item,)
