"""The plans and tiles of one source. They need only its header."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from srdata._base.errors import AlignmentError, ImageError
from srdata._base.limits import MAX_PAIRS_OF_A_SOURCE
from srdata._base.pairs import pair_dtype
from srdata._base.rng import text_key
from srdata._generate.settings import Settings, check_one_hr
from srdata._images.decoding import Facts
from srdata._images.formats.stored import Bands, channels_of
from srdata._pipeline.pipeline import STAND_IN_SIDE, Pipeline
from srdata._plan.geometry import Size, format_size
from srdata._plan.plan import Plan, extended
from srdata._plan.steps.moves import Pad, Window
from srdata._sources.source import headers_in


class TooSmall(ImageError):
    """The image does not hold a tile, or what the pipeline cuts from it."""


class Draw(NamedTuple):
    """One copy of a source: a plan for each scale, and the tiles to cut from what they make, in HR pixels."""

    plans: dict[str, Plan]
    tiles: list[Window]
    is_padded: bool
    bands: Bands | None

    @property
    def values_per_tile(self) -> int:
        """Of HR and every LR together."""
        tile, first = self.tiles[0], next(iter(self.plans.values()))
        sizes = [tile.size, *(on_lr(tile, plan).size for plan in self.plans.values())]
        return sum(math.prod(size + first.hr_shape[2:]) for size in sizes)


def draws(
    settings: Settings, name: str, both: tuple[Facts, ...], page: int, given: Plan | None = None
) -> Iterator[Draw]:
    """`both` has the facts of HR, and of a ready-made LR. A `given` plan takes the place of the pipeline's."""
    facts = both[0]
    pipelines, bands = settings.for_bands(facts.bands, channels_of(facts.header.shape))
    for number in range(settings.copies):
        plans = {role: given or _plan(each, both, text_key(name) + page, number) for role, each in pipelines.items()}
        check_one_hr(plans)
        height, width = next(iter(plans.values())).hr_shape[:2]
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
        if (count := len(tops) * len(lefts) * settings.copies * facts.pages) > MAX_PAIRS_OF_A_SOURCE:
            raise ImageError(
                f"It would give {count:,} pairs, above the limit of {MAX_PAIRS_OF_A_SOURCE:,} for one source. "
                "Use a larger stride or fewer copies, or cut it into parts."
            )
        yield Draw(plans, [Window(top, left, tile) for top in tops for left in lefts], is_padded, bands)


def on_lr(tile: Window, plan: Plan) -> Window:
    top, left, height, width = (
        length * plan.lr_shape[0] // plan.hr_shape[0] for length in (tile.top, tile.left, *tile.size)
    )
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
    return plan if tile.size == plan.hr_shape[:2] else extended(plan, tile, on_lr(tile, plan))


def _plan(pipeline: Pipeline, both: tuple[Facts, ...], index: int, epoch: int) -> Plan:
    hr, lr = headers_in(both)
    dtype = pair_dtype(hr.dtype, lr.dtype) if lr else hr.dtype

    def enlarged(times: int) -> Plan:
        shape, lr_shape = (
            each and (each.shape[0] * times, each.shape[1] * times, *each.shape[2:]) for each in (hr, lr)
        )
        return pipeline.plan(shape, dtype, index=index, epoch=epoch, lr_shape=lr_shape)  # type: ignore[arg-type]

    try:
        return enlarged(1)
    except ImageError as error:
        # This raises in its turn if the size was not the trouble.
        if lr:
            enlarged(-(-STAND_IN_SIDE // max(hr.shape[:2])))
        else:
            pipeline.plan((STAND_IN_SIDE, STAND_IN_SIDE, *hr.shape[2:]), dtype, index=index, epoch=epoch)
        raise TooSmall(
            f"{error} To leave out all such images, set `small` to skip, with a new output folder."
        ) from None


def _starts(length: int, tile: int, stride: int) -> list[int]:
    """The last tile is moved back to end at the edge."""
    return [*range(0, length - tile, stride), length - tile]


def _padded(plan: Plan, size: Size) -> Plan:
    return extended(plan, Pad(size), Pad(on_lr(Window(0, 0, size), plan).size))
