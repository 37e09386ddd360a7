"""Small seeded images, and folders of them."""

import io

import numpy as np

from srdata import read_image, write_image
from srdata._images.images import decode_header


def noise(shape, dtype="uint8", seed=0):
    values = np.random.default_rng(seed).random(shape)
    return (values * {"uint8": 256, "uint16": 65536}.get(dtype, 1)).astype(dtype)


def fill(folder, shapes):
    """Write an image for each name, and return them by name."""
    images = {name: noise(shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(folder / name, image)
    return images


def assert_same(actual, expected):
    """Equal in values, shape and dtype, through any nesting of lists and tuples."""
    if isinstance(expected, (list, tuple)):
        assert type(actual) is type(expected)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def decode_image(data, name, mode=None):
    """Errors call it `name`."""
    file = io.BytesIO(data)
    file.name = name
    return read_image(file, mode=mode)


def read_header(path, mode=None):
    return decode_header(path.read_bytes(), str(path), mode=mode)
