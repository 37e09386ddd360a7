"""The built-in transforms. Each in FAMILIES gets the contract tests, a YAML round trip and a gallery picture."""

from typing import NamedTuple

import numpy as np

from srdata import recipes
from srdata import transforms as T

LOPSIDED = np.outer([1, 3, 2, 0.5], [0.2, 1, 4, 1, 1, 0.3])


def swap_colours(image):
    return image[..., ::-1]


def sort_colours(image):
    return np.sort(image) if image.ndim == 3 else image


RING = np.exp(-((np.hypot(*np.mgrid[-4:5, -4:5]) - 2.5) ** 2))
MEASURED, SWAP = T.KernelBlur(RING), T.Apply(swap_colours)


class Family(NamedTuple):
    title: str
    text: str
    examples: list[T.Transform]
    shows: str = "lr"
    index: int = 0  # picks draws that are easy to see


FAMILIES = [
    Family(
        "Blur",
        "Every kernel is centred on its pixel, so nothing moves. `ring` is an array, as a measured kernel would be.",
        [
            T.GaussianBlur(1.2),
            T.GaussianBlur(T.Choice(0.3, 2.5), isotropic=False, angle=0),
            T.GeneralizedGaussianBlur(1.5, beta=4),
            T.PlateauBlur(1.5, beta=2),
            T.SincBlur(1.2, size=21),
            T.MotionBlur(7, angle=30),
            T.DefocusBlur(2.5),
            MEASURED,
            T.UnsharpMask(1.5, sigma=1.5),
        ],
        index=4,
    ),
    Family(
        "Resampling",
        "A resize without antialiasing, such as OpenCV's, turns the fine rings into false coarse ones.",
        [
            T.Downscale(2),
            T.Downscale(2, kernel="lanczos3"),
            T.Downscale(2, like="opencv"),
            T.Downscale(4),
            T.BlurSubsample(2, sigma=1.2),
            T.DownUp(0.4),
            T.Downscale(2, kernel="bspline"),
            T.Downscale(2, kernel="hermite"),
            T.Downscale(2, kernel="spline36"),
            T.Downscale(3, kernel="point"),
            T.Downscale(4, kernel="fourier"),
            T.Compose([T.Rescale(0.3), T.Downscale(2)]),
        ],
    ),
    Family(
        "Noise",
        "`sigma` is in 1/255 of white. Poisson and speckle noise grow with the value, and so spare the shadows.",
        [
            T.GaussianNoise(20),
            T.GaussianNoise(20, gray=1),
            T.GaussianNoise(30, correlated=1),
            T.PoissonNoise(peak=40),
            T.SpeckleNoise(40),
            T.SaltAndPepper(0.04),
            T.CameraNoise(200),
            T.CameraNoise(10_000, demosaic="bilinear"),
            T.SensorNoise(4, read_noise=8),
            T.RicianNoise(30),
        ],
    ),
    Family(
        "Codecs",
        "JPEG and WebP are round trips through the real codecs.",
        [
            T.JPEG(15),
            T.JPEG(15, subsampling="4:4:4"),
            T.JPEG(15, subsampling="4:2:2"),
            T.WebP(5),
            T.ChromaSubsample("4:1:0"),
            T.BitDepth(2),
            T.Dither(2),
            T.Dither(2, method="floyd_steinberg"),
        ],
    ),
    Family(
        "Drawn art and textures",
        '`ChromaShift` leaves luma in place. With `border="wrap"`, filters read the far side, so textures tile.',
        [
            T.ChromaShift(3, 0),
            T.Palette(6),
            T.Palette(6, dither=1),
            T.ThickLines(1),
            T.BC1(1),
            T.BC1(3),
            T.GaussianBlur(3, border="wrap"),
        ],
    ),
    Family(
        "Tone",
        'These change LR alone, or both images with `on="both"`. `Clip` only removes overshoot: here, none.',
        [
            T.Gray(),
            T.Saturation(1.8),
            T.Brightness(0.6),
            T.Contrast(0.5),
            T.Saturation(1, hue=90),
            T.Gamma(0.5),
            T.Clip(),
        ],
    ),
    Family(
        "Each channel by itself",
        "`PerChannel` gives each band of a scene its own blur, noise or gain. Here the bands are red, green and blue.",
        [
            T.GaussianBlur(T.PerChannel(0, 1, 3)),
            T.GaussianNoise(T.PerChannel(40, 0, 0)),
            T.Brightness(T.PerChannel(1, 1, 0.5)),
        ],
    ),
    Family(
        "Crops and flips",
        "These treat both images alike. The pictures show HR.",
        [
            T.RandomCrop(64),
            T.CenterCrop(64),
            T.ModCrop(40),
            T.RandomFlip(),
            T.RandomResizedCrop(48, area=0.5),
            T.RandomShrink(0.5),
            T.ScaledCrop(32, scale=(2, 3)),
        ],
        shows="hr",
    ),
    Family(
        "Combinations",
        "`Compose` keeps the order, `RandomOrder` shuffles it, `OneOf` picks one, and `Apply` calls your function.",
        [
            T.Compose([T.SaltAndPepper(0.1), T.GaussianBlur(1)]),
            T.RandomOrder([T.BitDepth(2), T.GaussianBlur(1)]),
            T.OneOf([T.JPEG(10), T.GaussianBlur(2)]),
            SWAP,
        ],
    ),
]

# These change a pair's dtype or its channels, so tests/science holds them to contracts of their own.
RAW = Family(
    "Raw data and levels",
    "`Mosaic` gives four channels, of which the first three are shown. `Window` and `Normalize` change both images.",
    [T.Unprocess(), T.Mosaic(), T.RawNoise(100), T.Window(64, 192), T.Normalize((20, 80))],
)
EXAMPLES = [example for family in FAMILIES for example in family.examples]

# The pipelines of the contract tests. A transform needs a row here only to reach paths that its example does not.
STEPS = {
    "crop and flip": [T.RandomCrop((20, 28)), T.RandomFlip(transpose=True)],
    "pad": [T.RandomFlip(), T.CenterCrop((90, 58), pad=True)],
    "resized crop": [T.RandomResizedCrop(24)],
    "scaled crop": [T.ScaledCrop(8, (1, 4))],
    "bicubic x2": [T.Downscale(2)],
    "bicubic x3": [T.Downscale(3)],
    "bicubic x4": [T.RandomFlip(), T.Downscale(4)],
    "bicubic x6": [T.Downscale(6)],
    "bicubic x4 once": [T.Downscale(4, rounding="once")],
    "pillow x1.5": [T.Downscale(1.5, like="pillow", kernel="lanczos3")],
    "fourier x2": [T.Downscale(2, kernel="fourier")],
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
    "grain": [T.GaussianNoise(20, gray=0.5, grain=(0.4, 2)), T.PoissonNoise(grain=0.7)],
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
    "camera noise": [T.CameraNoise(demosaic=["malvar", "bilinear"])],
    "sensor noise": [T.SensorNoise((1, 4), read_noise=3)],
    "dither bits": [T.Dither(size=T.Choice(2, 4, 8, 16))],
    "diffused bits": [T.Dither(method=["floyd_steinberg", "jarvis"])],
    "tone with cast and hue": [T.Brightness(cast=(-20, 20)), T.Saturation(hue=(-90, 90))],
    "function": [T.RandomFlip(), T.Apply(sort_colours, name="sort")],
    "jpeg 4:2:2": [T.JPEG((1, 100), subsampling="4:2:2")],
    "thick lines": [T.ThickLines((0, 1), size=(1, 7)), T.ThickLines(border="wrap")],
    "rician noise": [T.RicianNoise(gray=0.5)],
    "bc1": [T.BC1()],
    "palette": [T.Palette((2, 40), dither=T.Choice(0, 1))],
    "chroma shift": [T.ChromaShift((-5, 5), (-5, 5)), T.ChromaShift(border="wrap")],
    "bicubic x2 wrapped": [T.Downscale(2, border="wrap")],
    "rescale wrapped": [T.Rescale((0.3, 1.6), kernel=["point", "bicubic", "spline36"], border="wrap"), T.Downscale(2)],
    "blur and subsample wrapped": [T.BlurSubsample(2, (0.3, 2), border="wrap")],
    "wrapped blur": [T.GaussianBlur(T.Choice(1, 8), border="wrap"), T.MotionBlur((2, 6), border="wrap")],
    "wrapped sharpen": [T.UnsharpMask(1, 1.5, border="wrap")],
    "pad wrapped": [T.RandomCrop((90, 58), pad=True, border="wrap")],
    "resized by shrinking": [T.RandomShrink((0.2, 1)), T.RandomCrop(24, pad=True)],
}


def per_channel_steps(channels):
    """Like STEPS, for images that have so many channels beside any alpha."""

    def cycle(*values):
        return T.PerChannel([values[channel % len(values)] for channel in range(channels)])

    return {
        "gaussian blur": [T.GaussianBlur(cycle((0.3, 2), 0, 1.2))],
        "oval blur": [T.GaussianBlur(cycle(0.7, (0.3, 1.2)), isotropic=False, border="symmetric")],
        "other blurs": [T.SincBlur(cycle(1, 2), size=cycle(5, 3)), T.MotionBlur(3, cycle(0, 70), border="replicate")],
        "measured blur": [T.KernelBlur(cycle(LOPSIDED, [LOPSIDED.T, [[1.0]]]), border="wrap")],
        "gaussian noise": [T.GaussianNoise(cycle(5, (10, 30), 0), gray=0.3, correlated=0.3)],
        "speckle": [T.SpeckleNoise(cycle(30, 10), clip=False, grain=T.Choice(0, 0.6))],
        "poisson": [T.PoissonNoise(cycle(1, 0.5), peak=cycle(5, 200, 3000), gray=0.3)],
        "sensor noise": [T.SensorNoise(cycle(1, 4), read_noise=cycle(3, 0, 8), offset=cycle(0, 20))],
        "rician noise": [T.RicianNoise(cycle(20, 5))],
        "salt and pepper": [T.SaltAndPepper(cycle(0.2, 0), salt=cycle(0, 1, 0.5), gray=0.5)],
        "tone": [
            T.Brightness(cycle(0.5, 1.2), cast=(-9, 9)),
            T.Gamma(cycle(2, 0.5), on="both"),
            T.Contrast(cycle(2, 1)),
        ],
    }


_COVERED = {type(step) for steps in STEPS.values() for step in steps}
_COVERED |= {T.Compose, T.OneOf, T.RandomOrder, T.ModCrop}  # these add no kind of step of their own
STEPS |= {type(example).__name__: [example] for example in EXAMPLES if type(example) not in _COVERED}

# realbasicvsr needs PyAV, and its bytes depend on the codecs' versions. tests/video holds it to these contracts.
# burst makes frames, and tests/science holds it to them.
RECIPES = {name: getattr(recipes, name) for name in recipes.__all__ if name not in ("realbasicvsr", "burst")}
