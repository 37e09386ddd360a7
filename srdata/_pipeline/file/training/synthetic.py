"""Real-ESRGAN's degradation, as each trainer runs it. The same key does not mean the same in all of them."""

from typing import Any

from srdata import recipes
from srdata import transforms as T
from srdata._pipeline.file.training.sections import TrainingOptions
from srdata.recipes._realesrgan import sharpening
from srdata.transforms._ranges import integers, probability

_OF_THE_FORKS = ("like", "blur_prob", "jpeg_prob", "resize_mode_", "final_kernel_range")
_PUBLISHED = [key for key in recipes.realesrgan.__kwdefaults__ or () if not key.startswith(_OF_THE_FORKS)]
_OF_THE_DATASET = ("blur_kernel", "blur_sigma", "kernel_", "beta", "sinc_", "final_")  # the model holds the others
_UNUSED = ("blur_kernel_size", "blur_kernel_size2")  # every trainer reads them, and draws its sides without them

# traiNNer-redux fills in what a file leaves out. These are its values that differ from Real-ESRGAN's.
_REDUX_ROUND = {
    "blur_prob": 0,
    "kernel_range": (5, 17),
    "sinc_prob": 0,
    "gaussian_noise_prob": 0,
    "noise_range": (0, 0),
    "poisson_scale_range": (0, 0),
    "gray_noise_prob": 0,
    "jpeg_prob": 1,
    "jpeg_range": (75, 95),
}
_REDUX_RESIZE = {"resize_mode_list": ("bilinear", "bicubic", "nearest-exact", "lanczos"), "resize_mode_prob": None}
_REDUX_DEFAULTS = {
    **{key + end: value for key, value in _REDUX_ROUND.items() for end in ("", "2")},
    **{key + end: value for key, value in _REDUX_RESIZE.items() for end in ("", "2", "3")},
    "blur_sigma": (0.2, 2),
    "blur_sigma2": (0.2, 1),
    "resize_range": (0.4, 1.5),
    "resize_range2": (0.6, 1.2),
    "final_sinc_prob": 0,
    "final_kernel_range": (5, 17),
}
_REDUX_NAMES = {"blur_prob2": "second_blur_prob", "kernel_range": _UNUSED[0], "kernel_range2": _UNUSED[1]}


def published(options: TrainingOptions, scale: int, sharpen: bool) -> T.Transform:
    """As in Real-ESRGAN, BasicSR, HAT and neosr, which need every option."""
    given = {key: _take(options, key, None) for key in _PUBLISHED}
    given = {key: value for key, value in given.items() if key not in _UNUSED}
    for key in (key for key, value in given.items() if value is None):
        options.tell(key, "no value is given, so the published one is used")
    return recipes.realesrgan(scale, sharpen, **{key: value for key, value in given.items() if value is not None})


def redux(options: TrainingOptions, scale: int) -> list[T.Transform]:
    keys = dict.fromkeys(key for key in (*_PUBLISHED, *_REDUX_DEFAULTS) if key != "second_blur_prob")
    given = {key: _take(options, key, _REDUX_DEFAULTS.get(key)) for key in keys}
    for key, name in _REDUX_NAMES.items():
        given[name] = given.pop(key)
        options.rename(key, name)
    degrade = recipes.realesrgan(scale, False, like="trainner", **{k: v for k, v in given.items() if v is not None})
    radii = options.take("lq_usm_radius_range", (1, 25), options.top)
    before = [_sharpening_of_any(radii)] if options.flag("lq_usm", options.top) else []
    if chance := probability("thicklines_prob", _take(options, "thicklines_prob", 0)):
        before.append(T.ThickLines(p=chance, label="thick_lines"))
    return [*before, degrade]


def target_sharpening(options: TrainingOptions, is_synthetic: bool) -> tuple[bool, list[T.Transform]]:
    """Whether BasicSR's model sharpens the target of the L1 loss; and what sharpens LR alone, if it does not."""
    model = str(options.take("model_type", "", options.top))
    if model == "RealESRGANModel" or (model != "RealESRNetModel" and "l1_gt_usm" in options.top):
        sharpens = options.flag("l1_gt_usm", options.top, True)
        return sharpens, [] if sharpens else [sharpening("lr")]  # the GAN always makes LR from the sharpened frame
    return is_synthetic and options.flag("gt_usm", options.top, True), []


def _take(options: TrainingOptions, key: str, default: object) -> Any:
    sections = options.top, options.train
    return options.take(key, default, *sections[:: -1 if key.startswith(_OF_THE_DATASET) else 1])


def _sharpening_of_any(radii: Any) -> T.Transform:
    """Such a radius is the kernel's side, made odd, and OpenCV derives σ from that."""
    ends = integers(1, 200)("lq_usm_radius_range", radii)
    low, high = ends if isinstance(ends, tuple) else (ends, ends)
    sides = [radius | 1 for radius in range(low, high + 1)]
    masks = {T.UnsharpMask(0.5, round(0.15 * side + 0.35, 2), size=side, threshold=10): side for side in sides}
    return T.OneOf(list(masks), [sides.count(side) for side in masks.values()], label="sharpen")
