"""Use a pipeline as a step of albumentations, or its transforms as steps of a pipeline."""

import copy
import inspect
import random
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import as_image
from srdata._base.callers import outwards
from srdata._base.errors import AlignmentError, require
from srdata._base.rng import Rng
from srdata._feeding.sampler import check_count
from srdata._feeding.seeding import check_pipeline, for_epoch, index_from_pixels, require_count
from srdata._pipeline.following import follow
from srdata._pipeline.pair import apply
from srdata._pipeline.pipeline import Pipeline
from srdata._registration.probe import check_stays_in_place
from srdata.transforms import Apply, Transform

if TYPE_CHECKING:
    import albumentations as A
else:
    A = require("albumentations", extra="albumentations", purpose="srdata.albumentations")

__all__ = ["Degrade", "PairTransform"]

# Stock transforms that do the same to two images of different sizes. Crops and warps count in the pixels of one.
_SIZE_BLIND = frozenset(
    {"HorizontalFlip", "VerticalFlip", "Transpose", "RandomRotate90", "D4", "SquareSymmetry"}
    | {"Normalize", "ToFloat", "FromFloat", "ToTensorV2"}
)
_OTHER_TARGETS = ("images", "bboxes", "keypoints", "volume", "volumes", "mask3d", "masks3d")


class PairTransform(A.BasicTransform):
    """A pipeline as a step of `A.Compose`. It takes `image`, and perhaps `lr`; it gives HR as `image`, and `lr`.

    `mask`, `masks` and additional targets of the type mask follow HR as masks; those of the type image, as guides.

    Only flips, quarter turns, `Normalize`, `ToFloat`, `FromFloat` and `ToTensorV2` may follow it, and they need
    `additional_targets={"lr": "image"}`. Anything else is an error, since it would set the two images apart.

    Draws come from the pipeline, and not from the seed of the Compose. A seeded random pipeline needs `index=` in each
    call, and `epoch=` there or here.

    >>> import albumentations as A
    >>> compose = A.Compose([PairTransform(srdata.Pipeline(recipes.bicubic(4)))])
    >>> compose(image=srdata.read_image("photos/0001.png"))["lr"].shape
    (120, 160, 3)
    """

    def __init__(self, pipeline: Pipeline, epoch: int | None = None, p: float = 1.0) -> None:
        if p != 1:  # the argument exists because A.from_dict passes it
            raise ValueError(f"PairTransform: p is {p!r}, but a sample that it skipped would have no lr. Leave p out.")
        super().__init__(p=p)
        self.pipeline = check_pipeline(pipeline)
        self.epoch = None if epoch is None else check_count("epoch", epoch)
        self._drawing = for_epoch(pipeline, self.epoch)

    @property
    def targets(self) -> dict[str, Any]:
        """The keys that a strict Compose lets through. `apply_with_params` handles them all at once."""
        return dict.fromkeys(("image", "lr", "mask", "masks", "index", "epoch"), self.apply)

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        index = data.get("index")
        epoch = data.get("epoch", self.epoch)
        lr = data.get("lr")
        require_count(self.pipeline, "index", index, "Pass index= beside image=")
        require_count(self.pipeline, "epoch", epoch, "Pass epoch= beside image=; give PairTransform a fixed epoch=0")
        image = as_image(data["image"])
        lr_shape = None if lr is None else as_image(lr, "lr").shape
        if index is None and self._drawing is not self.pipeline:
            index = index_from_pixels(image)
        return {"plan": self._drawing.plan(image.shape, image.dtype, index=index, epoch=epoch or 0, lr_shape=lr_shape)}

    def apply_with_params(self, params: dict[str, Any], *args: Any, **data: Any) -> dict[str, Any]:
        kinds = {key: key for key in ("mask", "masks", *_OTHER_TARGETS)} | self._additional_targets
        kinds = {key: kind for key, kind in kinds.items() if key not in ("image", "lr") and data.get(key) is not None}
        if left_behind := [key for key, kind in kinds.items() if kind in _OTHER_TARGETS]:
            raise AlignmentError(f"PairTransform would move image and lr, but not {left_behind[0]}. Leave that out.")
        for neighbour in _neighbours(self, also_earlier=data.get("lr") is not None):
            _check_neighbour(neighbour)
        pair = apply(params["plan"], data["image"], data.get("lr"))
        for key, kind in kinds.items():
            if kind == "masks":
                followed = [follow(pair.plan, key, mask, True) for mask in data[key]]
                data[key] = np.stack(followed) if isinstance(data[key], np.ndarray) else followed
            else:
                data[key] = follow(pair.plan, key, data[key], kind == "mask")
        return data | {"image": pair.hr, "lr": pair.lr}

    def add_targets(self, additional_targets: dict[str, str]) -> None:
        self._additional_targets.update(additional_targets)


def _neighbours(transform: PairTransform, also_earlier: bool) -> list["A.BasicTransform"]:
    """The transforms that may get both images, in the outermost Compose that is running this one.

    A transform is never told what holds it, so this has to be read from the calls in progress.
    """
    calls = (frame for frame in outwards(inspect.currentframe()) if frame.f_code.co_name == "__call__")
    holders = [owner for frame in calls if isinstance(owner := frame.f_locals.get("self"), A.BaseCompose)]
    neighbours = []
    for holder in holders:
        members = [list(_leaves(member)) for member in holder.transforms]
        place = next((place for place, leaves in enumerate(members) if transform in leaves), None)
        if place is None or isinstance(holder, (A.OneOf, A.OneOrOther)):
            continue
        in_order = not isinstance(holder, A.SomeOf)
        earlier = members[:place] if also_earlier or not in_order else []
        neighbours += [leaf for leaves in earlier + members[place + 1 :] for leaf in leaves]
    return neighbours


def _check_neighbour(transform: "A.BasicTransform | A.BaseCompose") -> None:
    name = type(transform).__name__
    if isinstance(transform, PairTransform) or type(transform) is A.NoOp:
        return
    if name not in _SIZE_BLIND:
        raise AlignmentError(
            f"{name} would get the HR and LR of a PairTransform, and cannot treat two sizes alike. Use it on the "
            "single image before PairTransform, wrap it in Degrade, or use one of srdata.transforms."
        )
    if "lr" not in transform.available_keys:
        raise AlignmentError(
            f"{name} would change image but not lr. Give A.Compose additional_targets={{'lr': 'image'}}."
        )


def _leaves(transform: "A.BasicTransform | A.BaseCompose") -> Iterator["A.BasicTransform"]:
    if isinstance(transform, A.BaseCompose):
        for member in transform.transforms:
            yield from _leaves(member)
    else:
        yield transform


class Degrade(Transform):
    """A pixel-level albumentations transform, or a composition of them, as a step of a pipeline.

    It is seeded for each sample, and its own `p` applies. As with `T.Apply`, it must keep shape and dtype, it runs on
    the CPU, and the plan is marked unverified.

    Args:
        on: Change "lr" alone, or "both" images.
        allow_shift: Accept a transform that is geometric or moves the picture.
        name: A plan's JSON calls the step by this name. The default is that of the transform's class.

    Raises:
        AlignmentError: The transform is geometric, or is seen to move a test picture, as `A.MotionBlur` does.

    >>> import albumentations as A
    >>> pipeline = srdata.Pipeline([recipes.bicubic(4), Degrade(A.ISONoise(p=1))])
    """

    _has_own_trial = True

    def __init__(
        self,
        transform: "A.BasicTransform | A.BaseCompose",
        *,
        on: str = "lr",
        allow_shift: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(transform, (A.BasicTransform, A.BaseCompose)):
            raise TypeError(f"Degrade: transform is {checks.brief(transform)}. Give one such as A.ISONoise(p=1).")
        self._transform = copy.deepcopy(transform)
        self._step = Apply(self, seeded=True, name=name or type(transform).__name__, on=on)
        if not checks.flag("Degrade: allow_shift", allow_shift):
            for leaf in _leaves(transform):
                _check_pixel_level(leaf)

    def draw(self, rng: Rng) -> Transform:
        return self._step

    def __call__(self, image: np.ndarray, seed: int) -> np.ndarray:
        """A plan calls this. To replay a plan from JSON, give this object as the function of its transform's name."""
        return _run(self._transform, image, seed)

    def __repr__(self) -> str:
        return f"Degrade({self._transform!r}{'' if self._step.on == 'lr' else f', on={self._step.on!r}'})"


def _run(
    transform: "A.BasicTransform | A.BaseCompose", image: np.ndarray, seed: int, force_apply: bool = False
) -> np.ndarray:
    transform = copy.deepcopy(transform)  # it holds its random state, and threads share a pipeline
    # set_random_seed would give every member of a composition the same stream.
    transform.set_random_state(np.random.default_rng(seed), random.Random(seed))
    return transform(image=image, force_apply=force_apply)["image"]


def _check_pixel_level(transform: "A.BasicTransform | A.BaseCompose") -> None:
    name = type(transform).__name__
    remedy = "Use one of srdata.transforms, which stay aligned. If the move is wanted, give Degrade allow_shift=True."
    # Dropouts and Lambda count as spatial only because they also take masks.
    if not (isinstance(transform, (A.ImageOnlyTransform, A.NoOp)) or ".dropout." in type(transform).__module__):
        raise AlignmentError(f"{name} is a spatial transform, so it would move LR against HR. {remedy}")
    check_stays_in_place(partial(_run, transform, force_apply=True), name, remedy)
