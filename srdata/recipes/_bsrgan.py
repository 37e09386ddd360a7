"""Zhang, Liang, Van Gool and Timofte, "Designing a Practical Degradation Model for Deep Blind Image Super-Resolution"
(ICCV 2021), with the numbers of its released training code.
"""

from srdata import transforms as T
from srdata._base import checks
from srdata.recipes._realesrgan import RESIZERS, sharpening
from srdata.recipes._recipe import recipe, whole_scale
from srdata.transforms._ranges import Range, probability

_QUALITY = (30, 95)


def bsrgan(scale: int = 4, *, camera: float = 0) -> T.Compose:
    """Apply two blurs, two resizes, noise and JPEG in random order, and then JPEG again, as BSRGAN does.

    As published, it runs between two crops: `[RandomCrop(320), bsrgan(4), RandomCrop(288)]`. `camera` is the
    probability of camera noise: 0.25 in the paper, and 0 in the release, which lacks the camera model.
    """
    scale = whole_scale("bsrgan", scale)
    camera = probability("bsrgan: camera", camera)
    middle = _shuffled(scale, scale, camera)
    if scale == 4:
        halve = T.OneOf([T.Rescale(0.5, kernel=RESIZERS, like="opencv"), T.Rescale(0.5)], label="halve")
        middle = T.OneOf([T.Compose([halve, T.Clip(), _shuffled(scale, 2, camera)]), middle], weights=[0.25, 0.75])
    return recipe(
        "bsrgan", {"scale": scale} | ({"camera": camera} if camera else {}), [middle, T.JPEG(_QUALITY, label="jpeg2")]
    )


def bsrgan_plus(scale: int = 4, *, sharpen: bool = False) -> T.Compose:
    """Apply BSRGAN's operations in Real-ESRGAN's two rounds, with Poisson and speckle noise.

    One draw in ten is shuffled.
    """
    scale = whole_scale("bsrgan_plus", scale)
    sharpen = checks.flag("bsrgan_plus: sharpen", sharpen)
    blur = _blur(scale, "blur")
    jpeg = T.JPEG(_QUALITY, label="jpeg")
    resize = _resize(T.Choice([(1, 2), (0.5 / scale, 1), 1], weights=[0.2, 0.7, 0.1]))
    noises = [
        _normal(T.GaussianNoise, "noise"),
        T.PoissonNoise(peak=T.LogUniform(1e2, 1e4), gray=0.5, p=0.1, label="poisson"),
        T.Compose([T.Clip(), _normal(T.SpeckleNoise, "speckle")], p=0.1),
    ]
    usual = T.Compose([blur, resize, T.RandomOrder(noises), jpeg, blur, resize, T.RandomOrder(noises)])
    shuffled = T.RandomOrder([blur, resize, *noises, jpeg, blur, resize, *noises])
    chain = [T.OneOf([usual, shuffled], weights=[0.9, 0.1]), _final_size(scale), jpeg]
    return recipe("bsrgan_plus", {"scale": scale, "sharpen": sharpen}, [sharpening(), *chain] if sharpen else chain)


def _shuffled(scale: int, left: int, camera: float) -> T.Transform:
    """The middle of the recipe, when LR is still `left` times its final size."""
    # A bilinear sample from the middle of each block equals the release's moved kernel and stride.
    sample = T.Compose(
        [
            T.GaussianBlur(sigma=(0.1, 0.6 * left), size=25, label="sample_blur"),
            T.Rescale(1 / left, kernel="bilinear", like="opencv", label="resize"),
            T.Clip(),
        ]
    )
    first_down = T.OneOf([_resize(divisor=(1, 2 * left)), sample], weights=[0.75, 0.25])
    second_down = T.Compose([_final_size(scale), T.Clip()])
    others = [
        _blur(left, "blur1"),
        _blur(left, "blur2"),
        _normal(T.GaussianNoise, "noise"),
        T.JPEG(_QUALITY, p=0.9, label="jpeg1"),
    ]
    if camera:  # a step that never applies would still change the shuffle
        gains = (1.2, 2.4)
        others.append(T.CameraNoise(T.LogUniform(167, 1e4), red_gain=gains, blue_gain=gains, p=camera, label="camera"))
    return T.RandomOrder([first_down, second_down, *others], keep_order=[0, 1])


def _blur(left: int, label: str) -> T.Transform:
    return T.OneOf(
        [
            T.GaussianBlur(sigma=(0, 2 + 0.2 * left), size=(7, 25)),
            T.GaussianBlur(variance=(0, 4 + left), isotropic=False, angle=(0, 180), size=(7, 25)),
        ],
        label=label,
    )


def _resize(factor: Range | None = None, divisor: Range | None = None) -> T.Transform:
    return T.Compose([T.Rescale(factor, divisor=divisor, kernel=RESIZERS, like="opencv", label="resize"), T.Clip()])


def _final_size(scale: int) -> T.Transform:
    return T.Downscale(scale, kernel=RESIZERS, like="opencv", rounding="never", label="final_resize")


def _normal(kind: type[T.GaussianNoise] | type[T.SpeckleNoise], label: str) -> T.Transform:
    return T.OneOf(
        [kind(sigma=T.Choice(range(2, 26)), gray=0.5), kind(sigma=25, correlated=1)], weights=[0.8, 0.2], label=label
    )
