"""What users compose."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from srdata._base import checks
from srdata._base.arrays import FLOAT32, as_image, check_shape, image_dtype
from srdata._base.errors import ImageError
from srdata._base.limits import MAX_SIDE
from srdata._base.rng import Rng, derive, fresh_key
from srdata._cpu.run import Pair, run
from srdata._plan.ledger import check_white_level
from srdata._plan.plan import Plan
from srdata.transforms._base import Group, Transform, check_transforms
from srdata.transforms._draft import Draft, Redraw, Rehearsal

_LARGEST = 2**64 - 1
_REHEARSALS = 32
STAND_IN_SIDE = 720720  # larger than any crop, and divisible by every scale up to 16


class Pipeline:
    """Transforms, read top to bottom, that turn an image into an aligned pair. It starts with `lr = hr = image`.

    Args:
        seed: makes each sample a function of `(seed, epoch, index)`. Without one, every call is fresh.
        white_level: the value of white; by default 255, 65535, or 1 for floats. 4095 suits a 12-bit camera.
        allow_shift: accept steps that shift or stretch LR against HR, in place of raising AlignmentError.

    >>> from srdata import recipes, transforms as T
    >>> pipeline = Pipeline([recipes.bicubic(4), T.RandomCrop(64), T.RandomFlip()], seed=0)
    >>> pipeline(np.zeros((301, 502, 3), np.uint8), index=17)
    <Pair of uint8: hr (64, 64, 3), lr (16, 16, 3)>
    """

    def __init__(
        self,
        transforms: Transform | Sequence[Transform],
        seed: int | None = None,
        *,
        white_level: float | None = None,
        allow_shift: bool = False,
    ) -> None:
        self._transforms = check_transforms("Pipeline: transforms", transforms)
        self._seed = None if seed is None else checks.integer("Pipeline: seed", seed, 0, _LARGEST)
        self._white_level = check_white_level(white_level)
        self._allow_shift = checks.flag("Pipeline: allow_shift", allow_shift)
        self._group = Group(self._transforms)
        self._multiple = 1
        # Drawing for a stand-in image finds, now, every fault that does not depend on the real one.
        drafts = self._rehearse((STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32, None)
        self._is_random = any(draft.was_random for draft, _ in drafts)
        if len(multiples := {draft.multiple for draft, _ in drafts}) == 1:
            self._multiple = multiples.pop()  # saves each sample from finding it out again

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return self._transforms

    @property
    def seed(self) -> int | None:
        return self._seed

    @property
    def white_level(self) -> float | None:
        return self._white_level

    @property
    def allow_shift(self) -> bool:
        return self._allow_shift

    def __call__(self, image: Any, lr: Any = None, *, index: int | None = None, epoch: int = 0) -> Pair:
        """Make a pair from an image, or from a ready-made `(hr, lr)`, whose sizes give the scale."""
        sources = [as_image(image)]
        if lr is not None:
            sources.append(as_image(lr, "lr"))
            if sources[1].dtype != sources[0].dtype:
                raise ImageError(f"HR is {sources[0].dtype} and LR is {sources[1].dtype}. Give both the same dtype.")
        lr_shape = None if lr is None else sources[1].shape
        return run(self._draw(Draft, sources[0].shape, sources[0].dtype, lr_shape, self._key(index, epoch))[1], sources)

    def plan(
        self,
        shape: Sequence[int],
        dtype: Any = np.uint8,
        *,
        index: int | None = None,
        epoch: int = 0,
        lr_shape: Sequence[int] | None = None,
    ) -> Plan:
        """Draw the plan that a call would run on an image of this shape and dtype. It needs no pixels."""
        lr = None if lr_shape is None else _shape("lr_shape", lr_shape)
        return self._draw(Draft, _shape("shape", shape), image_dtype(dtype), lr, self._key(index, epoch))[1]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Pipeline":
        """Read a pipeline file. It is data only: nothing in it is run or imported."""
        from srdata._pipeline import stored_form

        return stored_form.read(path, cls)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the pipeline as YAML. One that holds a function, or a transform of your own, cannot be saved."""
        from srdata._pipeline import stored_form

        stored_form.write(path, self)

    def _key(self, index: int | None, epoch: int) -> int:
        epoch = checks.integer("epoch", epoch, 0, _LARGEST)
        if index is not None:
            index = checks.integer("index", index, 0, _LARGEST)
        if self._seed is None:
            return fresh_key()
        if index is None and self._is_random:
            raise ValueError(
                f"This pipeline is random and has seed={self._seed}, so without an index every call would draw the "
                "same. Pass index= (and epoch= in training), use srdata.torch.loader or srdata.tf.dataset, which "
                "count for you, or leave the seed out for fresh draws."
            )
        return derive(derive(derive(self._seed, 0), epoch), index or 0)

    def _draw(self, kind: Any, shape: tuple[int, ...], dtype: np.dtype, lr_shape: Any, key: int) -> tuple[Any, Plan]:
        multiple = self._multiple
        while True:
            draft = kind(shape, dtype, self._white_level, lr_shape, multiple if lr_shape is None else 1)
            try:
                draft.run_all(self._group, Rng(key))
            except Redraw as redraw:
                multiple = redraw.multiple
            else:
                return draft, draft.finish(self._allow_shift)

    def _rehearse(self, shape: tuple[int, ...], dtype: np.dtype, lr_shape: Any) -> list[tuple[Rehearsal, Plan]]:
        first = self._draw(Rehearsal, shape, dtype, lr_shape, 0)
        keys = range(1, _REHEARSALS if first[0].was_random else 1)
        return [first, *(self._draw(Rehearsal, shape, dtype, lr_shape, key) for key in keys)]

    def _identity(self) -> tuple[Any, ...]:
        return self._transforms, self._seed, self._white_level, self._allow_shift

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return (
            f"Pipeline({', '.join([repr(list(self._transforms)), *(f'{k}={v!r}' for k, v in settings(self).items())])})"
        )


# For the library's own adapters and tools.


def settings(pipeline: Pipeline) -> dict[str, Any]:
    """The keyword arguments that are not defaults."""
    given = {"seed": pipeline.seed, "white_level": pipeline.white_level, "allow_shift": pipeline.allow_shift or None}
    return {name: value for name, value in given.items() if value is not None}


def with_seed(pipeline: Pipeline, seed: int | None) -> Pipeline:
    return Pipeline(pipeline.transforms, seed, white_level=pipeline.white_level, allow_shift=pipeline.allow_shift)


def is_random(pipeline: Pipeline) -> bool:
    return pipeline._is_random


def rehearse(
    pipeline: Pipeline, shape: tuple[int, ...], dtype: np.dtype, lr_shape: tuple[int, ...] | None = None
) -> list[Plan]:
    """Plans that cover the pipeline's branches for such a source. It raises what some sample would raise."""
    return [plan for _, plan in pipeline._rehearse(shape, dtype, lr_shape)]


def _shape(name: str, shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, Sequence):
        raise TypeError(f"{name} is of type {type(shape).__name__}. Give (H, W) or (H, W, C), such as image.shape.")
    checked = tuple(checks.integer(name, side, 0, MAX_SIDE) for side in shape)
    check_shape(checked, name)
    return checked
