"""Small pictures and volumes, and GeoTIFFs of them."""

import numpy as np
import rasterio
from scipy import ndimage

import srdata
from srdata import transforms as T
from srdata._showcase.pictures import dead_leaves

PHOTO = dead_leaves((96, 128), seed=0)
COUNTS = PHOTO.astype(np.uint16) * 7 + 100
HOLE = np.s_[:, :50]
PATCHES = [T.RandomCrop(32), T.RandomFlip()]


def with_hole(image, value):
    image = image.copy()
    image[HOLE] = value
    return image


def write(path, image, **options):
    """As GDAL does."""
    bands = np.moveaxis(np.atleast_3d(image), -1, 0)
    path.parent.mkdir(exist_ok=True)
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options) as file:
        file.write(bands)
    return path


def first_batch(source, pipeline, size=1, **options):
    return next(iter(srdata.batches(source, pipeline, size, **options)))


def volumes():
    noise = np.random.default_rng(0).normal(size=(3, 36, 48, 48))
    return list((128 + 500 * ndimage.gaussian_filter(noise, (0, 2, 2, 2))).clip(0, 255).astype(np.uint8)[..., None])
