"""Chan, Zhou, Xu and Loy, "Investigating Tradeoffs in Real-World Video Super-Resolution" (CVPR 2022), with the numbers
of its released training code. docs/recipes.md lists the departures.
"""

from math import pi

from srdata import transforms as T
from srdata._base import checks
from srdata.recipes._realesrgan import RESIZERS, sharpening
from srdata.recipes._recipe import recipe, whole_scale

_SIDES = (7, 21)
_CUTOFF_STEP = 0.0628


def realbasicvsr(scale: int = 4, *, sharpen: bool = True) -> T.Compose:
    """Apply Real-ESRGAN's two rounds with a video codec in each, and let the parameters drift from frame to frame.

    As published, it runs as `[RandomCrop(256), RandomFlip(), MirrorTime(), realbasicvsr(4)]`, on clips of 15 frames.
    """
    scale = whole_scale("realbasicvsr", scale)
    sharpen = checks.flag("realbasicvsr: sharpen", sharpen)
    codecs = T.Choice("h264", "mpeg4", weights=[2, 1])
    video1, video2 = (T.VideoCodec(codecs, bitrate=(10**4, 10**5), fps=1, label=f"video{n}") for n in (1, 2))
    final_size = [
        T.Downscale(scale, kernel=RESIZERS, like="opencv", rounding="never", label="resize3"),
        T.SincBlur(T.Drift((pi / 3, pi), _CUTOFF_STEP), size=_SIDES, p=0.8, label="sinc"),
    ]
    chain = [
        _blur("blur1", sigma=(0.2, 3)),
        _resize("resize1", T.Choice([(1, 1.5), (0.15, 1), 1], weights=[0.2, 0.7, 0.1]), step=0.015),
        _noise("noise1", sigma=(1, 30), gain=(0.05, 3)),
        T.JPEG(T.Drift((30, 95), 3), label="jpeg1"),
        video1,
        _blur("blur2", sigma=(0.2, 1.5), p=0.8),
        _resize("resize2", T.Choice([(1, 1.2), (0.3, 1), 1], weights=[0.3, 0.4, 0.3]), step=0.03),
        _noise("noise2", sigma=(1, 25), gain=(0.05, 2.5)),
        T.JPEG(T.Drift((30, 95), 3), label="jpeg2"),
        T.RandomOrder([video2, T.Compose(final_size)]),
        T.Clip(),
    ]
    return recipe("realbasicvsr", {"scale": scale, "sharpen": sharpen}, [sharpening(), *chain] if sharpen else chain)


def _blur(label: str, sigma: tuple[float, float], p: float = 1) -> T.Transform:
    sigmas = T.Drift(sigma, 0.02)
    angle = T.Drift((-180, 180), 18)
    # The release draws β between 1 and a limit that is itself uniform.
    shape = T.Drift(T.Choice([(0.5, 1), *((1, 1.25 + 0.5 * n) for n in range(6))]), 0.05)
    plateau = T.Drift(T.Choice([(1, 1.125 + 0.25 * n) for n in range(4)]), 0.1)
    shares = {
        T.GaussianBlur(sigmas, size=_SIDES): 0.405,
        T.GaussianBlur(sigmas, size=_SIDES, isotropic=False, angle=angle): 0.225,
        T.GeneralizedGaussianBlur(sigmas, shape, size=_SIDES): 0.108,
        T.GeneralizedGaussianBlur(sigmas, shape, size=_SIDES, isotropic=False, angle=angle): 0.027,
        T.PlateauBlur(sigmas, plateau, size=_SIDES): 0.108,
        T.PlateauBlur(sigmas, plateau, size=_SIDES, isotropic=False, angle=angle): 0.027,
        T.SincBlur(T.Drift((pi / 3, pi), _CUTOFF_STEP), size=(7, 11)): 0.1 * 3 / 8,
        T.SincBlur(T.Drift((pi / 5, pi), _CUTOFF_STEP), size=(13, 21)): 0.1 * 5 / 8,
    }
    return T.OneOf(list(shares), list(shares.values()), p=p, label=label)


def _resize(label: str, factor: T.Choice, step: float) -> T.Transform:
    return T.Rescale(T.Drift(factor, step), kernel=RESIZERS, like="opencv", label=label)


def _noise(label: str, sigma: tuple[float, float], gain: tuple[float, float]) -> T.Transform:
    # The release counts 256 photons for each level, and not for white as Real-ESRGAN does.
    poisson = T.PoissonNoise(T.Drift(gain, 0.005), peak=255 * 256, gray=0.4)
    return T.OneOf([T.GaussianNoise(T.Drift(sigma, 0.1), gray=0.4), poisson], label=label)
