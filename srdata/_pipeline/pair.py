"""A pair, and making one from a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from srdata._base.errors import ImageError
from srdata._base.frames import Frames, Pixels, as_clip, is_clip
from srdata._base.notices import Tell, WarnOnce
from srdata._base.pairs import pair_dtype
from srdata._base.windowed import as_windowed, deepened
from srdata._cpu.delivery import Form
from srdata._pipeline.following import companions, follow
from srdata._pipeline.percentiles import Percentiles
from srdata._pipeline.rows import Draw, Rows
from srdata._pipeline.validity import has_mask, missing_of
from srdata._plan.plan import Plan, ledger_of

_warn_once = WarnOnce()


@dataclass(frozen=True, eq=False)
class Pair:
    """An HR image, the LR image that goes with it, and the plan that made them. Both arrays are the caller's own."""

    hr: np.ndarray
    lr: np.ndarray
    plan: Plan
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # its masks and guides

    def __repr__(self) -> str:
        return f"<Pair of {self.hr.dtype}: hr {self.hr.shape}, lr {self.lr.shape}>"


def apply(
    plan: Plan,
    image: ArrayLike,
    lr: ArrayLike | None = None,
    *,
    masks: Mapping[str, ArrayLike] | None = None,
    guides: Mapping[str, ArrayLike] | None = None,
) -> Pair:
    """Run a plan on the image, or ready-made pair, that it was drawn for. Only the pixels that it needs are read.

    >>> image = srdata.read_image("photos/0001.png")
    >>> pair = srdata.Pipeline([T.RandomCrop(64), T.Downscale(4), T.GaussianNoise()])(image)
    >>> again = srdata.apply(srdata.Plan.from_json(pair.plan.to_json()), image)
    >>> np.array_equal(again.lr, pair.lr)
    True
    """
    if not isinstance(plan, Plan):
        raise TypeError(f"plan is of type {type(plan).__name__}. Pass a Plan, such as Plan.from_json(text).")
    ledger = ledger_of(plan)
    pixels = ledger.origin.pixels
    sources = as_sources(image, lr, *pixels.levels)
    expected = [(shape, pixels.dtype.name) for shape in (ledger.shape, ledger.lr_shape) if shape]
    if (given := [(source.shape, source.dtype.name) for source in sources]) != expected:
        raise ImageError(f"The plan was drawn for {expected}, and got {given}. Pass the same source, or draw again.")
    return with_extras(run(plan, sources, _warn_once), masks, guides)


def as_sources(
    image: Any, lr: Any = None, black_level: float | None = None, white_level: float | None = None
) -> list[Any]:
    """An image or a clip, or a pair in the deeper of its two dtypes, which the levels are about."""
    if lr is None:
        return [_as_source(image, "image")]
    pair = _as_source(image, "image"), _as_source(lr, "lr")
    dtype = pair_dtype(pair[0].dtype, pair[1].dtype)

    def deep(side: Pixels) -> Pixels:
        if isinstance(side, Frames) and side.dtype != dtype:
            return Frames(list(map(deep, side)))
        return deepened(side, dtype, black_level, white_level)

    return list(map(deep, pair))


def _as_source(image: Any, name: str) -> Pixels:
    return as_clip(image, name) if is_clip(image) else as_windowed(image, name)


def with_extras(pair: Pair, masks: Mapping[str, ArrayLike] | None, guides: Mapping[str, ArrayLike] | None) -> Pair:
    if masks is None and guides is None:
        return pair
    extras = {name: follow(pair.plan, name, *companion) for name, companion in companions(masks, guides).items()}
    return Pair(pair.hr, pair.lr, pair.plan, extras)


def run(sample: Plan | Draw, sources: list[Any], tell: Tell | None) -> Pair:
    """`apply`, for sources that are known to fit. Without `tell`, their values are not checked."""
    with Rows() as rows:
        rows.fill([sample]).shapes()
        rows.measure(0, sources, Percentiles())
        plan = rows.plan(0)
        images = [np.empty(plan.hr_shape, plan.dtype), np.empty(plan.lr_shape, plan.dtype)]
        rows.run([sources], [tell], [(images[0].ctypes.data, images[1].ctypes.data)], Form())
    if has_mask(sources):
        images = list(map(np.ma.MaskedArray, images, missing_of(plan, sources, with_lr=True)))
    return Pair(images[0], images[1], plan)
