"""What a pipeline will make, and what it will refuse, known before any pixel is read."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np

from srdata._base.arrays import FLOAT32
from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import size_of, with_size
from srdata._base.limits import MAX_FRAMES, MAX_SIDE, STAND_IN_SIDE
from srdata._base.pairs import pair_dtype
from srdata._feeding.delivery import ROLES, check_delivery
from srdata._feeding.levels import check_levels_of, check_nodata_of, declares_alpha
from srdata._images.decoding import Facts, Header
from srdata._pipeline.pipeline import Pipeline, first_draw, rehearse, with_settings
from srdata._pipeline.white import require_levels
from srdata._plan.geometry import whole_frame
from srdata._plan.ledger import Ledger
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.script import LR
from srdata._plan.steps.resample import Resample
from srdata._sources.source import Source, check_source, headers_in, survey
from srdata._tables.fourier import check_table_size
from srdata._tables.kernels import FOURIER
from srdata.transforms._draft import Variant

Shapes = dict[str, set[tuple[int, ...]]]  # the (H, W, C) that `hr` and `lr` can have
PartialShape = tuple[int | None, ...]
_USUAL_SCALES = (1, 2, 3, 4, 8)


def checked_shapes(source: Source, pipeline: Pipeline, dtype: np.dtype, variant: Variant) -> Shapes:
    """The shapes made from a source. One ImageError names every item that the pipeline cannot use."""
    shapes: Shapes = {role: set() for role in ROLES}
    rehearsed: defaultdict[object, list[tuple[int, ...]]] = defaultdict(list)
    adapted = _by_alpha(pipeline)

    def accept(sides: tuple[Facts, ...]) -> None:
        hr, lr = headers_in(sides)
        own = adapted(declares_alpha(sides[0]))
        if lr:
            check_nodata_of(sides, pipeline)
            hr = hr._replace(dtype=pair_dtype(hr.dtype, lr.dtype))
        if dtype == FLOAT32:
            require_levels(pipeline, hr.dtype)
        lr_shape = lr.shape if lr else None
        alike = rehearsed[_kind_of(hr, lr), own is pipeline]
        size = size_of(hr.shape)
        # What fits an image fits a larger one, so one draw will do. Photos from the web come in a myriad of sizes.
        if any(height <= size[0] and width <= size[1] for height, width in alike):
            plans = [first_draw(own, hr.shape, hr.dtype, lr_shape, variant)]
        else:
            plans = rehearse(own, hr.shape, hr.dtype, lr_shape, variant)
            alike.append(size)
        for plan in plans:
            _check_tables(plan)
        for made in {plan.dtype for plan in plans}:
            check_delivery(made, dtype)
        for role, found in _shapes_of(plans).items():
            shapes[role] |= found

    check_source(source, accept)
    check_levels_of(source, pipeline)
    return shapes


def _by_alpha(pipeline: Pipeline) -> Callable[[bool], Pipeline]:
    """The pipeline as it treats a file that declares alpha, and one that does not."""

    @functools.cache
    def adapted(has_alpha: bool) -> Pipeline:
        return with_settings(pipeline, alpha="premultiply") if has_alpha and pipeline.alpha is None else pipeline

    return adapted


def _check_tables(plan: Plan) -> None:
    """The kernel `fourier` has a largest size, which drawing does not meet, since it is rehearsed on a huge image."""
    ledger = ledger_of(plan)
    if any(isinstance(step, Resample) and step.kernel == FOURIER for _, step in ledger.steps):
        so_far = Ledger(ledger.origin)
        for target, step in ledger.steps:
            if isinstance(step, Resample) and step.kernel == FOURIER:
                for lengths in zip(so_far.result(target == LR).size, step.size, strict=True):
                    check_table_size(*lengths)
            so_far.add(step, target)


def _kind_of(hr: Header, lr: Header | None) -> object:
    """All but the size."""
    of_lr = lr and (with_size(lr.shape, (0, 0)), Fraction(size_of(hr.shape)[0], size_of(lr.shape)[0]))
    return hr.dtype, with_size(hr.shape, (0, 0)), of_lr


def too_small(source: Source, pipeline: Pipeline) -> list[int]:
    """The items that the pipeline would take if only they were larger. Other faults are left to `checked_shapes`."""

    def accept(sides: tuple[Facts, ...]) -> None:
        hr, lr = headers_in(sides)
        own = adapted(declares_alpha(sides[0]))
        alike = fitting[_kind_of(hr, lr)]
        size = size_of(hr.shape)
        if any(height <= size[0] and width <= size[1] for height, width in alike):
            return
        if _fits(own, hr, lr, 1):
            alike.append(size)
        elif fits_if_larger(own, hr, lr):
            raise ImageError

    fitting: defaultdict[object, list[tuple[int, ...]]] = defaultdict(list)
    adapted = _by_alpha(pipeline)
    return [index for index, _ in survey(source).refusals(accept)]


def fits_if_larger(pipeline: Pipeline, hr: Header, lr: Header | None) -> bool:
    size = size_of(hr.shape)
    times = min(STAND_IN_SIDE // min(size) + 1, MAX_SIDE // max(size))
    deeper = (MAX_FRAMES // 2 // hr.shape[0] - 1) | 1 if len(hr.shape) == 4 else 1  # odd, so a middle frame stays
    return _fits(pipeline, hr, lr, times) or (deeper > 1 and _fits(pipeline, hr, lr, times, deeper))


def _fits(pipeline: Pipeline, hr: Header, lr: Header | None, times: int, deeper: int = 1) -> bool:
    def enlarged(header: Header) -> tuple[int, ...]:
        shape = with_size(header.shape, tuple(side * times for side in size_of(header.shape)))
        return (shape[0] * deeper, *shape[1:])

    try:
        return bool(rehearse(pipeline, enlarged(hr), hr.dtype, enlarged(lr) if lr else None))
    except ValueError:
        return False


def static_shapes(
    pipeline: Pipeline, hr: PartialShape, lr: PartialShape | None, dtype: np.dtype
) -> tuple[dict[str, PartialShape], set[np.dtype]]:
    """The shapes of `hr` and `lr`, with None for a side that depends on the draw or on a side given as None.

    The given ones end in their channels, and a clip's begins with a real length. The dtypes of the results follow.
    """
    scale_is_unknown = lr is not None and None in (*size_of(hr), *size_of(lr))
    size = (None, None) if scale_is_unknown else size_of(hr)
    plans = []
    for sides in {(size[0] or a * STAND_IN_SIDE, size[1] or b * STAND_IN_SIDE) for a, b in ((1, 2), (4, 3))}:
        shape = with_size((*hr[:-1], hr[-1] or 3), sides)
        if lr is None:
            plans += rehearse(pipeline, shape, dtype)
            continue
        lr_sizes = (
            [(sides[0] // each, sides[1] // each) for each in _USUAL_SCALES] if scale_is_unknown else [size_of(lr)]
        )
        lr_shapes = [with_size((*lr[:-1], lr[-1] or shape[-1]), each) for each in lr_sizes]
        plans += _rehearse_any(pipeline, shape, dtype, lr_shapes)
    shapes = {role: common_shape(found) for role, found in _shapes_of(plans).items()}
    if scale_is_unknown:
        shapes["lr"] = with_size(shapes["lr"], (None, None))
    for role, given in zip(ROLES, (hr, lr or hr), strict=True):
        if given[-1] is None:
            shapes[role] = (*shapes[role][:-1], None)
        if len(given) == len(shapes[role]) == 4:
            shapes[role] = (None, *shapes[role][1:])
    return shapes, {plan.dtype for plan in plans}


def _rehearse_any(
    pipeline: Pipeline, shape: tuple[int, ...], dtype: np.dtype, lr_shapes: list[tuple[int, ...]]
) -> list[Plan]:
    """With the first LR that the pipeline takes. If it takes none, the first one's fault is raised."""
    for lr_shape in lr_shapes:
        with contextlib.suppress(AlignmentError):
            return rehearse(pipeline, shape, dtype, lr_shape)
    return rehearse(pipeline, shape, dtype, lr_shapes[0])


def common_shape(shapes: set[tuple[int, ...]]) -> PartialShape:
    """The shape that covers all these. Height and width count as one, since a flip may swap them."""
    if len(ranks := set(map(len, shapes))) > 1:
        raise ImageError("Some items are clips and some are stills, which have no shape in common. Load them apart.")
    if ranks == {4}:
        lengths = {shape[0] for shape in shapes}
        return lengths.pop() if len(lengths) == 1 else None, *common_shape({shape[1:] for shape in shapes})
    sizes = {shape[:2] for shape in shapes}
    channels = {shape[2] for shape in shapes}
    return (*(sizes.pop() if len(sizes) == 1 else (None, None)), channels.pop() if len(channels) == 1 else None)


def ragged_role(pipeline: Pipeline) -> str | None:
    """`hr` or `lr`, if the pipeline draws the scale, so that this image changes size while the other keeps it."""
    shapes = _shapes_of(rehearse(pipeline, (STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32))
    varying = [role for role in ROLES if len(shapes[role]) > 1]
    return varying[0] if len(varying) == 1 else None


def moves_hr(pipeline: Pipeline) -> bool:
    """Whether some draw crops, flips or resizes HR."""
    plans = rehearse(pipeline, (STAND_IN_SIDE, STAND_IN_SIDE, 3), FLOAT32)
    whole = whole_frame((STAND_IN_SIDE, STAND_IN_SIDE))
    return any(ledger.hr != whole or getattr(ledger, "frames_cropped_by", None) for ledger in map(ledger_of, plans))


def _shapes_of(plans: Iterable[Plan]) -> Shapes:
    both = [[(*shape, 1) if len(shape) == 2 else shape for shape in (plan.hr_shape, plan.lr_shape)] for plan in plans]
    return {"hr": {hr for hr, _ in both}, "lr": {lr for _, lr in both}}
