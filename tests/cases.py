"""One small pipeline for each built-in degradation and each of its paths, for the contracts that all must keep."""

import numpy as np

from srdata import recipes
from srdata import transforms as T

LOPSIDED = np.outer([1, 3, 2, 0.5], [0.2, 1, 4, 1, 1, 0.3])

STEPS = {
    "crop and flip": [T.RandomCrop((20, 28)), T.RandomFlip()],
    "pad": [T.RandomFlip(), T.CenterCrop((90, 58), pad=True)],
    "resized crop": [T.RandomResizedCrop(24)],
    "scaled crop": [T.ScaledCrop(8, (1, 4))],
    "bicubic x2": [T.Downscale(2)],
    "bicubic x3": [T.Downscale(3)],
    "bicubic x4": [T.RandomFlip(), T.Downscale(4)],
    "bicubic x6": [T.Downscale(6)],
    "bicubic x4 once": [T.Downscale(4, rounding="once")],
    "pillow x1.5": [T.Downscale(1.5, like="pillow", kernel="lanczos3")],
    "rescale": [T.Rescale((0.3, 1.6), kernel=["area", "bicubic", "lanczos3"]), T.Downscale(2)],
    "down and up": [T.DownUp(kernel=["bilinear", "mitchell"])],
    "blur and subsample": [T.BlurSubsample(2, (0.3, 2))],
    "gaussian blur": [T.GaussianBlur()],
    "oval blur": [T.GaussianBlur((0.3, 1.5), isotropic=False, border="symmetric")],
    "generalized blur": [T.GeneralizedGaussianBlur(size=(3, 7), border="replicate")],
    "plateau blur": [T.PlateauBlur(size=5)],
    "sinc blur": [T.SincBlur(size=7)],
    "motion blur": [T.MotionBlur((2, 6))],
    "defocus blur": [T.DefocusBlur((0.2, 3))],
    "measured blur": [T.KernelBlur(LOPSIDED)],
    "sharpen": [T.UnsharpMask(1, 1.5, threshold=10, on="both")],
    "gaussian noise": [T.GaussianNoise(gray=0.4)],
    "correlated noise": [T.GaussianNoise(20, correlated=1, clip=False)],
    "speckle": [T.SpeckleNoise(gray=0.5)],
    "poisson": [T.PoissonNoise((0.5, 2), gray=0.5)],
    "few photons": [T.PoissonNoise(peak=(2, 20))],
    "salt and pepper": [T.SaltAndPepper(0.2, gray=0.5)],
    "jpeg 4:2:0": [T.JPEG((1, 100))],
    "jpeg 4:4:4": [T.JPEG((1, 100), subsampling="4:4:4")],
    "webp": [T.WebP()],
    "chroma": [T.ChromaSubsample(["4:2:0", "4:2:2", "4:1:0"])],
    "bit depth": [T.BitDepth((1, 7))],
    "gray": [T.Gray()],
    "tone": [T.Saturation(), T.Contrast(on="both"), T.Brightness()],
    "gamma": [T.Gamma((0.4, 2.5))],
    "clip": [T.GaussianNoise(60, clip=False), T.Clip(), T.Brightness(0.5)],
    "function": [T.RandomFlip(), T.Apply(np.sort)],
}

RECIPES = {name: getattr(recipes, name) for name in recipes.__all__}
