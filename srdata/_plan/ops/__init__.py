"""Every operation, declared once. Steps lower to these, and each backend has a function of its name in snake case."""

# ruff: noqa: F401

# These come first, so that Input takes the kind 0, which in a job means that it has no tail.
from srdata._plan.ops.general import Add, Curve, Extend, Input, Magnitude, Mask, Matrix, View

# isort: split

from srdata._plan.ops.blur import BoostEdges, Correlate, CorrelateChannels, Erode, MarkEdges
from srdata._plan.ops.burst import Affine
from srdata._plan.ops.codecs import Bc1, Call, Codec, Jpeg, JpegBlocks, Webp
from srdata._plan.ops.frames import Accumulate
from srdata._plan.ops.nodata import Divide, MarkMissing, Replace, Where
from srdata._plan.ops.noise import GaussianNoise, ImpulseNoise, Noise, PoissonNoise
from srdata._plan.ops.palette import ErrorDiffusion, Palette
from srdata._plan.ops.raw import PackMosaic, UnpackMosaic
from srdata._plan.ops.resample import ExactPass, ResamplePass
from srdata._plan.ops.tone import (
    Clip,
    Confine,
    KeepAlpha,
    Offset,
    Premultiply,
    Quantize,
    SwapChroma,
    Tone,
    Unpremultiply,
)
from srdata._plan.ops.video import VideoCodec
from srdata._plan.ops.warp import Warp
