"""A pair, and making one from a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srdata._base.errors import ImageError
from srdata._base.frames import Frames, frames_of, is_clip
from srdata._base.notices import Tell, WarnOnce
from srdata._base.pairs import pair_dtype
from srdata._base.windowed import as_windowed, deepened
from srdata._cpu.delivery import Form
from srdata._pipeline.drawing import check_lengths
from srdata._pipeline.following import companions, follow
from srdata._pipeline.rows import Draw, Rows
from srdata._plan.plan import ClipPlan, Plan, ledger_of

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
    image: Any,
    lr: Any = None,
    *,
    masks: Mapping[str, Any] | None = None,
    guides: Mapping[str, Any] | None = None,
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
    sources = as_sources(image, lr, *ledger.pixels.levels)
    length = (plan.length,) if isinstance(plan, ClipPlan) else ()
    expected = [(length + shape, plan.dtype.name) for shape in (ledger.shape, ledger.lr_shape) if shape]
    if (given := [(source.shape, source.dtype.name) for source in sources]) != expected:
        raise ImageError(f"The plan was drawn for {expected}, and got {given}. Pass the same source, or draw again.")
    return with_extras(run(plan, sources, _warn_once), masks, guides)


def as_sources(
    image: Any, lr: Any = None, black_level: float | None = None, white_level: float | None = None
) -> list[Any]:
    """An image or a clip, or a pair in the deeper of its two dtypes, which the levels are about."""
    if is_clip(image):
        check_lengths(tuple(image.shape), None if lr is None else tuple(np.shape(lr)))
        clips = frames_of(image, "image"), [None] * image.shape[0] if lr is None else frames_of(lr, "lr")
        frames = [as_sources(*pair, black_level, white_level) for pair in zip(*clips, strict=True)]
        return [Frames(side) for side in zip(*frames, strict=True)]
    if lr is None:
        return [as_windowed(image)]
    pair = as_windowed(image), as_windowed(lr, "lr")
    dtype = pair_dtype(pair[0].dtype, pair[1].dtype)
    return [deepened(each, dtype, black_level, white_level) for each in pair]


def with_extras(pair: Pair, masks: Mapping[str, Any] | None, guides: Mapping[str, Any] | None) -> Pair:
    if masks is None and guides is None:
        return pair
    extras = {name: follow(pair.plan, name, *companion) for name, companion in companions(masks, guides).items()}
    return Pair(pair.hr, pair.lr, pair.plan, extras)


def run(sample: Plan | Draw, sources: list[Any], tell: Tell | None) -> Pair:
    """`apply`, for sources that are known to fit. Without `tell`, their values are not checked."""
    with Rows() as rows:
        (hr_shape,), (lr_shape,) = rows.fill([sample]).shapes()
        hr, lr = (np.empty(shape[: sources[0].ndim], sources[0].dtype) for shape in (hr_shape, lr_shape))
        rows.run([sources], [tell], [(hr.ctypes.data, lr.ctypes.data)], Form())
        return Pair(hr, lr, rows.plan(0))
