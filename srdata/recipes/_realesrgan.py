"""Wang, Xie, Dong and Shan, "Real-ESRGAN" (ICCV Workshops 2021), with the numbers of its released training code."""

from collections.abc import Sequence
from functools import partial
from math import pi
from typing import Any

from srdata import transforms as T
from srdata._base import checks
from srdata._plan.step import odd_side
from srdata.recipes._recipe import checked_options, recipe, whole_scale
from srdata.transforms._ranges import (
    Check,
    Range,
    check_weights,
    integers,
    largest,
    numbers,
    optional,
    probability,
    ranges,
)

# The resizers of OpenCV and torch, without antialiasing.
RESIZERS = T.Choice("area", "bilinear", "bicubic")
_KERNELS = ("iso", "aniso", "generalized_iso", "generalized_aniso", "plateau_iso", "plateau_aniso")
_SHARES = (0.45, 0.25, 0.12, 0.03, 0.12, 0.03)
_MODES = ("area", "bilinear", "bicubic")
# Nearest breaks all ties one way, which shifts.
_KERNEL_OF_MODE = {mode: mode for mode in _MODES} | {"nearest-exact": "point", "lanczos": "lanczos3"}
# Whose conventions the resizes follow. torch's antialiased ones are Pillow's.
_LIBRARY = {"realesrgan": "opencv", "trainner": "pillow"}
_WIDE_SINC = 13  # from this side on, the cutoff may be lower


def sharpening(on: str = "both") -> T.Transform:
    return T.UnsharpMask(amount=0.5, sigma=8, size=51, threshold=10, on=on, label="sharpen")


def realesrgan(
    scale: int = 4,
    sharpen: bool = True,
    *,
    like: str = "realesrgan",
    blur_prob: float = 1,
    blur_kernel_size: int | Sequence[int] = 21,
    kernel_list: Sequence[str] = _KERNELS,
    kernel_prob: Sequence[float] = _SHARES,
    sinc_prob: float = 0.1,
    blur_sigma: Range = (0.2, 3),
    betag_range: Sequence[float] = (0.5, 4),
    betap_range: Sequence[float] = (1, 2),
    resize_prob: Sequence[float] = (0.2, 0.7, 0.1),
    resize_range: Sequence[float] = (0.15, 1.5),
    resize_mode_list: Sequence[str] = _MODES,
    resize_mode_prob: Sequence[float] | None = None,
    gaussian_noise_prob: float = 0.5,
    noise_range: Range = (1, 30),
    poisson_scale_range: Range = (0.05, 3),
    gray_noise_prob: float = 0.4,
    jpeg_prob: float = 1,
    jpeg_range: Range = (30, 95),
    second_blur_prob: float = 0.8,
    blur_kernel_size2: int | Sequence[int] = 21,
    kernel_list2: Sequence[str] = _KERNELS,
    kernel_prob2: Sequence[float] = _SHARES,
    sinc_prob2: float = 0.1,
    blur_sigma2: Range = (0.2, 1.5),
    betag_range2: Sequence[float] = (0.5, 4),
    betap_range2: Sequence[float] = (1, 2),
    resize_prob2: Sequence[float] = (0.3, 0.4, 0.3),
    resize_range2: Sequence[float] = (0.3, 1.2),
    resize_mode_list2: Sequence[str] = _MODES,
    resize_mode_prob2: Sequence[float] | None = None,
    gaussian_noise_prob2: float = 0.5,
    noise_range2: Range = (1, 25),
    poisson_scale_range2: Range = (0.05, 2.5),
    gray_noise_prob2: float = 0.4,
    jpeg_prob2: float = 1,
    jpeg_range2: Range = (30, 95),
    resize_mode_list3: Sequence[str] = _MODES,
    resize_mode_prob3: Sequence[float] | None = None,
    final_sinc_prob: float = 0.8,
    final_kernel_range: int | Sequence[int] = 21,
) -> T.Compose:
    """Apply two rounds of blur, resize, noise and JPEG. `sharpen` first sharpens the image, and so the target too.

    As published, it runs between two crops: `[RandomCrop(400), realesrgan(4), RandomCrop(256)]`. The options have the
    names and the meanings of the published training files. Those that end in 2 are for the second round, and those
    in 3 for the last resize. `blur_kernel_size` is the largest side, from 7 up, or a range of sides. With
    `like="trainner"`, resizes are antialiased and the second may keep LR's size, as in traiNNer-redux.

    >>> pipeline = srdata.Pipeline([T.RandomCrop(400), recipes.realesrgan(4), T.RandomCrop(256)], seed=0)
    >>> pipeline(srdata.read_image("photos/0001.png"), index=0)
    <Pair of uint8: hr (256, 256, 3), lr (64, 64, 3)>
    """
    options, changed = checked_options(realesrgan, locals(), _CHECKS)
    scale = whole_scale("realesrgan", scale)
    sharpen = checks.flag("realesrgan: sharpen", sharpen)
    one, two = ({name: options[name + end] for name in _CHECKS if name + end in options} for end in ("", "2"))
    for end, each in (("", one), ("2", two)):
        check_weights(f"realesrgan: kernel_prob{end}", each["kernel_prob"], len(each["kernel_list"]))
    resizers = {end: _resizer(options, end) for end in ("", "2", "3")}
    jpeg1, jpeg2 = (
        T.JPEG(each["jpeg_range"], p=each["jpeg_prob"], label=label) for label, each in (("jpeg1", one), ("jpeg2", two))
    )
    resize1 = _resize("resize1", one, resizers[""])
    resize2 = _resize("resize2", two, resizers["2"] | {"scale": scale}, skips=like == "trainner")
    first_round = [_blur("blur1", one, blur_prob), resize1, _noise("noise1", one), jpeg1]
    second_round = [_blur("blur2", two, second_blur_prob), resize2, _noise("noise2", two)]
    final_size = [
        T.Downscale(scale, **resizers["3"], rounding="never", label="resize3"),
        T.SincBlur(cutoff=(pi / 3, pi), size=_sides(options["final_kernel_range"]), p=final_sinc_prob, label="sinc"),
    ]
    coded_last = [*final_size, jpeg2, *[T.Clip()] * (jpeg2.p < 1)]  # JPEG clips, where it applies
    ending = T.OneOf([T.Compose(coded_last), T.Compose([jpeg2, *final_size, T.Clip()])])
    chain = [*[sharpening()] * sharpen, *first_round, *second_round, ending]
    return recipe("realesrgan", {"scale": scale, "sharpen": sharpen} | changed, chain)


def _sides(size: Any) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (7, size)


def _blur(label: str, options: dict[str, Any], p: float) -> T.Transform:
    sigma = options["blur_sigma"]
    least, most = _sides(options["blur_kernel_size"])
    share = options["sinc_prob"]
    parts = {pi / 3: (least, min(most, _WIDE_SINC - 2)), pi / 5: (max(least, _WIDE_SINC), most)}
    sincs: dict[T.Transform, int] = {  # every side is equally likely
        T.SincBlur((cutoff, pi), size=(low, high)): (high - low) // 2 + 1
        for cutoff, (low, high) in parts.items()
        if low <= high
    }
    sinc = T.OneOf(list(sincs), list(sincs.values())) if len(sincs) > 1 else next(iter(sincs))
    families: dict[str, Any] = {
        "": T.GaussianBlur,
        "generalized": partial(T.GeneralizedGaussianBlur, beta=T.Choice(_around_one(options["betag_range"]))),
        "plateau": partial(T.PlateauBlur, beta=T.Choice(_around_one(options["betap_range"]))),
    }
    names = (name.rpartition("_") for name in options["kernel_list"])
    bells = [families[family](sigma, size=(least, most), isotropic=form == "iso") for family, _, form in names]
    return T.OneOf([sinc, T.OneOf(bells, options["kernel_prob"])], weights=[share, 1 - share], p=p, label=label)


def _resizer(options: dict[str, Any], end: str) -> dict[str, Any]:
    modes = options[f"resize_mode_list{end}"]
    shares = options[f"resize_mode_prob{end}"]
    weights = check_weights(f"realesrgan: resize_mode_prob{end}", shares, len(modes))
    kernels = T.Choice([_KERNEL_OF_MODE[mode] for mode in modes], weights=weights)
    return {"kernel": kernels, "like": _LIBRARY[options["like"]]}


def _resize(label: str, options: dict[str, Any], resizer: dict[str, Any], *, skips: bool = False) -> T.Transform:
    """One that `skips` is left out in place of a factor of 1, which with a `scale` would give the final size."""
    down, up = _around_one(options["resize_range"])
    shares = options["resize_prob"]
    if not skips:
        return T.Rescale(T.Choice([up, down, 1], weights=shares), **resizer, label=label)
    p = sum(shares[:2]) / sum(shares)
    return T.Rescale(T.Choice([up, down], weights=shares[:2] if p else None), **resizer, p=p, label=label)


def _noise(label: str, options: dict[str, Any]) -> T.Transform:
    gray, share = options["gray_noise_prob"], options["gaussian_noise_prob"]
    if largest(options["noise_range"]) == largest(options["poisson_scale_range"]) == 0:
        return T.OneOf([T.Clip()])  # all that such noise does. As a OneOf, it leaves the draws of later ones alone
    normal = T.GaussianNoise(options["noise_range"], gray=gray)
    poisson = T.PoissonNoise(options["poisson_scale_range"], peak=256, gray=gray)
    return T.OneOf([normal, poisson], None if share == 0.5 else [share, 1 - share], label=label)


def _around_one(ends: tuple[float, float]) -> list[Any]:
    """The release draws between 1 and either end of such a range, even if both lie on one side of 1."""
    return [1 if end == 1 else (min(end, 1), max(end, 1)) for end in ends]


def _ends(low: float, high: float) -> Check:
    def check(name: str, value: Any) -> Any:
        if not isinstance(ends := numbers(low, high)(name, value), tuple):
            raise ValueError(f"{name} is {checks.brief(value)}. Give a range (low, high).")
        return ends

    return check


def _list_of(check: Check) -> Check:
    def check_list(name: str, value: Any) -> tuple[Any, ...]:
        if not (isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1) or not len(value):
            raise ValueError(f"{name} is {checks.brief(value)}. Give a list with at least one entry.")
        return tuple(check(name, each) for each in value)

    return check_list


def _kernel_size(name: str, value: Any) -> int | tuple[int, int]:
    if isinstance(value, (list, tuple)):
        return ranges(odd_side, continuous=False)(name, value)
    return odd_side(name, checks.integer(name, value, 7))


_CHECKS: dict[str, Check] = {
    "like": partial(checks.one_of, known=_LIBRARY),
    "resize_mode_list": _list_of(partial(checks.one_of, known=_KERNEL_OF_MODE)),
    "resize_mode_prob": optional(_list_of(partial(checks.number, low=0))),
    **dict.fromkeys(("blur_kernel_size", "final_kernel_range"), _kernel_size),
    "kernel_list": _list_of(partial(checks.one_of, known=_KERNELS)),
    "kernel_prob": _list_of(partial(checks.number, low=0)),
    "blur_sigma": numbers(0, 40),
    "resize_prob": partial(check_weights, count=3),
    "resize_range": _ends(1e-3, 16),
    "jpeg_range": integers(1, 100),
    **dict.fromkeys(("betag_range", "betap_range"), _ends(0.01, 16)),
    **dict.fromkeys(("noise_range", "poisson_scale_range"), numbers(0, 1e4)),
    **dict.fromkeys(("sinc_prob", "gaussian_noise_prob", "gray_noise_prob"), probability),
    **dict.fromkeys(("blur_prob", "second_blur_prob", "jpeg_prob", "final_sinc_prob"), probability),
}
