"""The path behind `loader(..., device=...)`, against the loader that works on the CPU."""

import numpy as np
import pytest
import torch

from srdata import ImageError, Pipeline, recipes, resize
from srdata import transforms as T
from srdata.torch import loader
from srdata.torch._device import DeviceRunner
from tests.reference import textured_image

IMAGES = [textured_image((60 + 9 * seed, 96 - 6 * seed, 3), seed=seed) for seed in range(5)]


def on_device(source, pipeline, device, batch_size=3, **options):
    made = loader(source, pipeline, batch_size, device=device, **options)
    assert isinstance(
        made.dataset.maker.device_runner, DeviceRunner
    )  # also on the CPU, since the fixture names a backend
    return made


@pytest.mark.filterwarnings("ignore:.*cannot run on the device")
@pytest.mark.parametrize(
    ("source", "transforms", "options"),
    [
        (IMAGES, [recipes.bicubic(4), T.JPEG(), T.RandomCrop(24), T.RandomFlip()], {"num_workers": 2}),
        (IMAGES, [T.ScaledCrop(8, T.Choice(1, 2, 4))], {"dtype": torch.uint8}),
        (IMAGES, [T.RandomCrop(16), T.WebP()], {}),
        ([image[..., 0] / 255 for image in IMAGES], [T.RandomCrop(100, pad=True)], {}),
        ([(image, resize(image, factor=1 / 3)) for image in IMAGES], [T.RandomCrop(18), T.GaussianNoise()], {}),
        ([IMAGES[0], IMAGES[1].astype(np.uint16)], [T.RandomCrop(16)], {}),
    ],
    ids=["workers", "ragged", "host step", "gray floats", "pairs", "mixed depths"],
)
def test_batches_equal_those_of_the_cpu(source, transforms, options, device):
    pipeline = Pipeline(transforms, seed=0)
    ours, theirs = on_device(source, pipeline, device, **options), loader(source, pipeline, 3, **options)
    for _ in range(2):
        for batch, expected in zip(ours, theirs, strict=True):
            assert torch.equal(batch["index"], expected["index"])
            for role in ("hr", "lr"):
                assert type(batch[role]) is type(expected[role]) and batch[role][0].device.type == device.type
                assert all(torch.equal(a.cpu(), b) for a, b in zip(batch[role], expected[role], strict=True))


@pytest.mark.filterwarnings("ignore:.*cannot run on the device")
@pytest.mark.parametrize("host_step", [T.WebP(p=0.5), T.Apply(np.sqrt, on="both", p=0.5)], ids=repr)
def test_a_sample_does_not_depend_on_its_batch_mates(host_step, device):
    source = [textured_image((24, 24, 3), np.float32, seed) for seed in range(7)] + [IMAGES[0][:24, :24] / 255]
    blur = T.GaussianBlur((0.3, 0.6), isotropic=False)
    pipeline = Pipeline(
        [blur, T.Gamma(), T.Downscale(2), T.Clip(), host_step, T.UnsharpMask(0.5), T.RandomCrop(16)], seed=1
    )
    assert 0 < sum("webp" in (text := str(pipeline.plan((24, 24, 3), index=i))) or "sqrt" in text for i in range(8)) < 8
    (together,) = on_device(source, pipeline, device, 8, shuffle=False)
    (on_cpu,) = loader(source, pipeline, 8, shuffle=False)
    for role in ("hr", "lr"):
        alone = torch.cat([batch[role] for batch in on_device(source, pipeline, device, 1, shuffle=False)])
        assert torch.equal(together[role], alone)
        torch.testing.assert_close(alone.cpu(), on_cpu[role], rtol=0, atol=1e-5)


def test_an_error_names_the_item(device):
    source = [np.zeros((8, 8), np.float32), np.full((8, 8), 200, np.float32)]
    with pytest.raises(ImageError, match=r"item 1 in .*white_level"):
        list(on_device(source, Pipeline(T.JPEG(50)), device))


def test_an_unknown_device_is_explained():
    with pytest.raises(ValueError, match="device is 'gpu'"):
        loader(IMAGES, Pipeline(T.RandomCrop(8)), device="gpu")
