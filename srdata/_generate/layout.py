"""The plans and tiles of one source. They need only its header."""

import itertools
import math
from collections.abc import Iterable, Iterator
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
from srdata._images.formats.stored import Bands
from srdata._pipeline.pipeline import Pipeline
from srdata._plan.geometry import Size, format_size
from srdata._plan.plan import Plan, extended, ledger_of
from srdata._plan.steps.crop import Pad, Window
from srdata._plan.steps.frames import Interlace
from srdata._plan.steps.raw import Mosaic, Unpack
from srdata._sources.manifest import bands_beside
from srdata._sources.source import headers_in


class TooSmall(ImageError):
    """The image does not hold a tile, or what the pipeline cuts from it."""


class CannotBeStored(ValueError):
    """The settings ask for something that no source could give."""


class DrawnCopy(NamedTuple):
    """One copy of a source: a plan for each scale, and the tiles to cut from what they make, in HR pixels."""

    plans: dict[str, Plan]
    tiles: list[Window]
    is_padded: bool
    bands: Bands | None  # of HR
    frames: int  # of a clip that becomes a pair for each frame. 0 where each side is one file

    @property
    def first(self) -> Plan:
        return next(iter(self.plans.values()))

    @property
    def pairs(self) -> int:
        return len(self.tiles) * (self.frames or 1)

    @property
    def size(self) -> int:
        """The bytes of all pixels, of HR and of every LR."""
        shapes = [self.first.hr_shape, *(plan.lr_shape for plan in self.plans.values())]
        values = sum(map(math.prod, shapes)) * math.prod(self.tiles[0].size) // math.prod(size_of(self.first.hr_shape))
        return len(self.tiles) * values * self.first.dtype.itemsize

    def blocks(self, most_values: int) -> Iterator[tuple[Window, list[Window]]]:
        """Runs of tiles from one row, each with the window that covers it and holds about `most_values` of HR."""
        per_pixel = math.prod(self.first.hr_shape) // math.prod(size_of(self.first.hr_shape))
        height, width = self.tiles[0].size
        widest = max(most_values // (per_pixel * height), width)
        for (top, _), group in itertools.groupby(self.tiles, lambda tile: (tile.top, tile.left // widest)):
            tiles = list(group)
            yield Window(top, tiles[0].left, (height, tiles[-1].left - tiles[0].left + width)), tiles


def draws(
    settings: Settings, name: str, both: tuple[Facts, ...], page: int, given: Plan | None = None
) -> Iterator[DrawnCopy]:
    """`both` has the facts of HR, and of a ready-made LR. A `given` plan takes the place of the pipeline's."""
    if any(len(facts.header.shape) == 4 for facts in both) != bool(settings.frames or settings.volumes):
        raise ImageError("Some sources are clips and some are stills. Generate each kind into a folder of its own.")
    pipelines, bands = settings.for_source(both)
    for number in range(settings.copies):
        plans = {role: given or _plan(each, both, text_key(name) + page, number) for role, each in pipelines.items()}
        check_one_hr(plans)
        first = next(iter(plans.values()))
        height, width = size_of(first.hr_shape)
        tile = settings.tile or (height, width)
        stride = settings.stride or tile
        size = max(height, tile[0]), max(width, tile[1])
        periods = _periods(settings, plans.values())
        if is_padded := size != (height, width):
            if settings.small != "pad":
                raise TooSmall(
                    f"It is {height}x{width} by then, and a tile is {format_size(tile)}. "
                    "Use a smaller tile, or set `small` to pad or skip, with a new output folder."
                )
            plans = {role: _padded(plan, size) for role, plan in plans.items()}
        tops, lefts = map(_starts, size, tile, stride, periods)
        frames = _frames_apart(settings, plans.values())
        count = len(tops) * len(lefts) * settings.copies * both[0].pages * (frames or 1)
        if count > MAX_PAIRS_OF_A_SOURCE:
            raise ImageError(
                f"It would give {count:,} pairs, above the limit of {MAX_PAIRS_OF_A_SOURCE:,} for one source. "
                "Use a larger stride or fewer copies, or cut it into parts."
            )
        tiles = [Window(top, left, tile) for top in tops for left in lefts]
        yield DrawnCopy(plans, tiles, is_padded, bands_beside(bands, both[0].header.shape, first.hr_shape), frames)


def _frames_apart(settings: Settings, plans: Iterable[Plan]) -> int:
    """Clips become folders of frames, as long as every side has the same number."""
    shapes = [shape for plan in plans for shape in (plan.hr_shape, plan.lr_shape)]
    lengths = {shape[0] if len(shape) == 4 else 0 for shape in shapes}
    return lengths.pop() if settings.frames and len(lengths) == 1 else 0


def _periods(settings: Settings, plans: Iterable[Plan]) -> Size:
    """In HR pixels, of the fields or the colour pattern in LR. Each tile must begin as the whole picture does."""
    periods = 1, 1
    for plan in plans if settings.tile else ():
        patterns = [step for _, step in ledger_of(plan).steps if isinstance(step, (Interlace, Unpack, Mosaic))]
        if patterns and not isinstance(patterns[-1], Mosaic):  # which packs a pattern into channels
            period = (2 * Fraction(size_of(plan.hr_shape)[0], size_of(plan.lr_shape)[0])).numerator
            across = period if isinstance(patterns[-1], Unpack) else 1
            periods = math.lcm(periods[0], period), math.lcm(periods[1], across)
    lengths = zip((*(settings.tile or ()), *(settings.stride or ())), periods * 2, strict=False)
    if any(length % period for length, period in lengths) or (periods != (1, 1) and settings.small == "pad"):
        raise CannotBeStored(
            f"LR has fields or a colour pattern that repeat every {periods[0]} rows of HR, and tiles must keep their "
            f"order. Give a tile and a stride that are multiples of {periods[0]}, and do not set `small` to pad."
        )
    return periods


def on_lr(tile: Window, plan: Plan) -> Window:
    hr_height = size_of(plan.hr_shape)[0]
    lr_height = size_of(plan.lr_shape)[0]
    top, left, height, width = (length * lr_height // hr_height for length in (tile.top, tile.left, *tile.size))
    return Window(top, left, (height, width))


def on_companion(tile: Window, name: str, size: tuple[int, ...], hr_size: tuple[int, ...]) -> Window:
    scale = Fraction(hr_size[0], size[0])
    lengths = (tile.top, tile.left, *tile.size)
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


def _starts(length: int, tile: int, stride: int, period: int) -> list[int]:
    """The last tile is moved back to end at the edge."""
    last = (length - tile) // period * period
    return [*range(0, last, stride), last]


def _padded(plan: Plan, size: Size) -> Plan:
    return extended(plan, Pad(size), Pad(on_lr(Window(0, 0, size), plan).size))
