"""Scenes and secret recipes for the benchmarks of `fit_recipe` without pairs.

The method was tuned on the scenes in `tuning` and on other secrets. Keep it so: tune nothing on what is held out.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import srdata
from srdata import transforms as T


class Scenes(NamedTuple):
    photos: list
    urban: list


class Secret(NamedTuple):
    scale: int
    blur: float
    noise: float
    gray: bool
    quality: int | None
    subsampling: str

    def steps(self):
        """All but the JPEG, which the benchmark leaves to Pillow."""
        return [T.GaussianBlur(self.blur), T.Downscale(self.scale), T.GaussianNoise(self.noise, gray=self.gray)]


def reference(folder):
    return list(srdata.open_source(Path(os.environ["SRDATA_REFERENCE_DATA"], folder)))


def split_scenes():
    """(tuning, held out): every other one of the 6 photographs and of the 24 pictures of Urban100."""
    photos, urban = reference("photos"), reference("urban")
    return Scenes(photos[::2], urban[::2]), Scenes(photos[1::2], urban[1::2])


def quarters(images):
    return [part for image in images for half in np.array_split(image, 2) for part in np.array_split(half, 2, axis=1)]


def degraded(images, steps, seed):
    pipeline = srdata.Pipeline(steps, seed=seed)
    return [pipeline(image, index=index) for index, image in enumerate(images)]


def draw_secret(scale, seed):
    rng = np.random.default_rng([scale, seed])
    blur = round(rng.uniform(0.6, 3), 1)
    noise = round(rng.uniform(1, 15), 1)
    gray = bool(rng.random() < 1 / 3)
    quality = int(rng.integers(45, 96)) if rng.random() < 0.6 else None
    return Secret(scale, blur, noise, gray, quality, "4:4:4" if rng.random() < 0.25 else "4:2:0")
