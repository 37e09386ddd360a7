"""The plans and tiles of one source. They need only its header."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.frames import size_of
from srdata._base.limits import MAX_PAIRS_OF_A_SOURCE
from srdata._base.pairs import pair_dtype
from srdata._base.rng import text_key
from srdata._feeding.shapes import fits_if_larger
from srdata._generate.settings import Settings, check_one_hr
from srdata._images.decoding import Facts
from srdata._images.formats.stored import Bands, channels_of
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.geometry import Size, format_size
from srdata._plan.plan import ClipPlan, Plan, extended
from srdata._plan.steps.crop import Pad, Window
from srdata._sources.source import headers_in


class TooSmall(ImageError):
    """The image does not hold a tile, or what the pipeline cuts from it."""


class DrawnCopy(NamedTuple):
    """One copy of a source: a plan for each scale, and the tiles to cut from what they make, in HR pixels."""

    plans: dict[str, Plan]
    tiles: list[Window]
    is_padded: bool
    bands: Bands | None

    @property
    def pairs(self) -> int:
        return len(self.tiles) * _frame_count(next(iter(self.plans.values())))

    @property
    def values_per_pair(self) -> int:
        """Of HR and every LR together."""
        tile, first = self.tiles[0], next(iter(self.plans.values()))
        sizes = [tile.size, *(on_lr(tile, plan).size for plan in self.plans.values())]
        return sum(map(math.prod, sizes)) * channels_in(first.hr_shape)


def draws(
    settings: Settings, name: str, both: tuple[Facts, ...], page: int, given: Plan | None = None
) -> Iterator[DrawnCopy]:
    """`both` has the facts of HR, and of a ready-made LR. A `given` plan takes the place of the pipeline's."""
    facts = both[0]
    if (len(facts.header.shape) == 4) != bool(settings.frames):
        raise ImageError("Some sources are clips and some are stills. Generate each kind into a folder of its own.")
    pipelines, bands = settings.for_bands(facts.bands, channels_in(facts.header.shape))
    for number in range(settings.copies):
        plans = {role: given or _plan(each, both, text_key(name) + page, number) for role, each in pipelines.items()}
        check_one_hr(plans)
        first = next(iter(plans.values()))
        height, width = size_of(first.hr_shape)
        tile = settings.tile or (height, width)
        stride = settings.stride or tile
        size = max(height, tile[0]), max(width, tile[1])
        if is_padded := size != (height, width):
            if settings.small != "pad":
                raise TooSmall(
                    f"It is {height}x{width} by then, and a tile is {format_size(tile)}. "
                    "Use a smaller tile, or set `small` to pad or skip, with a new output folder."
                )
            plans = {role: _padded(plan, size) for role, plan in plans.items()}
        tops, lefts = map(_starts, size, tile, stride)
        count = len(tops) * len(lefts) * settings.copies * facts.pages * _frame_count(first)
        if count > MAX_PAIRS_OF_A_SOURCE:
            raise ImageError(
                f"It would give {count:,} pairs, above the limit of {MAX_PAIRS_OF_A_SOURCE:,} for one source. "
                "Use a larger stride or fewer copies, or cut it into parts."
            )
        yield DrawnCopy(plans, [Window(top, left, tile) for top in tops for left in lefts], is_padded, bands)


def channels_in(shape: tuple[int, ...]) -> int:
    """Of an image or a clip."""
    return channels_of(shape[-3:])


def on_lr(tile: Window, plan: Plan) -> Window:
    hr_height, lr_height = size_of(plan.hr_shape)[0], size_of(plan.lr_shape)[0]
    top, left, height, width = (length * lr_height // hr_height for length in (tile.top, tile.left, *tile.size))
    return Window(top, left, (height, width))


def on_companion(tile: Window, name: str, shape: tuple[int, ...], hr_shape: tuple[int, ...]) -> Window:
    scale, lengths = Fraction(hr_shape[0], shape[0]), (tile.top, tile.left, *tile.size)
    if any(length % scale for length in lengths):
        raise AlignmentError(
            f"{name} has one pixel for every {scale} of HR, and a tile would cut one. Give it HR's size."
        )
    top, left, height, width = (length // scale for length in lengths)
    return Window(top, left, (height, width))


def plan_of_tile(plan: Plan, tile: Window) -> Plan:
    """A plan that makes this tile alone from the source."""
    return plan if tile.size == size_of(plan.hr_shape) else extended(plan, tile, on_lr(tile, plan))


def _plan(pipeline: Pipeline, both: tuple[Facts, ...], index: int, epoch: int) -> Plan:
    hr, lr = headers_in(both)
    if lr:
        hr = hr._replace(dtype=pair_dtype(hr.dtype, lr.dtype))
    try:
        return pipeline.plan(hr.shape, hr.dtype, index=index, epoch=epoch, lr_shape=lr.shape if lr else None)
    except ImageError as error:
        if not fits_if_larger(pipeline, hr, lr):
            raise
        raise TooSmall(
            f"{error} To leave out all such images, set `small` to skip, with a new output folder."
        ) from None


def _frame_count(plan: Plan) -> int:
    return len(plan.order) if isinstance(plan, ClipPlan) else 1


def _starts(length: int, tile: int, stride: int) -> list[int]:
    """The last tile is moved back to end at the edge."""
    return [*range(0, length - tile, stride), length - tile]


def _padded(plan: Plan, size: Size) -> Plan:
    return extended(plan, Pad(size), Pad(on_lr(Window(0, 0, size), plan).size))
