"""A small case for each kernel and each of its paths. They are few, since `test_triton.py` interprets them."""

import numpy as np
import pytest
import torch

from srdata import Pipeline
from srdata import transforms as T
from srdata._gpu import jobs
from srdata._plan import ops
from srdata._plan.operation import OPS
from srdata.torch import filter2d
from tests.cases import STEPS, per_channel_steps
from tests.device.test_degrade import differences
from tests.device.test_resize import both
from tests.device.test_science import CASE_OF
from tests.programs import program_for
from tests.reference import convolve, noise_image, textured_image

ON_DEVICE = [op for op in OPS if not op.on_host and op not in (ops.Input, ops.View, *CASE_OF)]
# Pipelines, with a channel count. An operation is tested by the first that launches it.
CASES = [(Pipeline(steps, seed=1), 3) for steps in [*STEPS.values(), *per_channel_steps(3).values()]]
CASES += [(Pipeline([T.Downscale(2), T.Gray()], seed=1, alpha="premultiply", black_level=-1, white_level=255), 4)]
CASES += [(Pipeline([T.GaussianNoise(9, clip=False), T.RandomFlip(), T.Clip(), T.Gamma()], seed=1), 3)]


def dtype_for(shape):
    return np.int16 if shape[2] == 4 else np.uint8  # the case with alpha has a black below 0


def program_of(pipeline, shape):
    return program_for([pipeline.plan(shape, dtype_for(shape), index=index, epoch=2) for index in (5, 6)])


def launched(program):
    return [OPS[kind] for kind, *_ in program.launches]


def case_for(op):
    """A pipeline that launches an operation, and the shape of its images."""
    for shape in ((10, 18), (22, 30)):
        for pipeline, channels in CASES:
            if (shape[0] > 20 or "Crop" not in repr(pipeline)) and op in launched(
                program_of(pipeline, (*shape, channels))
            ):
                return pipeline, (*shape, channels)
    raise AssertionError(f"No case launches {op.name}. Add one to tests/cases.py.")


def worst(pipeline, images, device):
    return max(difference.max() for _, difference in differences(pipeline, images, device))


@pytest.mark.parametrize("op", ON_DEVICE, ids=lambda op: op.name)
def test_each_operation_agrees_with_the_cpu(op, device):
    pipeline, shape = case_for(op)
    images = [textured_image(shape, seed=seed).astype(dtype_for(shape)) for seed in range(2)]
    assert worst(pipeline, images, device) <= (0 if op in (ops.Extend, ops.ExactPass, ops.Jpeg, ops.JpegBlocks) else 1)


@pytest.mark.parametrize("border", ["mirror", "symmetric", "replicate"])
@pytest.mark.parametrize(
    ("size", "sides", "crop"),
    [((7, 21), (3, 13), (7, 21)), ((23, 9), (15, 1), (11, 9)), ((12, 20), (1, 5), (5, 6)), ((2, 3), (5, 7), (2, 3))],
    ids=["both axes", "down", "across", "beyond one reflection"],
)
def test_a_correlation_finds_its_borders_through_flips_and_crops(size, sides, crop, border, device):
    kernel = np.random.default_rng(0).random(sides)
    blur = T.KernelBlur(kernel + kernel[::-1, ::-1], border=border)
    pipeline = Pipeline(
        [T.RandomFlip(transpose=crop != size and max(crop) <= min(size)), blur, T.RandomCrop(crop)], seed=4
    )
    assert worst(pipeline, [noise_image((*size, 3), np.float32, seed) for seed in range(2)], device) <= 1e-6


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([T.Clip(), T.Gamma()], [ops.GaussianNoise, ops.Tone]),
        ([T.Clip(), T.BitDepth(3), T.Gamma()], [ops.GaussianNoise, ops.Tone]),
        ([T.BitDepth(3), T.BitDepth(2)], [ops.GaussianNoise, ops.Quantize]),
        ([T.SincBlur(size=3), T.RandomCrop(6), T.BitDepth(3)], [ops.GaussianNoise, ops.Correlate]),
    ],
    ids=["clip", "clip and quantize", "two roundings", "through a crop"],
)
def test_clipping_and_rounding_join_the_job_before(steps, expected, device):
    pipeline = Pipeline([T.GaussianNoise(60, clip=False), *steps], seed=0)
    assert [op for op in launched(program_of(pipeline, (9, 11, 3))) if op is not ops.Extend] == expected
    assert worst(pipeline, [noise_image((9, 11, 3), seed=seed) for seed in range(2)], device) <= 1


def test_an_image_that_hr_shares_is_not_rounded_for_lr(device):
    pipeline = Pipeline([T.Gamma(0.5, on="both"), T.BitDepth(2), T.RandomCrop(6)], seed=0)
    images = [noise_image((9, 11, 3), np.float32, seed) for seed in range(2)]
    assert not program_of(pipeline, (9, 11, 3)).tables.jobs[:2, jobs.TAIL].any()
    assert worst(pipeline, images, device) <= 1e-5


@pytest.mark.parametrize(("dtype", "factor"), [(np.uint8, 1 / 4), (np.uint16, 1 / 3), (np.float32, 1.5)])
@pytest.mark.parametrize("layout", ["window", "channels last"])
def test_resize_agrees_with_the_cpu(dtype, factor, layout, device):
    images = noise_image((1, 20, 200 if factor < 1 else 12, 3), dtype)
    np.testing.assert_allclose(*both(images, device, layout, factor=factor), rtol=0, atol=1e-6)


@pytest.mark.parametrize("sides", [(13, 3), (1, 13)])
def test_filter2d_agrees_with_the_reference(sides, device):
    images, kernels = noise_image((2, 11, 14, 1), np.float32), noise_image((2, *sides), np.float32, seed=1) / 20
    result = filter2d(torch.from_numpy(images).permute(0, 3, 1, 2).to(device), torch.from_numpy(kernels))
    expected = [convolve(image, kernel[::-1, ::-1], "mirror") for image, kernel in zip(images, kernels, strict=True)]
    np.testing.assert_allclose(result.cpu().permute(0, 2, 3, 1), expected, rtol=0, atol=1e-6)
