"""What users compose."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from srdata._base import checks
from srdata._base.arrays import FLOAT32, INT16, UINT16, check_shape, image_dtype, pil_declares_alpha
from srdata._base.frames import Pixels
from srdata._base.levels import check_levels
from srdata._base.limits import MAX_SIDE, STAND_IN_SIDE
from srdata._base.notices import WarnOnce
from srdata._base.rng import derive, fresh_key
from srdata._jit.transfer import Marshalled
from srdata._pipeline.drawing import Setup
from srdata._pipeline.pair import Pair, as_sources, run, with_extras
from srdata._pipeline.rows import Draw, Rows, drawn_in_python
from srdata._pipeline.trial import calls_functions, try_functions
from srdata._pipeline.white import DepthSeen, check_first_depths, check_nodata_of_pair
from srdata._plan.ledger import allow_shift_of, tolerance_of
from srdata._plan.pixels import check_alpha, check_nodata, pixel_format
from srdata._plan.plan import Plan
from srdata._plan.script import extent_of, origin_of
from srdata.transforms._base import Group, Transform, check_transforms, is_compiled
from srdata.transforms._draft import Rehearsal, Variant

SETTINGS = ("seed", "white_level", "black_level", "alpha", "nodata", "allow_shift")
_LARGEST = 2**64 - 1
_REHEARSALS = 32
_USUAL = Variant()


class Pipeline:
    """A pipeline turns an image into an aligned pair. It starts with `lr = hr = image`, and runs top to bottom.

    Args:
        seed: With a seed, each sample is a function of `(seed, epoch, index)`. Without one, every call is fresh.
        white_level: This is the value of white. The default is 255, 65535, or 1 for floats, and 4095 suits a 12-bit
            camera.
        black_level: This is the value of black, by default 0. Images of int16 have no default, and -1024 suits CT.
            Noise and thresholds are in 1/255 of the span between the two levels. Crops, flips, blurs and resizes need
            neither.
        alpha: "premultiply" takes the last of 2, 4 or more channels for alpha: no hidden colour then shows, and alpha
            gets no noise, tone or codec. That is the default where a file or a PIL image declares alpha. With "band",
            and by default in a bare array, it is a channel like the others.
        nodata: Pixels of this value are no data, as NaN and what a masked array hides always are. The default is the
            value that a file declares. No step takes anything from them. They keep that value, or are black where a
            loader delivers floats, and the field `valid` says which they are.
        allow_shift: Steps may move any part of LR this many HR pixels against HR before that is an AlignmentError. True
            allows any distance.

    >>> pipeline = srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(64), T.RandomFlip()], seed=0)
    >>> pipeline(srdata.read_image("photos/0001.png"), index=17)
    <Pair of uint8: hr (64, 64, 3), lr (16, 16, 3)>
    """

    def __init__(
        self,
        transforms: Transform | Sequence[Transform],
        seed: int | None = None,
        *,
        white_level: float | None = None,
        black_level: float | None = None,
        alpha: str | None = None,
        nodata: float | None = None,
        allow_shift: bool | float = False,
    ) -> None:
        self._transforms = check_transforms("Pipeline: transforms", transforms)
        self._seed = None if seed is None else checks.integer("Pipeline: seed", seed, 0, _LARGEST)
        self._black_level, self._white_level = check_levels(black_level, white_level)
        self._alpha = check_alpha(alpha)
        self._warn_once = WarnOnce()
        self._nodata = check_nodata("Pipeline: nodata", nodata)
        self._tolerance = tolerance_of("Pipeline: allow_shift", allow_shift)
        self._group = Marshalled(Group(self._transforms))
        self._is_compiled = all(map(is_compiled, self._transforms))
        self._multiple = 1
        self._depth = DepthSeen()
        self._needs_trial = self._needs_levels = self._normalizes = False
        # Drawing for a stand-in image finds, now, every fault that does not depend on the real one.
        drafts = self._rehearse((STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32, None)
        self._is_random = any(draft.was_random for draft, _ in drafts)
        self._needs_levels = any(draft.users_of_levels() for draft, _ in drafts)
        self._normalizes = all(draft.normalized_at >= 0 for draft, _ in drafts)
        self._percentiles = sorted({each for draft, _ in drafts for each in draft.percentiles})
        if len(multiples := {draft.multiple for draft, _ in drafts}) == 1:
            self._multiple = multiples.pop()  # saves each sample from finding it out again
        self._needs_trial = self.allow_shift is not True and any(calls_functions(plan) for _, plan in drafts)
        self._tried: set[object] = set()  # the kinds of image on which its functions have stayed in place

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
    def black_level(self) -> float | None:
        return self._black_level

    @property
    def alpha(self) -> str | None:
        return self._alpha

    @property
    def nodata(self) -> float | None:
        return self._nodata

    @property
    def allow_shift(self) -> bool | float:
        return allow_shift_of(self._tolerance)

    def __call__(
        self,
        image: ArrayLike,
        lr: ArrayLike | None = None,
        *,
        index: int | None = None,
        epoch: int = 0,
        masks: Mapping[str, ArrayLike] | None = None,
        guides: Mapping[str, ArrayLike] | None = None,
    ) -> Pair:
        """Make a pair from an image, or from a ready-made `(hr, lr)`, whose sizes give the scale.

        An array of (T, H, W, C) is a clip. Its frames share one crop, flip and draw, and each gets noise of its own.

        `masks` and `guides` are arrays by name, which follow HR's crops, flips and resizes into `pair.extras`, and are
        never degraded. A mask holds labels, and is never interpolated.
        """
        sources = sources_for(self, image, lr)
        sample = draw_for(self, sources, self._key(index, epoch), _USUAL, pil_declares_alpha(image))
        return with_extras(run(sample, sources, self._warn_once), masks, guides)

    def plan(
        self,
        shape: Sequence[int],
        dtype: DTypeLike = np.uint8,
        *,
        index: int | None = None,
        epoch: int = 0,
        lr_shape: Sequence[int] | None = None,
    ) -> Plan:
        """Draw the plan that a call would run on an image of this shape and dtype. It needs no pixels.

        Normalize's levels are then missing from it, and `apply` measures them.
        """
        lr = None if lr_shape is None else _shape("lr_shape", lr_shape)
        return plan_of(self._draw(_shape("shape", shape), image_dtype(dtype), lr, self._key(index, epoch), _USUAL))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Pipeline":
        """Read a pipeline file, a ready-made one by its name, such as "anime", or what `from_basicsr` reads.

        A file is data only: nothing in it is run or imported.
        """
        from srdata._pipeline import file

        return file.read(path, cls)

    @classmethod
    def from_basicsr(cls, path: str | os.PathLike[str]) -> "Pipeline":
        """Read a training file of BasicSR, Real-ESRGAN, traiNNer-redux, neosr or HAT. Nothing in it is run.

        If it does something to the pixels that the pipeline does not, one warning says what to do in its place.
        """
        from srdata._pipeline import file

        return file.read(path, cls, is_training=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the pipeline as YAML. One that holds a function, or a transform of your own, cannot be saved."""
        from srdata._pipeline import file

        file.write(path, arguments(self), Pipeline)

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
        return derive(_epoch_key(self._seed, epoch), index or 0)

    def _draw(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype,
        lr_shape: tuple[int, ...] | None,
        key: int,
        variant: Variant,
        has_alpha: bool = False,
        declared_nodata: float | None = None,
    ) -> Draw:
        multiple = self._multiple if lr_shape is None else 1
        black = self._black_level
        if black is None and dtype == INT16 and not self._needs_levels:
            black = np.iinfo(INT16).min
        alpha = self._alpha or ("premultiply" if has_alpha else None)
        nodata = declared_nodata if self._nodata is None and alpha != "premultiply" else self._nodata
        setup = _setup(shape, dtype, lr_shape, multiple, self._tolerance, black, self._white_level, alpha, nodata)
        wanted = Draw(self._group, setup, key, variant, self._is_compiled)
        if self._needs_trial and max(shape) < STAND_IN_SIDE:
            self._try_functions(
                wanted, (lr_shape or shape)[2 + (len(lr_shape or shape) == 4) :], dtype, lr_shape is not None
            )
        return wanted

    def _try_functions(self, wanted: Draw, channels: tuple[int, ...], dtype: np.dtype, has_lr: bool) -> None:
        """Once for each kind of image, since a function may be written for only one."""
        if (channels, dtype, has_lr) not in self._tried:
            try_functions((plan for _, plan in self._rehearsals(wanted)), channels, dtype, self._tolerance)
            self._tried.add((channels, dtype, has_lr))

    def _rehearse(
        self, shape: tuple[int, ...], dtype: np.dtype, lr_shape: tuple[int, ...] | None, variant: Variant = _USUAL
    ) -> list[tuple[Rehearsal, Plan]]:
        return self._rehearsals(self._draw(shape, dtype, lr_shape, 0, variant))

    @staticmethod
    def _rehearsals(wanted: Draw) -> list[tuple[Rehearsal, Plan]]:
        first = drawn_in_python(wanted, Rehearsal)
        keys = range(1, _REHEARSALS if first[0].was_random else 1)
        return [first, *(drawn_in_python(wanted._replace(key=key), Rehearsal) for key in keys)]

    def _identity(self) -> tuple[Any, ...]:
        nodata = self._nodata is not None and repr(float(self._nodata))  # NaN equals nothing, but its text does
        return self._transforms, self._seed, self._white_level, self._black_level, self._alpha, nodata, self._tolerance

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return (
            f"Pipeline({', '.join([repr(list(self._transforms)), *(f'{k}={v!r}' for k, v in settings(self).items())])})"
        )


@functools.lru_cache(maxsize=64)
def _epoch_key(seed: int, epoch: int) -> int:
    return derive(derive(seed, 0), epoch)


@functools.lru_cache(maxsize=4096)
def _setup(
    shape: tuple[int, ...],
    dtype: np.dtype,
    lr_shape: tuple[int, ...] | None,
    multiple: int,
    tolerance: float,
    *values: Any,
) -> Marshalled:
    """`values` are the pipeline's levels, its alpha and its no-data."""
    origin = origin_of(shape, pixel_format(extent_of(shape).channels, dtype, *values), lr_shape)
    return Marshalled(Setup(origin, multiple, tolerance))


# For the library's own adapters and tools.


def settings(pipeline: Pipeline) -> dict[str, Any]:
    """The keyword arguments that are not defaults."""
    given = {name: getattr(pipeline, name) for name in SETTINGS}
    return {name: value for name, value in given.items() if value is not None and value is not False}


def arguments(pipeline: Pipeline) -> dict[str, Any]:
    return settings(pipeline) | {"transforms": pipeline.transforms}


def with_settings(pipeline: Pipeline, **changes: Any) -> Pipeline:
    """The pipeline with other settings. One that is given as None stays as it is."""
    given = {name: value for name, value in changes.items() if value is not None}
    return Pipeline(pipeline.transforms, **settings(pipeline) | given) if given else pipeline


def key_of(pipeline: Pipeline, index: int | None, epoch: int) -> int:
    """What a sample is drawn from. Its patches share one, even without a seed."""
    return pipeline._key(index, epoch)


def sources_for(pipeline: Pipeline, image: Any, lr: Any) -> list[Pixels]:
    """`as_sources`, for images that come one by one, and have not been looked at before."""
    sources = as_sources(image, lr, pipeline.black_level, pipeline.white_level)
    if lr is not None and pipeline.nodata:
        check_nodata_of_pair(pipeline.nodata, [as_sources(side)[0].dtype for side in (image, lr)])
    if sources[0].dtype == UINT16:
        check_first_depths(pipeline, [sources if lr is None else [as_sources(side)[0] for side in (image, lr)]])
    return sources


def draw_for(
    pipeline: Pipeline,
    sources: Sequence[Any],
    key: int,
    variant: Variant,
    has_alpha: bool = False,
    nodata: float | None = None,
) -> Draw:
    """For what `as_sources` gave. `has_alpha` and `nodata` are what its file, or its PIL image, declares."""
    hr = sources[0]
    lr_shape = sources[1].shape if len(sources) > 1 else None
    return pipeline._draw(hr.shape, hr.dtype, lr_shape, key, variant, has_alpha, nodata)


def percentiles_needed(pipeline: Pipeline) -> list[float]:
    """All that some draw may ask of a source."""
    return pipeline._percentiles


def needs_levels(pipeline: Pipeline) -> bool:
    """Whether some step depends on black and white."""
    return pipeline._needs_levels


def normalizes(pipeline: Pipeline) -> bool:
    """Whether every draw maps the source's values to 0..1."""
    return pipeline._normalizes


def plan_of(sample: Draw) -> Plan:
    with Rows() as rows:
        return rows.fill([sample]).plan(0)


def first_draw(
    pipeline: Pipeline, shape: tuple[int, ...], dtype: np.dtype, lr_shape: tuple[int, ...] | None, variant: Variant
) -> Plan:
    """One plan for such a source, where `rehearse` would cost too much."""
    return plan_of(pipeline._draw(shape, dtype, lr_shape, 0, variant))


def warn_once_of(pipeline: Pipeline) -> WarnOnce:
    return pipeline._warn_once


def is_random(pipeline: Pipeline) -> bool:
    return pipeline._is_random


def rehearse(
    pipeline: Pipeline,
    shape: tuple[int, ...],
    dtype: np.dtype,
    lr_shape: tuple[int, ...] | None = None,
    variant: Variant = _USUAL,
) -> list[Plan]:
    """Plans that cover the pipeline's branches for such a source. It raises what some sample would raise."""
    return [plan for _, plan in pipeline._rehearse(shape, dtype, lr_shape, variant)]


def rehearsal_of(pipeline: Pipeline, shape: tuple[int, ...], dtype: np.dtype, key: int, kind: type[Rehearsal]) -> Plan:
    """One plan, drawn with the streams of a draft of this kind."""
    return drawn_in_python(pipeline._draw(shape, dtype, None, key, _USUAL), kind)[1]


def _shape(name: str, shape: object) -> tuple[int, ...]:
    if not isinstance(shape, Sequence):
        raise TypeError(f"{name} is of type {type(shape).__name__}. Give (H, W) or (H, W, C), such as image.shape.")
    checked = tuple(checks.integer(name, side, 0, MAX_SIDE) for side in shape)
    check_shape(checked[len(checked) == 4 :], name)
    return checked
