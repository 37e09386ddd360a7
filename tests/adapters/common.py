"""Inputs for the adapters' tests, and what NumPy alone makes of them."""

import numpy as np

import srdata
from srdata import recipes
from srdata import transforms as T

SIZES = [(48, 64), (61, 50), (40, 40), (72, 45), (55, 90)]


def images(sizes=SIZES, dtype=np.uint8, top=255, channels=(3,)):
    rng = np.random.default_rng(0)
    return [rng.integers(0, top + 1, (*size, *channels)).astype(dtype) for size in sizes]


def patches(seed=0, **options):
    steps = [recipes.bicubic(4), T.GaussianNoise(sigma=(1, 9)), T.RandomCrop(32), T.RandomFlip()]
    return srdata.Pipeline(steps, seed=seed, **options)


def assert_sample(hr, lr, source, pipeline, epoch, index, white=255):
    """Hold a channels-last float32 sample, byte for byte, against a plain call of the pipeline."""
    item = source[index % len(source)]
    pair = pipeline(*(item if isinstance(item, tuple) else (item,)), index=index, epoch=epoch)
    for got, image in ((hr, pair.hr), (lr, pair.lr)):
        expected = np.atleast_3d(image).astype(np.float32) / np.float32(white)
        np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


def assert_torch_batch(batch, source, pipeline, epoch, white=255):
    for hr, lr, index in zip(batch["hr"], batch["lr"], batch["index"].tolist(), strict=True):
        assert hr.is_contiguous() and lr.is_contiguous()
        assert_sample(hr.permute(1, 2, 0).numpy(), lr.permute(1, 2, 0).numpy(), source, pipeline, epoch, index, white)


def write_folder(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        srdata.write_image(folder / f"{number}.png", picture)
    return folder
