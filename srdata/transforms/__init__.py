"""The parts of a pipeline. A transform holds ranges and probabilities, and never sees pixels.

Where a parameter is drawn, it may be a number, a `(low, high)` range, a `Choice`, a `LogUniform` or a `Drift`.
Blurs and noises also take a `PerChannel`. Every transform takes `p`, the probability that it applies, and `label`, the
name of its drawn values in `plan.params`. Degradations change LR alone, and crops and flips change both images.
"""

from srdata._base.rng import Rng
from srdata.transforms._base import Transform
from srdata.transforms._blur import (
    DefocusBlur,
    GaussianBlur,
    GeneralizedGaussianBlur,
    KernelBlur,
    MotionBlur,
    PlateauBlur,
    SincBlur,
    ThickLines,
    UnsharpMask,
)
from srdata.transforms._burst import Burst
from srdata.transforms._camera import CameraNoise, RawNoise, SensorNoise
from srdata.transforms._chroma import ChromaShift, ChromaSubsample
from srdata.transforms._codecs import BC1, JPEG, WebP
from srdata.transforms._compose import Apply, Compose, OneOf, RandomOrder
from srdata.transforms._crop import CenterCrop, ModCrop, RandomCrop, RandomFlip, RandomResizedCrop, ScaledCrop
from srdata.transforms._frames import DownscaleFrames, Interlace, MiddleFrame, MirrorTime, RandomFrames, RandomReverse
from srdata.transforms._levels import Normalize, Window
from srdata.transforms._noise import GaussianNoise, PoissonNoise, RicianNoise, SaltAndPepper, SpeckleNoise
from srdata.transforms._palette import BitDepth, Dither, Palette
from srdata.transforms._ranges import Choice, Drift, LogUniform, PerChannel
from srdata.transforms._raw import Mosaic, Unprocess
from srdata.transforms._resample import BlurSubsample, Downscale, DownUp, RandomShrink, Rescale
from srdata.transforms._tone import Brightness, Clip, Contrast, Gamma, Gray, Saturation
from srdata.transforms._video import VideoCodec

__all__ = [
    "BC1",
    "JPEG",
    "Apply",
    "BitDepth",
    "BlurSubsample",
    "Brightness",
    "Burst",
    "CameraNoise",
    "CenterCrop",
    "Choice",
    "ChromaShift",
    "ChromaSubsample",
    "Clip",
    "Compose",
    "Contrast",
    "DefocusBlur",
    "Dither",
    "DownUp",
    "Downscale",
    "DownscaleFrames",
    "Drift",
    "Gamma",
    "GaussianBlur",
    "GaussianNoise",
    "GeneralizedGaussianBlur",
    "Gray",
    "Interlace",
    "KernelBlur",
    "LogUniform",
    "MiddleFrame",
    "MirrorTime",
    "ModCrop",
    "Mosaic",
    "MotionBlur",
    "Normalize",
    "OneOf",
    "Palette",
    "PerChannel",
    "PlateauBlur",
    "PoissonNoise",
    "RandomCrop",
    "RandomFlip",
    "RandomFrames",
    "RandomOrder",
    "RandomResizedCrop",
    "RandomReverse",
    "RandomShrink",
    "RawNoise",
    "Rescale",
    "RicianNoise",
    "Rng",
    "SaltAndPepper",
    "Saturation",
    "ScaledCrop",
    "SensorNoise",
    "SincBlur",
    "SpeckleNoise",
    "ThickLines",
    "Transform",
    "Unprocess",
    "UnsharpMask",
    "VideoCodec",
    "WebP",
    "Window",
]
