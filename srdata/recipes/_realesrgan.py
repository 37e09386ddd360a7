"""Wang, Xie, Dong and Shan, "Real-ESRGAN" (ICCV Workshops 2021), with the numbers of its released training code."""

from math import pi

from srdata import transforms as T
from srdata._base import checks
from srdata.recipes._recipe import recipe, whole_scale

# The resizers of OpenCV and torch, without antialiasing.
RESIZERS = T.Choice("area", "bilinear", "bicubic")
_SIDES = (7, 21)


def sharpen_both() -> T.Transform:
    return T.UnsharpMask(amount=0.5, sigma=8, size=51, threshold=10, on="both", label="sharpen")


def realesrgan(scale: int = 4, sharpen: bool = True) -> T.Compose:
    """Two rounds of blur, resize, noise and JPEG. `sharpen` first sharpens the image, and so the target too.

    As published, it runs between two crops: `[RandomCrop(400), realesrgan(4), RandomCrop(256)]`.
    """
    scale, sharpen = whole_scale("realesrgan", scale), checks.flag("realesrgan: sharpen", sharpen)
    jpeg1, jpeg2 = (T.JPEG(quality=(30, 95), label=label) for label in ("jpeg1", "jpeg2"))
    first_round = [
        _blur("blur1", sigma=(0.2, 3)),
        T.Rescale(
            T.Choice([(1, 1.5), (0.15, 1), 1], weights=[0.2, 0.7, 0.1]), kernel=RESIZERS, like="opencv", label="resize1"
        ),
        _noise("noise1", sigma=(1, 30), gain=(0.05, 3)),
        jpeg1,
    ]
    second_round = [
        _blur("blur2", sigma=(0.2, 1.5), p=0.8),
        T.Rescale(
            T.Choice([(1, 1.2), (0.3, 1), 1], weights=[0.3, 0.4, 0.3]),
            scale=scale,
            kernel=RESIZERS,
            like="opencv",
            label="resize2",
        ),
        _noise("noise2", sigma=(1, 25), gain=(0.05, 2.5)),
    ]
    final_size = [
        T.Downscale(scale, kernel=RESIZERS, like="opencv", rounding="never", label="resize3"),
        T.SincBlur(cutoff=(pi / 3, pi), size=_SIDES, p=0.8, label="sinc"),
    ]
    ending = T.OneOf([T.Compose([*final_size, jpeg2]), T.Compose([jpeg2, *final_size, T.Clip()])])
    chain = [*first_round, *second_round, ending]
    return recipe("realesrgan", {"scale": scale, "sharpen": sharpen}, [sharpen_both(), *chain] if sharpen else chain)


def _blur(label: str, sigma: tuple[float, float], p: float = 1) -> T.Transform:
    sinc = T.OneOf(
        [T.SincBlur(cutoff=(pi / 3, pi), size=(7, 11)), T.SincBlur(cutoff=(pi / 5, pi), size=(13, 21))], weights=[3, 5]
    )
    shape, plateau = T.Choice([(0.5, 1), (1, 4)]), T.Choice([1, (1, 2)])
    shares = {
        T.GaussianBlur(sigma, size=_SIDES): 0.45,
        T.GaussianBlur(sigma, size=_SIDES, isotropic=False): 0.25,
        T.GeneralizedGaussianBlur(sigma, shape, size=_SIDES): 0.12,
        T.GeneralizedGaussianBlur(sigma, shape, size=_SIDES, isotropic=False): 0.03,
        T.PlateauBlur(sigma, plateau, size=_SIDES): 0.12,
        T.PlateauBlur(sigma, plateau, size=_SIDES, isotropic=False): 0.03,
    }
    return T.OneOf([sinc, T.OneOf(list(shares), list(shares.values()))], weights=[0.1, 0.9], p=p, label=label)


def _noise(label: str, sigma: tuple[float, float], gain: tuple[float, float]) -> T.Transform:
    return T.OneOf([T.GaussianNoise(sigma, gray=0.4), T.PoissonNoise(gain, peak=256, gray=0.4)], label=label)
