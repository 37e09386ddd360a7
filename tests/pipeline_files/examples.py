"""Everything that a file can name: the examples in tests/cases.py, and transforms with awkward arguments."""

import math

import numpy as np

from srdata import recipes
from srdata import transforms as T
from tests import cases

KERNELS = np.random.default_rng(0).random((3, 4, 5))

EXAMPLES = [
    *(example for example in cases.EXAMPLES if not isinstance(example, T.Apply)),
    T.JPEG(),
    T.JPEG(T.Choice([(10, 40), 95], weights=[0.7, 0.3]), subsampling=["4:2:0", "4:4:4"], p=1 / 3),
    T.WebP(50),
    T.BitDepth((2, 5)),
    T.ChromaSubsample("4:1:0"),
    T.GaussianBlur(T.LogUniform(1e-5, 3), isotropic=False, angle=(-0.1 - 0.2, 1e-300), size=(7, 7), border="replicate"),
    T.GaussianBlur(variance=(0, 4)),
    T.GaussianBlur(T.Choice([(1, 2)])),
    T.GaussianBlur(T.Choice(T.Choice(1, 2), T.LogUniform(1, 2), (np.float32(0.1), np.int64(2)))),
    T.GeneralizedGaussianBlur(beta=T.Choice((0.5, 1), (1, 4))),
    T.PlateauBlur(5e-324),
    T.SincBlur((math.pi / 3, math.pi)),
    T.MotionBlur(angle=-1e6),
    T.DefocusBlur(2.5),
    T.KernelBlur(KERNELS[0].astype(np.float32)),
    T.KernelBlur(KERNELS),
    T.KernelBlur(T.Choice([KERNELS[0], KERNELS[1, :2, :2]], weights=[1e-9, 1e22])),
    T.KernelBlur([[1]], recenter=False),
    T.KernelBlur([[1], [2], [1]]),
    T.KernelBlur([[1e25, 2e25, 1e25]]),
    T.UnsharpMask(on="both", threshold=10),
    T.GaussianNoise(1e-7, gray=0.25, correlated=0.5, clip=False),
    T.SpeckleNoise(p=0),
    T.PoissonNoise(peak=T.LogUniform(100, 1e4)),
    T.SaltAndPepper(salt=(0, 1), gray=0),
    T.Gray(),
    T.Clip(on="both"),
    T.Saturation(),
    T.Brightness(1.0),
    T.Contrast(),
    T.Gamma(1 / 2.2),
    T.Downscale(1.5, antialias=False, rounding="never"),
    T.Downscale(T.Choice(2, 3), kernel=["area", "lanczos3"], like="pillow"),
    T.Compose([T.Rescale(divisor=(1, 2), scale=2), T.Downscale(2)]),
    T.Compose([T.Rescale((0.5, 1)), T.Downscale(4 / 3)]),
    T.DownUp(),
    T.BlurSubsample(2, size=6),
    T.RandomCrop((48, 24), pad=True),
    T.CenterCrop(48),
    T.ModCrop(5),
    T.RandomFlip(),
    T.RandomFlip(transpose=False),
    T.RandomResizedCrop(32, aspect=1),
    T.ScaledCrop(12),
    T.Compose([]),
    T.Compose([T.Clip(), T.Gray()], p=0.5),
    T.OneOf([T.JPEG(), T.Compose([T.OneOf([T.Clip()])])], [1, 2]),
    T.RandomOrder([T.Gamma(), T.JPEG(), T.Clip()], keep_order=[2, 0]),
    recipes.bicubic(4),
    recipes.bicubic(T.Choice(2, 4), like="opencv", rounding="once"),
    recipes.bd(2),
    recipes.dn(),
    recipes.classical(2, blur=T.LogUniform(0.2, 2), noise=5),
    recipes.realesrgan(2, sharpen=False),
    recipes.bsrgan(),
    recipes.bsrgan_plus(sharpen=True),
    T.Compose(recipes.realesrgan().transforms),
]
