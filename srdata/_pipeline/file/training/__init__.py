"""The training files of BasicSR and its forks as pipelines. What they say about pixels is honoured, or named."""

from collections.abc import Callable
from typing import Any

from srdata import transforms as T
from srdata._base import checks
from srdata._pipeline.file.kinds import is_toml
from srdata._pipeline.file.training import synthetic
from srdata._pipeline.file.training.sections import TrainingOptions
from srdata.recipes._realesrgan import sharpening

_SYNTHETIC = ("RealESRGANDataset", "otf")
_OF_HR_ALONE = "ImageNetPairedDataset"
_PAIRED = ("PairedImageDataset", "RealESRGANPairedDataset", "paired", "LQGT", _OF_HR_ALONE)
_CLIPS = ("REDSDataset", "REDSRecurrentDataset", "Vimeo90KDataset", "Vimeo90KRecurrentDataset", "PairedVideoDataset")
_ONE_TARGET = ("REDSDataset", "Vimeo90KDataset")  # as EDVR trains
_TYPES = {name.lower(): name for name in (*_SYNTHETIC, *_PAIRED, *_CLIPS)}  # traiNNer-redux ignores the case
_OTHER_TYPES = {"ffhqdegradationdataset": "recipes.face has GFPGAN's options"}
_ONLY_IN_REDUX = ("lq_size", "amp_bf16", "blur_prob", "jpeg_prob", "resize_mode_list", "lq_usm")
# What is degraded is a frame around the crop. These sizes are fixed in each trainer's code.
_FRAMES = {"BasicSR": 400, "neosr": 512}
_REDUX_MARGIN = 32


def from_text(text: str, name: str, make: Callable[..., Any]) -> Any:
    options = TrainingOptions(text, name, is_toml(text, name))
    if not options.train.keys() & {"type", "mode"}:
        if options.datasets and "train" not in options.datasets:
            raise ValueError(f"{name} is a file for testing, with no datasets: train. Give the training file.")
        raise ValueError(
            f"{name} has no datasets: train: type. Give a training file of BasicSR, traiNNer-redux, neosr or HAT, "
            "or use Pipeline.load for srdata's own."
        )
    try:
        seed = options.take("manual_seed", None, options.top)
        seed = None if seed is None else checks.integer("manual_seed", seed, 0, 2**64 - 1)
        pipeline = make(_transforms(options), seed)
    except (TypeError, ValueError) as error:
        raise options.fault(str(error).removeprefix("realesrgan: ")) from None
    options.warn_of_the_rest()
    return pipeline


def _transforms(options: TrainingOptions) -> list[T.Transform]:
    top, train = options.top, options.train
    kind, trainer = _kind_and_trainer(options)
    is_synthetic = options.flag("high_order_degradation", top, kind in _SYNTHETIC)
    if is_synthetic != (kind in _SYNTHETIC) and not (trainer == "redux" and kind == "RealESRGANPairedDataset"):
        raise ValueError(f"high_order_degradation is {is_synthetic}, which {kind} cannot serve. Reverse it.")
    scale = checks.integer("scale", options.take("scale", None, top, train), 1, 16)
    size = _crop_size(options, scale, is_synthetic and trainer == "BasicSR")
    flips = _flips(options, trainer)
    sharpens, before = synthetic.target_sharpening(options, is_synthetic) if trainer == "BasicSR" else (False, [])
    if not is_synthetic:
        if str(train["color"].value if "color" in train else "").upper() == "RGB":
            del train["color"]
        crop = T.RandomCrop(size, pad=kind == _OF_HR_ALONE)
        in_time = _moves_in_time(options, kind) if kind in _CLIPS else []
        return [
            T.Downscale(scale, rounding="once", keep_lr=True),
            crop,
            *flips,
            *in_time,
            *[sharpening("hr")] * sharpens,
        ]
    if trainer == "redux":
        frame = size + _REDUX_MARGIN
        degrade = synthetic.redux(options, scale)
    else:
        frame = _FRAMES[trainer]
        degrade = [*before, synthetic.published(options, scale, sharpens)]
    if size > frame:
        options.tell("The crop", f"it exceeds the release's frame of {frame}, which is enlarged to it")
    return [*flips, T.RandomCrop(max(size, frame), pad=True), *degrade, T.RandomCrop(size)]


def _kind_and_trainer(options: TrainingOptions) -> tuple[str, str]:
    key = "type" if "type" in options.train else "mode"  # as in BasicSR before 1.0
    given = options.take(key, None, options.train)
    if (kind := _TYPES.get(word := str(given).lower())) is None:
        remedy = _OTHER_TYPES.get(word, "compose the pipeline from srdata.transforms and srdata.recipes")
        raise ValueError(
            f"{key} is {checks.brief(given)}, a dataset that is not read; {remedy}. "
            f"These are read: {', '.join(_TYPES.values())}."
        )
    if kind in ("otf", "paired"):
        return kind, "neosr"
    is_redux = given == word or any(key in options.top or key in options.train for key in _ONLY_IN_REDUX)
    return kind, "redux" if is_redux else "BasicSR"


def _crop_size(options: TrainingOptions, scale: int, is_the_models: bool) -> int:
    """In HR pixels. traiNNer-redux's lq_size and neosr's patch_size count LR's."""
    top, train = options.top, options.train
    sizes = {key: options.take(key, None, train) for key in ("lq_size", "patch_size", "GT_size")}
    sizes["gt_size"] = options.take("gt_size", None, *((top, train) if is_the_models else (train, top)))
    given = {key: checks.integer(key, size, 1) for key, size in sizes.items() if size is not None}
    in_hr = {key: size if key.lower() == "gt_size" else size * scale for key, size in given.items()}
    if len(set(in_hr.values())) != 1:
        said = " and ".join(f"{key} is {size}" for key, size in given.items()) or "the crop has no size"
        raise ValueError(f"{said}. Give one of gt_size, lq_size and patch_size.")
    key, size = in_hr.popitem()
    if size % scale:
        raise ValueError(f"{key} is {size}, which scale {scale} does not divide. Give {size + -size % scale}.")
    return size


def _flips(options: TrainingOptions, trainer: str) -> list[T.Transform]:
    train = options.train
    by_default = trainer != "BasicSR"
    key = "use_flip" if "use_flip" in train and "use_hflip" not in train else "use_hflip"
    mirrors = options.flag(key, train, by_default)
    turns = options.flag("use_rot", train, by_default)
    return [T.RandomFlip(horizontal=mirrors, vertical=turns, transpose=turns)] if mirrors or turns else []


def _moves_in_time(options: TrainingOptions, kind: str) -> list[T.Transform]:
    moves = {"random_reverse": T.RandomReverse(), "flip_sequence": T.MirrorTime()}
    chosen: list[T.Transform] = [move for key, move in moves.items() if options.flag(key, options.train)]
    return [*chosen, T.MiddleFrame()] if kind in _ONE_TARGET else chosen
