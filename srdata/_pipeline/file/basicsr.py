"""BasicSR's and Real-ESRGAN's training files as pipelines. Whatever they say about data is honoured, or named."""

import difflib
import logging
from collections.abc import Callable
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from srdata import recipes
from srdata import transforms as T
from srdata._base import checks
from srdata._base.wording import printable
from srdata._pipeline.file import syntax
from srdata.recipes._realesrgan import sharpening

_TAGS = ("float", "int", "bool", "null", "str", "python/tuple")  # they are read past, and nothing is constructed
_OPTIONS = tuple(recipes.realesrgan.__kwdefaults__ or ())
_OF_THE_DATASET = ("blur_", "kernel_", "beta", "sinc_", "final_sinc_")  # the release's model holds the other options
_SYNTHETIC, _PAIRED = "RealESRGANDataset", ("PairedImageDataset", "RealESRGANPairedDataset")
_FRAME = 400  # fixed in the release's code
# Keys that say nothing about the data.
_TRAINER = "name model_type num_gpu path train val logger dist_params find_unused_parameters auto_resume".split()
_REMEDIES = {
    name: remedy
    for names, remedy in {
        "dataroot_gt dataroot_lq meta_info meta_info_file io_backend filename_tmpl": "give the files to open_source",
        "batch_size_per_gpu num_worker_per_gpu use_shuffle dataset_enlarge_ratio prefetch_mode num_prefetch_queue "
        "pin_memory persistent_workers": "give the loader batch_size=, num_workers=, shuffle=, repeats= and device=",
        "queue_size": "no pool is needed, since every sample has its own draw",
        "mean std": "give the loader value_range=, or normalise in the model",
        "color": "convert the images, or the batch",
    }.items()
    for name in names.split()
}

_log = logging.getLogger("srdata")


def from_text(text: str, name: str, make: Callable[..., Any]) -> Any:
    return _Reader(name, syntax.parse(text, name, _TAGS)).pipeline(make)


class _Reader:
    """Options are taken out of their sections as they are honoured, so what remains is what has to be told."""

    def __init__(self, name: str, root: Node | None) -> None:
        self._name = name
        self._taken: dict[str, Node | None] = {}  # every option that was looked for
        self._told: dict[str, list[str]] = {}  # the options, by their remedy
        self._top = self._section(root)
        datasets = self._section(self._top.pop("datasets", None))
        self._train = self._section(datasets.pop("train", None))
        if "type" not in self._train:
            raise ValueError(
                f"{name} has no datasets: train: type. Give a BasicSR training file, or use Pipeline.load for srdata's."
            )
        for key in datasets:
            self._tell(f"datasets.{key}", "only the training data are read")

    def pipeline(self, make: Callable[..., Any]) -> Any:
        try:
            seed = self._take("manual_seed", None, self._top)
            seed = None if seed is None else checks.integer("manual_seed", seed, 0, 2**64 - 1)
            pipeline = make(self._transforms(), seed)
        except (TypeError, ValueError) as error:
            problem = str(error).removeprefix("realesrgan: ")
            if node := self._taken.get(problem.partition(" ")[0]):
                problem = f"{syntax.place(self._name, node.start_mark)}: {problem} {syntax.lookalike(node.start_mark)}"
            raise ValueError(problem.rstrip() if node else f"{self._name}: {problem}") from None
        for key, node in [*self._top.items(), *self._train.items()]:
            if not (key in _TRAINER or key.startswith("network_") or _value(node) is None):
                close = difflib.get_close_matches(key[:100], self._taken, 1, 0.8)
                unknown = (
                    f"did you mean {close[0]}?" if close and not self._taken[close[0]] else "it has no effect here"
                )
                self._tell(key, _REMEDIES.get(key, unknown))
        if self._told:
            lines = [f"  {', '.join(keys)}: {remedy}" for remedy, keys in self._told.items()]
            _log.warning(
                "%s", "\n".join(map(printable, [f"The pipeline does not follow these in {self._name}:", *lines]))
            )
        return pipeline

    def _transforms(self) -> list[T.Transform]:
        top, train = self._top, self._train
        kind = self._take("type", None, train)
        if kind not in (_SYNTHETIC, *_PAIRED):
            raise ValueError(
                f"type is {checks.brief(kind)}, and only {_SYNTHETIC}, {' and '.join(_PAIRED)} are read. "
                "Compose the pipeline from srdata.transforms and srdata.recipes, where `face` has GFPGAN's options."
            )
        scale = checks.integer("scale", self._take("scale", None, top, train), 1, 16)
        size = self._take("gt_size", None, *((top, train) if kind == _SYNTHETIC else (train, top)))
        if checks.integer("gt_size", size, 1) % scale:
            raise ValueError(f"gt_size is {size}, which scale {scale} does not divide. Give {size + -size % scale}.")
        mirrors = self._flag("use_flip" if "use_flip" in train and "use_hflip" not in train else "use_hflip", train)
        turns = self._flag("use_rot", train)
        flip = [T.RandomFlip(horizontal=mirrors, vertical=turns, transpose=turns)] * (mirrors or turns)
        if self._flag("high_order_degradation", top, kind == _SYNTHETIC) != (kind == _SYNTHETIC):
            raise ValueError(f"high_order_degradation is {kind != _SYNTHETIC}, which {kind} cannot serve. Reverse it.")

        # The GAN's model always makes LR from the sharpened frame, and each of its losses chooses a target.
        model = str(self._take("model_type", "", top))
        is_gan = model == "RealESRGANModel" or (model != "RealESRNetModel" and "l1_gt_usm" in top)
        sharp = self._flag("l1_gt_usm", top, True) if is_gan else kind == _SYNTHETIC and self._flag("gt_usm", top, True)
        for key in ("percep_gt_usm", "gan_gt_usm") if is_gan else ():
            if self._flag(key, top, sharp) != sharp:
                remedy = 'ask the loader for fields=["hr_plain"]' if sharp else "sharpen it for that loss"
                self._tell(key, f"HR is the target of the L1 loss, so {remedy}")
        if kind != _SYNTHETIC:
            make_lr = T.Downscale(scale, rounding="once", keep_lr=True)
            return [make_lr, T.RandomCrop(size), *flip, *[sharpening("hr")] * sharp]
        if size > _FRAME:
            self._tell("gt_size", f"it exceeds the release's frame of {_FRAME}, which is enlarged to it")
        degrade = [*[sharpening("lr")] * (is_gan and not sharp), recipes.realesrgan(scale, sharp, **self._options())]
        return [*flip, T.RandomCrop(max(size, _FRAME), pad=True), *degrade, T.RandomCrop(size)]

    def _options(self) -> dict[str, Any]:
        sections = self._top, self._train
        options = {
            key: self._take(key, None, *sections[:: -1 if key.startswith(_OF_THE_DATASET) else 1]) for key in _OPTIONS
        }
        for key in ("blur_kernel_size", "blur_kernel_size2"):
            if options.pop(key) not in (21, None):
                self._tell(key, "the release ignores it, and draws sides of 7 to 21; recipes.realesrgan takes it")
        for key in (key for key, value in options.items() if value is None):
            self._tell(key, "no value is given, so the published one is used")
        return {key: value for key, value in options.items() if value is not None}

    def _take(self, key: str, default: Any, *sections: dict[str, Node]) -> Any:
        """The value in the first section that has it."""
        nodes = [section.pop(key) for section in sections if key in section]
        self._taken[key] = nodes[0] if nodes else None
        value = _value(nodes[0]) if nodes else None
        if nodes and _value(nodes[-1]) != value:
            self._tell(f"{key} in line {nodes[-1].start_mark.line + 1}", "the release reads it from the other section")
        return default if value is None else value

    def _flag(self, key: str, section: dict[str, Node], default: bool = False) -> bool:
        value = self._take(key, default, section)
        return checks.flag(key, bool(value) if value in (0, 1) else value)

    def _section(self, node: Node | None) -> dict[str, Node]:
        """A mapping's entries, with those that `<<` merges into it."""
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if key.value == "<<":
                for other in reversed(value.value if isinstance(value, SequenceNode) else [value]):
                    merged |= self._section(other)
                continue
            word = key.value if isinstance(key, ScalarNode) else f"the key in line {key.start_mark.line + 1}"
            if word in own and _value(own[word]) != _value(value):
                self._tell(f"{word} in line {own[word].start_mark.line + 1}", "it is given again, and the last counts")
            own[word] = value
        return merged | own

    def _tell(self, option: str, remedy: str) -> None:
        self._told.setdefault(remedy, []).append(option[:100])


def _value(node: Node) -> Any:
    if isinstance(node, SequenceNode):
        return [_value(each) for each in node.value]
    if isinstance(node, MappingNode):
        return {str(_value(key)): _value(each) for key, each in node.value}
    assert isinstance(node, ScalarNode)
    return {"on": True, "off": False}.get(node.value.lower(), syntax.scalar(node))  # BasicSR reads YAML 1.1
